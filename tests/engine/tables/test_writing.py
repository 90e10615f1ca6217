import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sequela.engine.errors import InputError
from sequela.engine.tables import read_table, write_table

IDS = st.lists(st.text("07=+-@'\",;\t|\n aé山", min_size=1).map(str.strip).filter(bool), min_size=3, max_size=3)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@given(ids=IDS, values=arrays(float, (3, 2), elements=st.floats(allow_infinity=False) | st.just(1.234)))
def test_what_is_written_is_read_back(tmp_path, suffix, ids, values):
    write_table(path := tmp_path / f"table{suffix}", {"patient_id": ids, "treated": [True, False, None]}, "ab", values)
    table = read_table(path)
    assert table.texts("patient_id") == ids
    assert table.flags("treated") == [True, False, None]
    np.testing.assert_array_equal(table.matrix(["a", "b"])[1], values)


def test_text_never_becomes_a_formula(tmp_path):
    write_table(path := tmp_path / "table.csv", {"id": ["=1+1", " @SUM(A1)"], "=x": [-1.5, None]})
    assert list(csv.reader(path.read_text().splitlines())) == [["id", "'=x"], ["'=1+1", "-1.5"], ["'@SUM(A1)", ""]]


@pytest.mark.parametrize(("name", "message"), [("table.txt", "must end in"), ("absent/t.csv", "cannot be written")])
def test_a_bad_path_is_refused_and_leaves_nothing(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        write_table(tmp_path / name, {"id": ["1"]})
    assert not any(tmp_path.iterdir())
