"""Tables as people save them give the clean table's values, or a message that names the cause."""

from datetime import date, datetime

import numpy as np
import openpyxl
import pytest

from sequela.engine.errors import InputError
from sequela.engine.tables import read_table, reading, table_of, write_table


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path)

    return save


@pytest.fixture
def workbook(tmp_path):
    def save(hidden=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(path := tmp_path / "table.xlsx")
        return read_table(path)

    return save


SAME_TABLE = {
    "clean": "patient_id,dose\n007,1234.5\n010,0.25\n",
    "windows": "\ufeffpatient_id,dose\r\n007,1234.5\r\n010,0.25\r\n",
    "old mac": "patient_id,dose\r007,1234.5\r010,0.25",
    "semicolons and decimal commas": "patient_id;dose\n007;1234,5\n010;0,25\n",
    "quoted decimal commas": 'patient_id,dose\n007,"1234,5"\n010,"0,25"\n',
    "thousands": "patient_id;dose\n007;1.234,5\n010;0,25\n",
    "tabs": "patient_id\tdose\n007\t1234.5\n010\t2.5E-01\n",
    "title and blank rows": "Lung study, 2021\n\npatient_id,dose\n007,1234.5\n,\n010,0.25\n\n",
    "other header spelling": " Patient ID , DOSE \n 007 , 1234.5 \n010,0.25\n",
    "separator line": "sep=;\npatient_id;dose\n007;1234.5\n010;0.25\n",
    "protected ids": 'patient_id,dose\n="007",1234.5\n"=""010""",0.25\n',
    "total row": "patient_id,dose\n007,1234.5\n010,0.25\nTotal,1234.75\n",
    "note over two lines": 'patient_id,note,dose\n007,"a, b\nc",1234.5\n010,,0.25\n',
    "headings over groups of columns": "Patient,,Treatment\nMRN,name,dose\n007,a,1234.5\n010,b,0.25\n",
    "hospital number": "Hospital No.,dose\n007,1234.5\n010,0.25\n",
    "unnamed notes": "id,dose,,\n007,1234.5,told by,patient\n010,0.25,,\n",
    "index and empty columns": ",MRN,dose,,\n0,007,1234.5,,\n1,010,0.25,,\n",
}


@pytest.mark.parametrize("form", SAME_TABLE)
def test_saved_forms_give_the_same_values(saved, form):
    table = saved(SAME_TABLE[form])
    assert table.texts(table.key) == ["007", "010"]
    assert table.numbers("dose").tolist() == [1234.5, 0.25]
    assert table.matrix(["dose"])[1].tolist() == [[1234.5], [0.25]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('id,dose\n1,"1,250"\n2,3\n', "line 2, column 'dose': '1,250' could mean 1250 or 1.250"),
        ("id;dose\n1;1.250\n2;3\n", "could mean 1250 or 1.250"),
        ("id;dose\n1;2,5\n2;1.250\n", "line 3.*could mean"),
        ("id,dose\n1,2,5\n", "line 2 has 3 cells and the header has 2"),
        ("id,dose,age\n1,2\n", "line 2 has 2 cells"),
        ("id,dose\n1,<5\n2,3\n", "'<5' is not a number"),
        ("id,dose\n1,inf\n2,3\n", "'inf' is not a number"),
        ("id,dose,dose\n1,2,3\n", "2 columns named 'dose'"),
        ("id,mrn,dose\n1,2,3\n", "several columns that could name its rows"),
        ("name,dose\na,2\n", "no header with a column named 'patient_id'"),
        ("id,dosis\n1,2\n", "no column 'dose'. The nearest are: 'dosis'"),
        ('id,dose\n1,"2\n2,3\n', "line 2: a quotation mark"),
        ("id,dose,name\n1,2,Müller\n".encode("cp1252"), "not UTF-8"),
        ("id,dose\n1,2\n".encode("utf-16-le"), "not UTF-8"),
        ("id,Lung,\n,dose,volume\n1,2,3\n", "line 2 looks like a second row of the header"),
        ("", "no header"),
    ],
)
@pytest.mark.parametrize("read", [lambda table: table.numbers("dose"), lambda table: table.matrix(["dose"])])
def test_doubtful_content_is_refused_with_its_place(saved, content, message, read):
    with pytest.raises(InputError, match=message):
        read(saved(content))


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet"])
def test_a_file_that_is_not_what_its_name_says_is_refused(saved, name):
    with pytest.raises(InputError, match="cannot be read as a table"):
        saved("id,dose\n1,2\n", name)


