import openpyxl
import pytest

from sequela.engine.clinical import check_factor, read_clinical_table
from sequela.engine.errors import InputError

CLEAN = "patient_id,age,smoking,lung_comorbidity,name\n007,63.5,former,yes,A\n008,,never,no,B\n"
MEANING = {
    "007": {"age": "63.5", "smoking": "former", "lung_comorbidity": "yes"},
    "008": {"smoking": "never", "lung_comorbidity": "no"},
}


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "factors.csv").write_bytes(text.encode(encoding))
    return read_clinical_table(tmp_path / "factors.csv", [])


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Lung clinic 2026,,,,\n\n" + CLEAN + ",,,,\n",
        CLEAN.upper().replace("_", " "),
        CLEAN.replace("former,yes", " Ex-smoker , 1").replace(",,never,no", ",n/a,Never smoked,FALSE"),
        CLEAN + "007,63.5,,,A\n",
    ],
    ids=["clean", "semicolons", "tabs", "Windows", "title", "capitals", "other words", "a row again"],
)
def test_a_table_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == MEANING


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in ["Factors"], [], ["Patient ID", "Age", "Smoking", "Lung comorbidity"], ["007", 63.5, "former", True]:
        book.active.append(row)
    book.save(tmp_path / "factors.xlsx")
    assert read_clinical_table(tmp_path / "factors.xlsx", []) == {"007": MEANING["007"]}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("never", "no", r"line 3, column 'smoking': 'no' is not a value of smoking. Write never, former or current"),
        ("never", "0", "is not a value of smoking"),
        ("63.5", "635", "from 0 to 120"),
        ("63.5", ">60", "is not a number"),
        ("008", "007", "already has"),
        ("008", "", "no patient id"),
        ("lung_comorbidity", "lung_comorbidty", "If it is lung_comorbidity"),
        ("age,smoking,lung_comorbidity", "a,b,c", "no column of clinical factors"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, CLEAN.replace(old, new))


def test_columns_that_are_not_read_are_named(tmp_path):
    (tmp_path / "key.csv").write_text("patient_id,Age at RT,COPD\n7,61,Y\n")
    told = []
    assert read_clinical_table(tmp_path / "key.csv", [], told.append) == {"7": {"age": "61"}}
    assert told == ["Read from key.csv: age. Not read, as no factor is so called: 'COPD'."]


def test_one_factor_at_a_time():
    assert check_factor("Tumor location", "RLL", []) == ("tumour_location", "lower")
    assert check_factor("KL-6", "412,5", []) == ("kl6", "412.5")
    assert check_factor("repeat_ct_date", "14.03.2026", []) == ("repeat_ct_date", "20260314")
    for name, text in ("height", "180"), ("age", ""), ("repeat_ct_fraction", "2.5"), ("repeat_ct_date", "03/04/2026"):
        with pytest.raises(InputError):
            check_factor(name, text, [])
