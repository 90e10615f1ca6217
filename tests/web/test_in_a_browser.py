"""The console as a physicist uses it."""

import re

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from sequela.engine.phantoms import write
from sequela.engine.phantoms.block_chest import answers
from sequela.workflow import users
from tests.end_to_end.serving import serving, write_settings
from tests.web.browser import browser_page
from tests.web.site import PASSWORD, chest, listening, open_site

MARKUP = "<u>'\"&amp;</u>"  # a plan's label holds 16 characters


def test_a_pushed_plan_is_watched_resolved_and_downloaded(tmp_path, program):
    chromium, datasets = program("chromium"), chest("MRN-4711", "Quillfeather^Ada", rois={"Lung_R": "Lungg R"})
    with (
        serving(write_settings(tmp_path, **{"grouping.settle_s": 0})) as node,
        browser_page(chromium, node.settings.web.address) as page,
    ):
        page.goto(re.search(r"http\S+/welcome/\S+", node.log)[0])
        for label, text in {"User name": "marie", "Password": PASSWORD, "Once more": PASSWORD}.items():
            page.get_by_label(label).fill(text)
        page.get_by_role("button", name="Continue").click()
        page.get_by_role("button", name="Sign out").click()
        page.get_by_role("heading", name="Sign in").wait_for()
        page.get_by_label("User name").fill("marie")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_text("No plans yet")).to_be_visible()

        row = page.get_by_role("row", name="Quillfeather, Ada")
        node.push(datasets[12:])
        expect(row).to_contain_text(re.compile(r"Waiting.*12 .*CT slices", re.DOTALL))
        node.push(datasets[:12])
        expect(row).to_contain_text("Held")
        page.get_by_label("Search by patient").fill("nobody")
        expect(page.get_by_text("No plan matches")).to_be_visible()
        page.get_by_label("Search by patient").fill("quill")
        row.get_by_role("link").click()

        page.get_by_role("button", name="Apply and assess").click()
        expect(page.get_by_role("alert")).to_have_text("Nothing was chosen yet")
        page.get_by_label("Lungg R").check()
        page.get_by_role("button", name="Apply and assess").click()
        expect(page.get_by_role("heading", name="Pneumonitis")).to_be_visible()

        page.get_by_label("Smoking").select_option("former")
        page.get_by_role("button", name="Save factors").click()
        link = page.get_by_role("link", name="Download PDF")
        expect(link).to_have_attribute("href", re.compile("revision=3"))
        with page.expect_download() as download:
            link.click()
        text = " ".join(" ".join(each.extract_text() for each in PdfReader(download.value.path()).pages).split())

    for words in "Revision 3", "Quillfeather, Ada", "Lung_R is Lungg R (marie", "former":
        assert words in text
    assert not re.search("Quill|MRN-4711", node.log, re.IGNORECASE)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with open_site(tmp_path_factory.mktemp("site"), features={"sets": ["dvh"]}) as site, listening(site.node):
        yield site


@pytest.fixture
def page(site, program, request):
    with browser_page(program("chromium"), site.node.settings.web.address) as page:
        page.goto(users.add_user(site.node, request.node.name[:40], "administrator", "test"))
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_label("Once more").fill(PASSWORD)
        page.get_by_role("button", name="Continue").click()
        page.get_by_role("heading", name="Queue").wait_for()
        yield page


def test_markup_in_names_shows_as_text_and_every_page_fits_a_phone(site, page):
    name, lung, target = f"Name{MARKUP}", f"{MARKUP}</table>", f"GTV {MARKUP}"
    plan = site.push(chest(f"ID{MARKUP}", name, label=MARKUP, rois={"Lung_R": lung, "GTV": target}))
    page.set_viewport_size({"width": 375, "height": 740})
    page.goto(f"/plans/{plan}")
    question = page.get_by_role("group", name="Which ROI is Lung_R?")
    question.get_by_label(lung, exact=True).check()
    page.locator(".standing").get_by_label("Remember these ROI names").check()
    with page.expect_navigation():
        page.get_by_role("button", name="Apply and assess").click()
    site.bench.work("assess")
    expect(page.get_by_role("heading", name="Pneumonitis")).to_be_visible()

    shown = {"/": name, f"/plans/{plan}": target, "/aliases": lung, "/audit": f"ID{MARKUP}", "/cohort": f"ID{MARKUP}"}
    for path in *shown, "/upload", "/models", "/models/lung-quantec-2010", "/users", "/account", "/nowhere":
        page.goto(path)
        page.locator("details").evaluate_all("folds => folds.forEach(fold => fold.open = true)")
        assert shown.get(path, "") in page.locator("main").inner_text(), path
        assert page.locator("u").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, path


def test_an_uploaded_folder_can_be_read_on_the_dvh_and_scrolled_through(site, page, tmp_path):
    datasets = chest("UPLOADED")
    write(datasets, tmp_path / "export" / "deep")
    (tmp_path / "export" / "notes.txt").write_text("not DICOM")
    page.goto("/upload")
    page.get_by_label("Choose a folder").set_input_files(tmp_path / "export")
    expect(page.get_by_role("status").last).to_have_text(f"Stored {len(datasets)} objects of 1 patient")
    expect(page.locator("#tally")).to_contain_text("1 skipped, 0 refused")
    page.goto(f"/plans/{site.push(datasets[:1])}")

    page.locator("#dvh").press("ArrowRight")
    expect(page.locator("#dvh-reading")).to_have_text("Gets ≥ 20.5 Gy")
    page.locator("#dvh").press("ArrowLeft")
    expect(page.locator("#dvh-reading")).to_have_text("Gets ≥ 20 Gy")
    reading = page.locator("tr[data-name='Lungs-GTV'] td").last.inner_text()
    assert float(reading.rstrip("%")) == pytest.approx(answers()["Lungs-GTV"].v20_pct, abs=0.5)

    slider, heart = page.get_by_label("Slice, from the feet"), page.locator(".screen [data-structure='Heart']")
    levels = sorted(float(each.ImagePositionPatient[2]) for each in datasets if each.Modality == "CT")
    expect(slider).to_be_enabled()
    slider.fill(str(len(levels) - 1))
    expect(page.locator("#level")).to_have_text(f"z = {levels[-1]:.1f} mm")
    expect(heart).to_have_count(0)
    page.locator(".screen").hover()
    page.mouse.wheel(0, 100)
    expect(page.locator("#level")).to_have_text(f"z = {levels[-2]:.1f} mm")
    slider.fill(str(levels.index(min(levels, key=abs))))
    expect(heart).to_be_visible()
    page.locator("tr[data-name='Heart'] label").click()
    expect(heart).to_be_hidden()
    page.get_by_label("Overlay").select_option("ventilation")
    expect(page.locator("#wash")).to_contain_text("no unit")
