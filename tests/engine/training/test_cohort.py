"""From two tables to one row for each patient."""

import numpy as np
import pytest

from sequela.engine.errors import InputError
from sequela.engine.training.files import read_cohort
from sequela.engine.training.outcomes import OutcomeRule
from tests.engine.training.cohorts import cohort_of, noise

FEATURES = "id,f\n" + "".join(f"{patient},{index}\n" for index, patient in enumerate("abcdef"))


@pytest.fixture
def joined(tmp_path):
    def join(outcomes, features=FEATURES, column="rp", binary=True, id_column=None, ignored=(), **rule):
        (tmp_path / "f.csv").write_text(features)
        (tmp_path / "o.csv").write_text(outcomes)
        rule = OutcomeRule(column, **rule)
        return read_cohort(
            tmp_path / "f.csv", tmp_path / "o.csv", rule, binary=binary, id_column=id_column, ignored=ignored
        )

    return join


def outcomes_of(cohort):
    return {row.patient_id: value for row, value in zip(cohort.rows, cohort.y, strict=True)}


def column(header, *cells):
    return f"id,{header}\n" + "".join(f"{patient},{cell}\n" for patient, cell in zip("abcdef", cells, strict=False))


def test_rows_are_matched_by_id_and_every_other_row_is_accounted_for(joined):
    cohort = joined("id,rp\nd,no\nc,yes\nc,no\nb,\na,1\na,yes\nz,1\n,1\nf,0\n")
    assert outcomes_of(cohort) == {"a": 1, "d": 0, "f": 0}
    assert cohort.x.ravel().tolist() == [0, 3, 5]
    assert dict(cohort.left_out) == {
        "": "row without a patient id",
        "a": "exact repeat of an outcome row",
        "b": "no outcome entered",
        "c": "repeated outcome rows that disagree",
        "e": "features without an outcome",
        "z": "outcome without features",
    }


@pytest.mark.parametrize("altered", ["7", "07", "7.0"])
def test_an_id_that_lost_its_zeros_stops_the_run(joined, altered):
    with pytest.raises(InputError, match=f"'007' in f.csv and '{altered}' in o.csv. Spreadsheets drop leading zeros"):
        joined(f"id,rp\n{altered},1\n10,0\n", "id,f\n007,1\n10,2\n")


def test_ids_that_differ_only_in_zeros_are_two_patients_when_both_tables_have_both(joined):
    features = "id,f\n007,1\n7,2\n10,3\n"
    assert outcomes_of(joined("id,rp\n7,1\n007,0\n10,0\n", features)) == {"007": 0, "7": 1, "10": 0}
    assert outcomes_of(joined("id,rp\n7,1\n10,0\n", features)) == {"10": 0}


def test_the_id_column_may_be_named_for_one_table(joined):
    assert outcomes_of(joined("id,Hosp No,rp\n1,b,1\n", id_column="hosp no")) == {"b": 1}
    with pytest.raises(InputError, match="Check --id"):
        joined("id,rp\na,1\n", id_column="hosp no")
    with pytest.raises(InputError, match="give its present name with --id"):
        joined("Hosp No,rp\na,1\n")


def test_one_run_names_every_misspelt_id_and_every_unclear_grade(joined):
    with pytest.raises(InputError, match=r"'A' in o\.csv; 'b' in f\.csv and 'B'"):
        joined("id,rp\nA,1\nB,0\n")
    with pytest.raises(InputError, match=r"(?s)line 2.*'1-2' is not a grade.*line 4.*'mild' is not a grade"):
        joined(column("grade", "1-2", "3", "mild"), column="grade")


def test_grades_as_clinics_write_them(joined):
    table = column("RP grade", "0", "G1", "Grade 2", "III", "4.0", "I°")
    assert joined(table, column="rp_grade").y.tolist() == [0, 0, 1, 1, 1, 0]
    assert joined(table, column="rp_grade", grade=3).y.tolist() == [0, 0, 0, 1, 1, 0]


@pytest.mark.parametrize("cell", ["I-II", "1-2", "−1", "9", "2+", "1.5", "yes"])
def test_an_unclear_grade_is_refused(joined, cell):
    with pytest.raises(InputError, match=r"line 3, column 'grade'.*is not a grade"):
        joined(column("grade", "3", cell), column="grade")


@pytest.mark.parametrize(("header", "cells"), [("rp", "12"), ("rp", "013"), ("grade_2_or_more", "01")])
def test_numbers_that_could_be_grades_or_codes_need_the_grade(joined, header, cells):
    with pytest.raises(InputError, match="could be grades or codes"):
        joined(column(header, *cells), column=header)
    assert joined(column(header, *cells), column=header, grade=int(cells[-1])).y.sum() == 1


