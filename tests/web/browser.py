"""Headless Chromium, which fails a test on any script error, blocked resource or call to another host."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

_QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
_QUIET += ["--disable-component-update", "--disable-sync"]
_PATIENCE_MS = 120_000  # only ends a test that hangs


@contextmanager
def browser_page(executable, address):
    expect.set_options(timeout=_PATIENCE_MS)
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=_QUIET)
        page = browser.new_page(base_url=address, viewport={"width": 1366, "height": 860})
        page.set_default_timeout(_PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda each: each.url.startswith((address, "data:")) or faults.append(each.url))
        page.on("response", lambda each: "/static/" in each.url and each.status >= 400 and faults.append(each.url))
        yield page
        browser.close()
    assert faults == []
