"""The README's commands, exactly as it prints them, and the links between the manual's pages."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest

from sequela.engine.tables import read_table

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
START, OFFLINE = re.findall(r"```sh\n(.*?)```", PAGES[0].read_text(), re.DOTALL)
BIN = Path(sys.executable).parent


def test_the_offline_commands_write_reports_and_features(tmp_path):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", OFFLINE], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "V20Gy" in done.stdout
    assert [path.read_bytes()[:5] for path in (tmp_path / "reports").rglob("*.pdf")] == [b"%PDF-"] * 2
    assert "dose-thresholds:LV5:wavelet-LHL:glrlm:RLV" in read_table(tmp_path / "features.csv").columns


def test_make_demo_brings_back_reports_and_a_link_that_signs_in(tmp_path, program):
    """This environment stands in for the one that make would install. `make test` is what runs this test."""
    (_, demo), test = (line.split("#")[0].split() for line in START.splitlines())
    assert test == ["make", "test"]
    command = [program("make"), "-f", ROOT / "Makefile", "--assume-old=install", f"BIN={BIN}", demo]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True) as make:
        try:
            link = next(line.split()[-1] for line in make.stderr if line.startswith("Open the console"))
            with httpx2.Client(follow_redirects=True, trust_env=False, timeout=60) as browser:
                assert "Phantom" in browser.get(link).text
        finally:
            os.killpg(make.pid, signal.SIGINT)
            rest = make.stderr.read()
    assert "Traceback" not in rest
    assert len(list((tmp_path / "sequela-demo").glob("*.pdf"))) == 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"""(?:\]\(|src=")(?!https?:)([^)"#]*)#?([^)"]*)""", page.read_text()):
        target = page.parent / path if path else page
        assert target.is_file(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
