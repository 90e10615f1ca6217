import pytest

from sequela.reports import wording
from sequela.reports.fonts import printable
from tests.reports.examples import QUANTEC, QUANTITY, SCORE


@pytest.mark.parametrize(
    ("prediction", "ends", "expected"),
    [
        (QUANTEC, (0.2059, 0.2059), "21%"),
        (QUANTEC, (0.0779, 0.6059), "8–61%"),
        (QUANTEC, (0.201, 0.204), "20%"),
        (QUANTEC, (0.001, 0.001), "<1%"),
        (QUANTEC, (0.004, 0.999), "<1 to >99%"),
        (SCORE, (0.5, 0.5), "0.50"),
        (QUANTITY, (-0.2, 1234.6), "−0.2 to 1235\xa0g per 5 min"),
    ],
)
def test_results(prediction, ends, expected):
    assert wording.span(prediction, *ends) == expected


@pytest.mark.parametrize(("share", "expected"), [(1, "100%"), (0.9994, "99.9%"), (0.5, "50.0%")])
def test_partial_coverage_does_not_read_as_whole(share, expected):
    assert wording.coverage(share) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [("Doe^Jane^Q^Dr^PhD", "Doe, Dr Jane Q PhD"), ("Doe^^^^", "Doe"), ("=山田^太郎", "山田 太郎"), ("^", "")],
)
def test_person_names(name, expected):
    assert wording.person_name(name) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("e\u0301", "é"), ("ﾔﾏﾀﾞ", "ﾔﾏﾀﾞ"), ("山\u05b0", "山□"), ("a\u202eb\tc", "ab c"), ("\ue000\ud800", "□□")],
)
def test_printable_text(text, expected):
    assert printable(text) == expected
