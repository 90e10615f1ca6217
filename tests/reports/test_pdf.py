import io
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pypdf import PdfReader

from sequela.engine.assessment import Assessment, Patient
from sequela.reports.identity import ReportIdentity
from sequela.reports.pdf import render_pages, render_pdf, warm_up
from tests.reports import examples
from tests.reports.examples import APPELT, BEETZ, CONDITION, QUANTEC, QUANTITY, SCORE, changed, lung


def pages(assessment, identity=None):
    """Each page's text, with single spaces."""
    pdf = render_pdf(assessment, identity or ReportIdentity.new(assessment))
    return [" ".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(pdf)).pages]


@pytest.fixture(scope="module")
def ordinary():
    return pages(lung())


@pytest.mark.parametrize(
    "words",
    [
        "Example, Erika", "ID LU-0042", "born 7 Mar 1958", "Left upper lobe", "60 Gy in 30 fractions", "Approved",
        "Revision 1", "no cautions", "Pneumonitis 21% Estimated risk", "Symptomatic pneumonitis", "QUANTEC 2010",
        "Lungs-GTV V20Gy 31.4% ≤ 30–35% QUANTEC Borderline", "Esophagus withheld",
    ],
)  # fmt: skip
def test_page_one_has_what_an_oncologist_needs(ordinary, words):
    assert words in ordinary[0]


def test_page_one_has_only_the_leading_risk(ordinary):
    assert ordinary[0].count("Estimated risk") == 1
    assert "With clinical factors it is 21–66% (Appelt 2014)" in ordinary[0]
    assert "Dry mouth" not in ordinary[0]


@pytest.mark.parametrize(
    "words",
    [
        "21–66%", "smoking, lung comorbidity", "The target is not in the neck.", "Lung L, less GTV", "50.0%",
        "Half of it lies outside the dose grid.", "Coeur 640 637 8.25 8.31", "Heart is Coeur",
        "The age is from the CT.",
        "S = −3.87 + 0.126·D", f"RTDOSE {examples.STUDY_UID}.1.0", "(3 slices)", "numpy 2.4.6",
    ],
)  # fmt: skip
def test_later_pages_have_the_rest(ordinary, words):
    assert words in " ".join(ordinary[1:])


def test_every_page_names_the_patient_and_says_research_use():
    for page in pages(examples.crowded()):
        assert "LU-0042" in page
        assert "research use only" in page
        assert "not cleared or CE-marked" in page


@pytest.mark.parametrize("count", [1, 6, 60])
def test_no_caution_is_lost(count):
    first, *later = pages(lung(status="cautions", reasons=examples.cautions(count)))
    assert "Caution number 1:" in first
    assert "Dose-volume histogram" in first
    is_complete = f"Caution number {count}:" in first
    assert is_complete == (count < 60)
    assert ("page 2 lists them all" in first) != is_complete
    listed = first if is_complete else " ".join(later)
    assert all(f"Caution number {index + 1}:" in listed for index in range(count))


def test_a_crowded_first_page_stays_above_the_footer_and_inside_the_margins(program, tmp_path):
    assessment = examples.crowded()
    path = tmp_path / "report.pdf"
    path.write_bytes(render_pdf(assessment, ReportIdentity.new(assessment)))
    table = subprocess.run(
        [program("pdftotext"), "-tsv", "-l", "1", path, "-"], capture_output=True, text=True, check=True
    )
    rows = [line.split("\t") for line in table.stdout.splitlines()[1:]]
    words = [(row[11], *map(float, row[6:10])) for row in rows if row[0] == "5"]
    footer_top = next(top for text, _, top, _, _ in words if text == "CE-marked")
    legend_bottom = max(top + height for text, _, top, _, height in words if text == "13.0")
    assert legend_bottom < footer_top
    assert max(left + width for _, left, _, width, _ in words) < (210 - 15.5) / 25.4 * 72


def test_the_three_kinds_read_differently():
    first, *later = pages(lung(predictions=(QUANTEC, SCORE, QUANTITY)))
    assert "21% Estimated risk" in first
    assert "0.62 Score, not a probability" in first
    assert "62%" not in first
    assert "1.84 g per 5 min Predicted amount" in first
    assert "95% interval 0.48–0.74" in first
    assert "Nested AUC 0.71" in " ".join(later)
    assert "dvh:Lungs-GTV:V5 = 55.5" in " ".join(later)


