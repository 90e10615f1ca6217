from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from sequela.engine.errors import InputError
from sequela.engine.tables import table_of
from sequela.store import audit
from sequela.store.tables import PatientRow, PlanRow
from sequela.store.tables.cohort import OutcomeRow
from sequela.workflow import outcomes
from sequela.workflow.errors import NotFound
from sequela.workflow.outcome_values import reader_for
from tests.workflow.bench import open_bench

EXPECTED = {
    "007": {"pneumonitis_grade": "2", "follow_up_months": "6.5", "rt_end": "2024-03-02", "kl6": "1250"},
    "A1": {"pneumonitis_grade": "0", "follow_up_months": "12", "rt_end": "2024-01-25"},
}


@pytest.fixture
def site(tmp_path):
    """Patients with a plan each. Outcomes need no more of them."""
    with open_bench(tmp_path) as bench:
        for patient in "007", "A1", "B2", "C3", "D4":
            words = dict.fromkeys(("key", "patient_name", "label", "search_text"), "x")
            with bench.store.writing() as session:
                session.add(PatientRow(id=patient))
                session.flush()
                session.add(PlanRow(patient_id=patient, state="complete", created_at=0, updated_at=0, **words))
        yield bench


def imported(site, text, *columns):
    path = site.store.root.parent / "outcomes.csv"
    path.write_bytes(text.encode())
    return outcomes.import_outcomes(site.node, path, "Ada", columns)


def stored(site):
    found = {}
    for row in site.rows(OutcomeRow):
        found.setdefault(row.patient_id, {})[row.name] = row.value
    return found


@pytest.mark.parametrize(
    "text",
    [
        "patient_id,pneumonitis_grade,follow_up_months,rt_end,kl6\n007,2,6.5,2024-03-02,1250\nA1,0,12,2024-01-25,\n",
        "\ufeffLung audit 2024\r\n\r\nMRN;Name;Pneumonitis Grade;Follow-up (months);RT end;KL-6 (U/mL)\r\n"
        '="007";Doe;G2;6,5;02.03.2024;1.250,0\r\n A1 ;Roe;0,0;12;25.01.2024;n/a\r\n;;;;;\r\n',
        "Patient ID\tPNEUMONITIS_GRADE\tFollow up months\tRT_END\tkl6\n007\tII\t6.50\t3/2/2024\t1250\n"
        "A1\tgrade 0\t12\t1/25/2024\t-\n",
    ],
)
def test_a_table_as_clinics_save_it_gives_the_same_values(site, text):
    result = imported(site, text)
    assert (result.patients, result.changed, result.problems) == (2, 2, ())
    assert stored(site) == EXPECTED


def test_an_excel_workbook_gives_the_same_values(site, tmp_path):
    book = Workbook()
    book.active.append(["Patient ID", "Pneumonitis grade", "Follow-up months", "RT end", "KL-6"])
    book.active.append(["007", 2, 6.5, date(2024, 3, 2), 1250])
    book.active.append(["A1", 0, 12, date(2024, 1, 25)])
    book.save(tmp_path / "outcomes.xlsx")
    outcomes.import_outcomes(site.node, tmp_path / "outcomes.xlsx", "Ada")
    assert stored(site) == EXPECTED


def test_every_row_that_is_not_stored_is_reported(site):
    rows = ["7,2,9", "A1,1,9", "A1,1,9", "B2,0,9", "B2,3,9", "C3,2-3,9", "D4,0,-99", "Z9,1,9", ",1,9"]
    result = imported(site, "\n".join(["id,grade,follow_up_months", *rows]))
    assert [(one.line, one.kind) for one in result.problems] == [
        (2, "ambiguous"),
        (4, "repeated"),
        (5, "repeated"),
        (6, "repeated"),
        (7, "ambiguous"),
        (8, "ambiguous"),
        (9, "unmatched"),
        (10, "unmatched"),
    ]
    assert "'007'" in result.problems[0].message and "'2-3' is not a grade" in result.problems[4].message
    assert stored(site) == {"A1": {"grade": "1", "follow_up_months": "9"}}


def test_a_date_that_could_be_either_way_round_is_not_guessed(site):
    result = imported(site, "id,grade,last_seen\nA1,0,03/04/2024\n")
    assert "day or the month first" in result.problems[0].message and not stored(site)


def test_other_columns_stay_out_unless_named(site):
    text = "id,Name,Birth date,Other toxicity,Follow-up notes,grade,Steroids\nA1,Doe,1950-01-01,tired,moved,2,Y\n"
    others = ("Name", "Birth date", "Other toxicity", "Follow-up notes")
    assert imported(site, text).other_columns == (*others, "Steroids")
    assert imported(site, text, "steroids").other_columns == others
    assert imported(site, text.replace(",Y", ",N")).changed == 1
    assert stored(site) == {"A1": {"grade": "2", "steroids": "no"}}
    with pytest.raises(InputError, match="looks like an outcome"):
        imported(site, "id,Name\nA1,Doe\n")


def test_a_second_import_updates_and_an_empty_cell_keeps(site):
    imported(site, "id,grade,follow_up_months\nA1,0,3\nB2,1,7\n")
    assert imported(site, "id,Grade,FollowUp Months\nA1,,12\nB2,1,7\n").changed == 1
    assert stored(site)["A1"] == {"grade": "0", "follow_up_months": "12"}
    assert not any(row.group_at for row in site.rows(PatientRow))


def test_one_at_a_time(site):
    outcomes.set_outcome(site.node, "A1", "Pneumonitis grade", "III", "Ada")
    assert stored(site) == {"A1": {"pneumonitis_grade": "3"}}
    for name, text, message in [
        ("grade", "7", "not a grade"),
        ("follow_up", "12", "unit"),
        ("site", "1", "cannot name"),
    ]:
        with pytest.raises(InputError, match=message):
            outcomes.set_outcome(site.node, "A1", name, text, "Ada")
    with pytest.raises(NotFound):
        outcomes.set_outcome(site.node, "7", "grade", "1", "Ada")
    outcomes.clear_outcome(site.node, "A1", "pneumonitis-grade", "Ben")
    assert not stored(site)
    assert [entry.who for entry in audit.entries(site.store, patient_id="A1")] == ["Ben", "Ada"]


@given(st.lists(st.integers(0, 10**7), min_size=1, max_size=6), st.sampled_from(".,"))
def test_a_stored_number_reads_back_as_it_was_written(thousandths, mark):
    texts = [f"{value / 1000:.3f}".replace(".", mark) for value in (500, *thousandths)]
    kept = list(map(reader_for("saliva", texts), texts))[1:]
    table = table_of("the store", {"patient_id": kept, "saliva": kept})
    assert table.numbers("saliva").tolist() == [value / 1000 for value in thousandths]