@pytest.mark.parametrize(
    "table",
    [
        column("rp,Follow-up (months)", "0,6", "0,5", "1,2", "0,"),
        column("rp,Months F/U", "0,6", "0,5", "1,2", "0,"),
        column("rp,End of RT,Last F/U", "0,2021-01-15,2021-07-15", "0,2021-01-15,2021-06-15", "1,,", "0,,"),
        column("rp,FU days", "0,183", "0,150", "1,60", "0,"),
        column("rp,RT end,last seen", "0,2021-01-15,2021-07-15", "0,2021-01-15,2021-06-15", "1,2021-01-15,", "0,,"),
    ],
)
def test_short_follow_up_is_not_no_toxicity(joined, table):
    cohort = joined(table)
    assert outcomes_of(cohort) == {"a": 0, "c": 1}
    assert dict(cohort.left_out)["b"] == "no event so far, and under 6 months of follow-up"
    assert dict(cohort.left_out)["d"] == "no event so far, and no recorded follow-up"
    assert any("may be too high" in caution for caution in cohort.all_cautions)
    assert "b" in outcomes_of(joined(table, min_follow_up_months=3))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (column("rp,follow_up", "0,12"), "Put the unit in its header"),
        (column("rp,follow_up_days,last_seen", "0,12,"), "several follow-up columns"),
        (column("rp,rt_end,last_seen", "0,2021-02-01,2020-02-01"), "follow-up ends before treatment"),
        (column("rp,KL-6", "0,-99"), "-99 is negative"),
        (column("rp", "", "NA"), "no value in the column 'rp'"),
    ],
)
def test_unclear_outcome_tables_are_refused(joined, table, message):
    with pytest.raises(InputError, match=message):
        joined(table)


def test_one_plan_for_each_patient(joined):
    rows = "a,A,1,,1 a,A,2,,2 b,B,1,yes,3 b,C,1,,4 c,D,1,,5 c,E,1,,6 d,F,1,no,7 e,G,1,,8 e,G,1,,9"
    cohort = joined(column("rp", *"11111"), "id,plan,revision,treated,f\n" + rows.replace(" ", "\n"))
    assert cohort.x.ravel().tolist() == [2, 3]
    assert [dict(cohort.left_out)[patient] for patient in "cde"] == [
        "several plans, and none marked as treated",
        "every plan is marked as not treated",
        "repeated rows of features for one plan",
    ]


def test_the_outcomes_may_name_the_treated_plan(joined):
    rows = "a,A,IMRT,,1 a,B,VMAT,,2 b,C,IMRT,,3 b,D,VMAT,,4 c,E,IMRT,yes,5 c,F,IMRT,,6 c,G,VMAT,,7 d,H,3D,no,8"
    features = "id,plan,plan_label,treated,f\n" + rows.replace(" ", "\n")
    cohort = joined("id,rp,Treated plan\na,1,vmat\nb,0,\nc,0,IMRT\nz,1,VMAT\n", features)
    assert cohort.x.ravel().tolist() == [2, 5]
    assert dict(cohort.left_out)["b"] == "several plans, and none marked as treated"
    with pytest.raises(InputError, match=r"line 2.*'Boost' is none of this patient's plans in f.csv \('IMRT', 'VMAT'"):
        joined("id,rp,treated_plan\na,1,Boost\n", features)
    for conflict in ("c,1,VMAT", "d,1,3D", "a,1,IMRT\na,1,VMAT"):
        with pytest.raises(InputError, match="disagrees"):
            joined(f"id,rp,treated_plan\n{conflict}\n", features)


def test_in_one_table_only_measurements_become_features(joined):
    table = "id,rp,follow_up_months,sex,diagnostics_Mask_VoxelNum,age,f\na,1,7,m,5,60,1\nb,0,9,f,6,70,2\n"
    cohort = joined(table, table, ignored=["Age"], min_follow_up_months=0)
    assert cohort.names == ("f",)
    assert "not used as features: sex" in cohort.cautions[0]
    with pytest.raises(InputError, match="no column 'agee' to ignore"):
        joined(table, table, ignored=["agee"])


def test_extra_inputs_come_from_either_table_and_must_agree(joined):
    outcomes = column("saliva,baseline saliva,saliva_fraction_10", "1,5,3", "2,,4")
    cohort = joined(outcomes, "id,f,saliva_baseline\na,1,\nb,2,4.5\n", "saliva", binary=False)
    assert dict(zip(cohort.names, cohort.x.T.tolist(), strict=True)) == {
        "f": [1, 2],
        "saliva_baseline": [5, 4.5],
        "saliva_fraction_10": [3, 4],
        "saliva_change": [-2, -0.5],
    }
    with pytest.raises(InputError, match="saliva_baseline differs"):
        joined(outcomes, "id,f,saliva_baseline\na,1,6\n", "saliva", binary=False)


def test_the_predicted_amount_is_no_input(joined):
    features = "id,f,saliva_fraction_10\na,1,3\n"
    assert joined(column("Saliva fraction 10", "3"), features, "saliva_fraction_10", binary=False).names == ("f",)


def test_phantoms_never_mix_with_patients(joined):
    cohort = joined(
        column("rp", *"101"), "id,phantom,course_dose_gy,fractions,f\na,no,48,4,1\nb,no,60,10,1\nc,yes,70,35,1"
    )
    assert dict(cohort.left_out) == {"c": "phantom among real patients"}
    assert cohort.population.summary == "Patients given 48 to 60 Gy at 6 to 12 Gy per fraction"


def test_features_of_different_settings_are_not_pooled(joined):
    cohort = joined(column("rp", *"10"), "id,settings:betti,f\na,window 11,1\nb,window 7,1\n")
    with pytest.raises(InputError, match="2 different settings"):
        cohort.feature_settings(["betti"])


@pytest.mark.parametrize(
    ("patients", "rate", "enough"),
    [(100, 0.14, False), (100, 0.15, True), (100, 0.86, False), (24, None, False), (25, None, True)],
)
def test_small_cohorts_are_refused_or_cautioned(patients, rate, enough):
    cohort = cohort_of(noise(np.random.default_rng(0), patients, 2, rate))
    if enough:
        cohort.require_enough()
        assert cohort.all_cautions[0].startswith("Small cohort")
    else:
        with pytest.raises(InputError, match=r"needs at least (15 of each|25)\."):
            cohort.require_enough()