def test_a_range_names_what_would_narrow_it():
    first = pages(lung(predictions=(changed(APPELT, leading=True),)))[0]
    assert "21–66%" in first
    assert "smoking, lung comorbidity" in first


def test_a_condition_stands_beside_the_number_on_every_page():
    plan = changed(lung().plan, fractions=None, dose_per_fraction_gy=None, approval=None)
    first, second, *_ = pages(lung(plan=plan, predictions=(changed(QUANTEC, condition=CONDITION),)))
    assert f"21% Estimated risk {CONDITION}" in first
    assert "fractions unknown" in first
    assert f"21% {CONDITION}" in second


def test_each_gland_has_its_own_number():
    left = changed(QUANTEC, organ="Parotid_L", value=0.31)
    right = changed(QUANTEC, organ="Parotid_R", value=None, dose_response=None, reason="It is not drawn.")
    first = pages(lung(predictions=(left, right)))[0]
    assert "31% Parotid_L" in first
    assert "Parotid_R: It is not drawn." in first


def test_with_no_model_and_no_ct_page_one_says_why():
    first = pages(lung(predictions=(BEETZ,), guidance=(), picture=changed(examples.picture(), ct_hu=None)))[0]
    assert "No risk estimate for this plan" in first
    assert "The target is not in the neck." in first
    assert "without CT" in first
    assert "Lungs-GTV 20.0 Gy 63.2 Gy 55.5% 31.4%" in first


def test_a_result_that_does_not_lead_is_not_denied():
    first = pages(lung(predictions=(changed(QUANTEC, leading=False),)))[0]
    assert "No risk estimate" not in first
    assert "page 2" in first


def test_an_empty_assessment_still_yields_a_report():
    assert "No name given" in pages(examples.bare())[0]


def test_effective_dose_is_labelled():
    first, second, *_ = pages(lung(plan=changed(lung().plan, dose_type="EFFECTIVE")))
    assert "60 Gy (effective)" in first
    assert "mean effective dose" in first
    assert "All doses are effective doses" in second


def test_a_revision_names_the_report_that_it_replaces():
    earlier = ReportIdentity.new(lung())
    first, *later = pages(lung(revision=2), ReportIdentity.new(lung(revision=2), replaces=earlier))
    assert "Revision 2, replacing revision 1" in first
    assert earlier.sr.instance_uid in "".join(later).replace(" ", "")


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        (examples.NAMES["Latin"], "Müller-Łukasiewicz, Zoë"),
        (examples.NAMES["Cyrillic"], "Иванова, Мария Петровна"),
        (examples.NAMES["Japanese"], "Yamada, Tarou · 山田 太郎 · やまだ たろう"),
        ("\U00013000\U00013001^Ann", "□□, Ann"),
        ('#panic("x") *a* $b$ <c> @d \\', '#panic("x") *a* $b$ <c> @d \\'),
    ],
)
def test_names_show_as_written(name, shown):
    assert shown.replace(" ", "") in pages(examples.named(name, picture=None))[0].replace(" ", "")


@settings(max_examples=20)
@given(st.text(max_size=80))
def test_any_text_yields_a_report(text):
    prediction = changed(QUANTEC, endpoint=text, organ=text, condition=text)
    assessment = changed(
        examples.bare(),
        patient=Patient(id=text, name=text, birth_date=text, sex=text),
        predictions=(prediction,),
        targets={text: examples.structure(text, 5)},
    )
    assert "21%" in pages(assessment)[0]


def test_it_is_pdf_a():
    metadata = PdfReader(io.BytesIO(render_pdf(lung(), ReportIdentity.new(lung())))).xmp_metadata
    assert b"<pdfaid:part>2</pdfaid:part>" in metadata.stream.get_data()


def test_stored_records_give_the_same_bytes_again_in_any_thread():
    warm_up()
    identity = ReportIdentity.new(lung())
    stored = Assessment.model_validate_json(lung().model_dump_json())
    stored_identity = ReportIdentity.model_validate_json(identity.model_dump_json())
    with ThreadPoolExecutor(3) as threads:
        again = set(threads.map(lambda _: render_pdf(stored, stored_identity), range(3)))
    assert again == {render_pdf(lung(), identity)}


def test_the_page_images_match_the_pdf(ordinary):
    assert len(render_pages(lung(), ReportIdentity.new(lung()), pixels_per_inch=20)) == len(ordinary)
