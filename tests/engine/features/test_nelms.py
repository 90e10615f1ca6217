"""The analytic DVH benchmark of Nelms and others (Med Phys, 2015)."""

import csv

from sequela.engine.dicom.pair import DosePair
from sequela.engine.features.metrics import parse_metrics


def test_few_values_are_over_3_percent_off_and_no_mean_is_over_half_a_percent(public_data):
    folder, metrics = public_data("nelms"), parse_metrics("Dmean,D99,D95,D5,D1,D0.03cc")
    errors = []
    for row in csv.DictReader((folder / "expected.csv").read_text().splitlines()):
        pair = DosePair(folder / row["rtstruct"], folder / row["rtdose"])
        [roi] = pair.roi_names()
        result = pair.measure(roi, metrics)
        found = {name: one.value for name, one in result.measured.items()} | {"volume_cc": result.structure.volume_cc}
        errors += [(name, abs(value / float(row[name]) - 1)) for name, value in found.items()]
    off, worst_mean = sum(error > 0.03 for _, error in errors), max(e for name, e in errors if name == "Dmean")
    print(f"{off} of {len(errors)} values are over 3% off; the worst mean is {worst_mean:.2%} off")
    assert len(errors) == 630
    assert off <= 25
    assert worst_mean <= 0.005
