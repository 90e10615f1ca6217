"""Plans pushed over DICOM to a running node, then added up and compared through the console."""

import io
import re
from html import unescape

import pydicom
import pytest

from sequela.engine.phantoms import BlockChest, primary_and_boost
from sequela.scp.stand_in import stand_in_pacs
from sequela.workflow import users
from tests.courses.plans import number, pdf_text, planned, scanned, sr_groups, validated
from tests.end_to_end.serving import serving, write_settings
from tests.web.browser import browser_page
from tests.web.site import open_site
from tests.workflow.bench import Pacs

LUNGS = "Lungs-GTV"


def test_a_primary_and_its_boost_send_one_course_report(tmp_path, program):
    phantom, pacs = primary_and_boost(), Pacs()
    with (
        stand_in_pacs(pacs) as destination,
        serving(write_settings(tmp_path, destination)) as served,
        browser_page(program("chromium"), served.settings.web.address) as page,
    ):
        served.push(phantom.datasets)
        primary = next(plan for plan in served.delivered(2) if plan.label == "Primary")
        alone = {dataset.SOPInstanceUID for dataset in pacs.stored}
        assert len(alone) == 4, "each plan's own SR and PDF, and no sum"

        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(users.demo_link(served.node))
        page.goto(f"/plans/{primary.id}")
        page.get_by_text("A sum looks due.").wait_for()
        page.get_by_label("Add Boost").check()
        page.get_by_role("button", name="Add the ticked plans").click()
        page.get_by_text("Boost: 15 Gy in 5 fractions").wait_for()
        page.get_by_text("5 points lower with").wait_for()
        assert len(served.delivered(3)) == 3

    added = {each.SOPInstanceUID: each for each in pacs.stored if each.SOPInstanceUID not in alone}.values()
    sent = {}
    for dataset in added:
        dataset.save_as(tmp_path / "sent.dcm", enforce_file_format=True)
        sent[dataset.Modality] = validated(program, tmp_path / "sent.dcm")
    assert [dataset.Modality for dataset in added] == ["SR", "DOC"]
    groups = sr_groups(sent["SR"])
    assert [
        (number(groups[name]["PART_DOSE"]), number(groups[name]["PART_FRACTIONS"])) for name in ("Primary", "Boost")
    ] == [(45, 25), (15, 5)]
    assert number(groups[LUNGS]["128533"]) == pytest.approx(phantom.answers[LUNGS].mean_gy, rel=0.01)
    evidence = {each.value for each in sent["SR"].iterall() if each.keyword == "ReferencedSOPInstanceUID"}
    assert evidence == {dataset.SOPInstanceUID for dataset in phantom.datasets}
    text = pdf_text(program, sent["DOC"].EncapsulatedDocument)
    assert "Primary: 45 Gy in 25 fractions" in text and "Boost: 15 Gy in 5 fractions" in text


@pytest.fixture(scope="module")
def three_plans(tmp_path_factory):
    """The site, and the numbers of a primary plan, its boost, and an alternative to both with markup in its label."""
    chest = BlockChest()
    with open_site(tmp_path_factory.mktemp("site")) as site:
        site.bench.receive(*scanned(chest))
        schedules = ("Primary", 46, 23), ("Boost", 14, 7), ("<i>One</i>", 62, 31)
        yield site, [site.push(planned(chest, *schedule)) for schedule in schedules]


def test_the_page_and_each_download_give_the_same_change(three_plans, program):
    site, (primary, _, other) = three_plans
    viewer = site.signed_in("viewer")
    before, after = (viewer.get(f"/api/plans/{plan}").json()["predictions"][0]["value"] for plan in (primary, other))
    change = 100 * (after - before)

    page = viewer.get(f"/plans/{primary}/comparison?with={other}").text
    assert f"+{change:.1f}\xa0points" in page
    assert "<i>" not in page and "&lt;i&gt;One" in page
    json, sr, pdf = (viewer.get(unescape(link)) for link in re.findall(r'href="(/api/[^"]+)"', page))
    assert json.json()["risks"][0]["plans"][1]["change"] == pytest.approx(change)
    assert number(sr_groups(sr.content)["B: Pneumonitis, QUANTEC 2010"]["RISK_CHANGE"]) == pytest.approx(
        change, abs=0.001
    )
    assert f"+{change:.1f} points" in pdf_text(program, pdf.content)

    def uid(one, another):
        return pydicom.dcmread(
            io.BytesIO(viewer.get(f"/api/plans/{one}/comparison.dcm?with={another}").content)
        ).SOPInstanceUID

    assert uid(primary, other) == uid(primary, other) != uid(other, primary)


def test_the_api_adds_and_undoes_and_the_pages_follow(three_plans):
    site, (primary, boost, _) = three_plans
    physicist = site.signed_in("physicist")
    assert "A sum looks due" in physicist.get(f"/plans/{primary}").text, "though the boost came after its report"
    assert "Tick the plans" in physicist.post(f"/plans/{primary}/sum").json()["detail"]
    assert physicist.post(f"/api/plans/{primary}/sum?with=9999").status_code == 404
    assert physicist.get(f"/api/plans/{primary}/comparison?with={primary}").status_code == 400

    course = physicist.post(f"/api/plans/{primary}/sum?with={boost}").json()["id"]
    site.bench.work("assess")
    page = physicist.get(f"/plans/{primary}").text
    assert "one part of the course" in page and "A sum looks due" not in page
    assert "Undo the sum" in physicist.get(f"/plans/{course}").text
    assert physicist.post(f"/api/plans/{course}/undo-sum").json()["state"] == "ignored"
    assert "The sum was undone by physicist" in physicist.get(f"/plans/{course}").text
    assert physicist.get(f"/api/plans/{course}/report.pdf").status_code == 404
