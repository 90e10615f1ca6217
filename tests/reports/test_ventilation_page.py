from sequela.engine.assess import assess_case
from sequela.engine.phantoms import BlockChest
from tests.engine.features.sets.cases import loaded
from tests.reports.examples import changed
from tests.reports.test_pdf import pages


def test_the_report_shows_the_surrogate_with_its_kind_of_ct(tmp_path):
    assessment = assess_case(loaded(BlockChest().datasets, tmp_path))
    ventilation, plain = assessment.ventilation, assessment.organs["Lungs-GTV"]
    text = " ".join(pages(assessment)[1:])
    assert "Ventilation: a surrogate from CT" in text
    assert "(not marked as 4DCT)" in text and "described for a 4DCT average" in text
    assert f"Mean dose (Gy) {plain.mean_gy:.1f} {ventilation.functional_mean_gy:.1f}" in text
    assert f"fV20 (%) {plain.v20_pct:.1f} {ventilation.fv20_pct:.1f}" in text
    assert "picture" not in assessment.public()["ventilation"]

    withheld = changed(ventilation, picture=(), functional_mean_gy=None, fv20_pct=None, reason="It is a MIP.")
    assert "It is a MIP." in " ".join(pages(changed(assessment, ventilation=withheld)))
    assert "Ventilation" not in " ".join(pages(changed(assessment, ventilation=None)))