def test_a_table_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(reading, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="more than the limit of 2 rows"):
        saved("id,dose\n1,2\n2,2\n3,2\n")


def test_every_unclear_cell_of_a_column_is_named_at_once(saved):
    with pytest.raises(InputError, match=r"(?s)line 2.*'low'.*line 4.*'high'"):
        saved("id,dose\n1,low\n2,3\n3,high\n").numbers("dose")
    with pytest.raises(InputError, match=r"line 21, .*\nAnd 5 more"):
        saved("id,dose\n" + "1,low\n" * 25).numbers("dose")


@pytest.mark.parametrize("name", ["wide.csv", "wide.parquet"])
def test_the_first_columns_can_be_read_alone(tmp_path, name):
    write_table(tmp_path / name, {"id": ["007"], "a": [1.5], "b": [2.5]})
    table = read_table(tmp_path / name, first=2)
    assert (table.columns, table.texts("a")) == (("id", "a"), ["1.5"])


def test_gaps_are_nan_and_columns_of_words_are_left_out(saved):
    names, values = saved("id,a,sex,b\n1,NA,m,\n2,n/a,f,-\n3,4,f,NaN\n").matrix(["a", "sex", "b"])
    assert names == ("a", "b")
    np.testing.assert_array_equal(values, [[np.nan, np.nan], [np.nan, np.nan], [4, np.nan]])


def test_yes_and_no(saved):
    assert saved("id,x\n1,Yes\n2,n\n3,1.0\n4,FALSE\n5,\n").flags("x") == [True, False, True, False, None]
    for unclear in ("2", "x", "None"):
        with pytest.raises(InputError, match="neither yes nor no"):
            saved(f"id,x\n1,1\n2,{unclear}\n").flags("x")


@pytest.mark.parametrize(
    "written",
    [
        ("2021-03-04", "2021-03-25"),
        ("04/03/2021", "25/03/2021"),
        ("3/4/2021", "3/25/2021 10:30"),
        ("04.03.2021", "25.03.2021"),
        ("4 Mar 2021", "20210325"),
    ],
)
def test_dates(saved, written):
    assert saved("id,day\n1,{}\n2,{}\n".format(*written)).dates("day") == [date(2021, 3, 4), date(2021, 3, 25)]


@pytest.mark.parametrize("written", [("04/03/2021", "05/03/2021"), ("25/03/2021", "03/25/2021"), ("4/3/21", "25/3/21")])
def test_dates_with_two_readings_are_refused(saved, written):
    with pytest.raises(InputError, match="YYYY-MM-DD"):
        saved("id,day\n1,{}\n2,{}\n".format(*written)).dates("day")


def test_a_workbook_keeps_each_cell_as_typed(workbook):
    rows = [
        ["Study"],
        [],
        ["Patient ID", "dose", "seen"],
        ["007", 1.234, datetime(2021, 3, 4)],
        [12345678, "2,5", None],
    ]
    table = workbook(Notes=[["Read me"]], Data=rows)
    assert table.texts(table.key) == ["007", "12345678"]
    assert table.numbers("dose").tolist() == table.matrix(["dose"])[1].ravel().tolist() == [1.234, 2.5]
    assert table.dates("seen") == [date(2021, 3, 4), None]
    assert table.lines == (4, 5)


def test_a_failed_formula_is_not_a_gap(workbook):
    with pytest.raises(InputError, match="#DIV/0!"):
        workbook(Data=[["id", "dose"], ["1", "#DIV/0!"]]).numbers("dose")


def test_one_visible_sheet_must_hold_the_table(workbook):
    sheets = {"New": [["id", "dose"], ["1", 2]], "Old": [["id", "dose"], ["1", 3]]}
    with pytest.raises(InputError, match=r"several sheets \(New, Old\)"):
        workbook(**sheets)
    assert workbook(hidden=["Old"], **sheets).numbers("dose").tolist() == [2]


def test_a_table_from_memory_reads_like_a_file():
    table = table_of("the store", {"patient_id": ["007", "010"], "dose": [1.234, None], "event": [True, None]})
    np.testing.assert_array_equal(table.numbers("Dose"), [1.234, np.nan])
    assert table.flags("event") == [True, None]
