import pytest
from pydicom.sr.codedict import codes as standard

from sequela.reports import codes
from sequela.reports.identity import ReportIdentity
from sequela.reports.sr import structured_report
from tests.reports import examples
from tests.reports.examples import CONDITION, QUANTEC, QUANTITY, SCORE, STUDY_UID, changed, lung


def by_code(parent):
    return {item.ConceptNameCodeSequence[0].CodeValue: item for item in parent.ContentSequence}


def groups(assessment):
    """Tracking identifier -> concept's code value -> content item."""
    report = structured_report(assessment, ReportIdentity.new(assessment))
    found = map(by_code, by_code(report)["126010"].ContentSequence)
    return {group["112039"].TextValue: group for group in found}


def measured(item):
    [value] = item.MeasuredValueSequence
    return float(value.NumericValue), value.MeasurementUnitsCodeSequence[0].CodeValue


def referenced(studies):
    return [
        (study.StudyInstanceUID, instance.ReferencedSOPInstanceUID)
        for study in studies
        for series in study.ReferencedSeriesSequence
        for instance in series.ReferencedSOPSequence
    ]


def test_it_is_an_unverified_tid_1500_by_a_device():
    report = structured_report(lung(), ReportIdentity.new(lung()))
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    assert report.VerificationFlag == "UNVERIFIED"
    assert by_code(report)["121005"].ConceptCodeSequence[0].CodeValue == "121007"
    assert "PredecessorDocumentsSequence" not in report


def test_a_probability_comes_with_its_model():
    group = groups(lung())["Pneumonitis, QUANTEC 2010"]
    assert measured(group["122157"]) == (20.59, "%")
    assert (group["111001"].TextValue, group["111003"].TextValue) == ("quantec", "1")


def test_an_organ_has_its_metrics_and_rois():
    group = groups(lung())["Lungs-GTV"]
    assert measured(group["128533"]) == (20.0, "Gy")
    assert measured(group["V20"]) == (31.4, "%")
    assert measured(group["118565006"]) == (3120.4, "cm3")
    assert group["ROIS"].TextValue == "Lung L, less GTV"


@pytest.mark.parametrize(
    ("name", "code", "reason"),
    [("Dry mouth, Beetz 2012", "122157", "not in the neck"), ("Esophagus", "128533", "outside the dose grid")],
)
def test_a_withheld_value_is_empty_with_a_reason(name, code, reason):
    group = groups(lung())[name]
    assert len(group[code].MeasuredValueSequence) == 0
    assert group[code].NumericValueQualifierCodeSequence[0].CodeValue == "114007"
    assert reason in group["WITHHELD"].TextValue


def test_only_a_single_probability_has_the_code_for_one():
    found = groups(lung(predictions=(examples.APPELT, SCORE, QUANTITY)))
    appelt, score = found["Pneumonitis, Appelt 2014"], found["Fibrosis, Subregion ridge"]
    assert not any("122157" in group for group in found.values())
    assert [measured(appelt[end]) for end in ("PROBABILITY_LOW", "PROBABILITY_HIGH")] == [(20.59, "%"), (65.78, "%")]
    assert [measured(score[code])[0] for code in ("SCORE", "CI95_LOW", "CI95_HIGH")] == [0.62, 0.48, 0.74]
    assert measured(found["Saliva, Saliva change"]["QUANTITY"]) == (1.84, "{g_per_5_min}")


def test_a_condition_is_in_the_label_and_on_the_number():
    group = groups(lung(predictions=(changed(QUANTEC, condition=CONDITION),)))[
        f"Pneumonitis, QUANTEC 2010, {CONDITION}"
    ]
    assert by_code(group["122157"])["CONDITION"].TextValue == CONDITION


def test_effective_dose_is_never_coded_as_absorbed():
    group = groups(lung(plan=changed(lung().plan, dose_type="EFFECTIVE")))["Heart"]
    assert not {"128533", "128531", "D95", "V5", "V20"} & set(group)
    assert measured(group["MEAN_EFF"]) == (8.25, "Gy")


def test_a_gland_has_its_side():
    site = groups(lung(organs={"Parotid_L": examples.structure("Lt Parotid", 25)}))["Parotid_L"]["363698007"]
    assert site.ConceptCodeSequence[0].CodeValue == standard.SCT.ParotidGland.value
    assert site.ContentSequence[0].ConceptCodeSequence[0].CodeValue == standard.SCT.Left.value


def test_cautions_are_carried():
    assert "Caution number 1" in groups(lung(reasons=examples.cautions(1)))["Left upper lobe"]["CAUTION"].TextValue


def test_every_input_is_evidence_under_its_own_study():
    dose, *others = examples.inputs()
    assessment = lung(inputs=(changed(dose, study_uid="1.2.3"), *others))
    report = structured_report(assessment, ReportIdentity.new(assessment))
    assert report.StudyInstanceUID == STUDY_UID
    assert referenced(report.PertinentOtherEvidenceSequence) == [("1.2.3", dose.sop_instance_uid)]
    assert referenced(report.CurrentRequestedProcedureEvidenceSequence) == [
        (STUDY_UID, i.sop_instance_uid) for i in others
    ]


def test_a_revision_names_its_predecessor():
    earlier = ReportIdentity.new(lung())
    report = structured_report(lung(revision=2), ReportIdentity.new(lung(revision=2), replaces=earlier))
    assert referenced(report.PredecessorDocumentsSequence) == [(STUDY_UID, earlier.sr.instance_uid)]


def test_standard_codes_are_those_of_the_standard():
    assert [codes.NOT_ATTEMPTED, codes.COMMENT, codes.FRACTIONS, codes.RESULT["probability"]] == [
        standard.DCM.MeasurementNotAttempted,
        standard.DCM.Comment,
        standard.DCM.NumberOfFractionsPlanned,
        standard.DCM.Probability,
    ]
    assert [codes.YES, codes.NO, codes.SIDES["_R"], codes.VOLUME] == [
        standard.SCT.Yes,
        standard.SCT.No,
        standard.SCT.Right,
        standard.SCT.Volume,
    ]
    assert codes.metric("Dmax", is_effective=False) == standard.DCM.MaximumAbsorbedRadiationDose
