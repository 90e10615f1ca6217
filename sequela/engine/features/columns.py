"""The column names of a feature table. Feature sets write them and recipes choose by them.

A feature is `set:region:image:family:name`, such as `dose-thresholds:LV5:wavelet-LHL:glrlm:RLV`. The set is part of
the name, so one table can hold several sets. A value that does not exist is NaN, never zero.

| Set | Regions | Images | Families |
|---|---|---|---|
| ventilation | lungs | dose | dvh (Dmean, V1Gy to V60Gy); dfh (the same, weighted by ventilation) |
| dose-thresholds | LV0, LV5, LV10, LV20 | original, wavelet-LLL and so on | firstorder, glcm and so on |
| parotids | left, right | planning-, repeat- or change- before original or wavelet-LLL | shape, firstorder, ... |
| betti | lungs | b0-000 to b1-255; original and wavelet-LLL for the comparison | firstorder, glcm, ... |
| subregions | lungs, 0-10Gy to 40-50Gy | original, log-1mm, wavelet-LLL; dose | glcm-20 (20 bins); moments, dvh |
| dvh | lungs, parotids | dose | dvh (Dmean; for the lungs also V5Gy, V10Gy and V20Gy) |

The small `dvh` set goes with every other: it holds the mean dose that a trained model must beat.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

PATIENT_ID = "patient_id"
PLAN = "plan"  # the same for every revision of one plan or course, and different between plans
REVISION = "revision"
TREATED = "treated"  # yes, no or empty
PHANTOM = "phantom"  # yes or no
COURSE_DOSE_GY = "course_dose_gy"
FRACTIONS = "fractions"
SITE = "site"  # the treated part of the body
PLAN_LABEL = "plan_label"
CT_KIND = "ct_kind"  # of the planning CT: a 4DCT average, one phase, or neither
CAUTIONS = "cautions"
MISSING = "missing"  # why values are
BOOKKEEPING = (
    *(PATIENT_ID, PLAN, REVISION, TREATED, PHANTOM, COURSE_DOSE_GY, FRACTIONS, SITE),
    *(PLAN_LABEL, CT_KIND, CAUTIONS, MISSING),
)

# `settings:<set>` holds that set's settings and version as text. Equal text means comparable values.
SETTINGS_PREFIX = "settings:"

# Inputs that no image holds. They come from the outcomes or the clinical table.
KL6 = "kl6"
SALIVA_BASELINE = "saliva_baseline"
SALIVA_FRACTION_10 = "saliva_fraction_10"
EXTRA_INPUTS = {
    KL6: "serum KL-6",
    SALIVA_BASELINE: "the saliva amount before treatment",
    SALIVA_FRACTION_10: "the saliva amount at fraction 10",
}
SALIVA_CHANGE = "saliva_change"  # derived from the two amounts, never entered

WHOLE_LUNG = "lungs"
DOSE_IMAGE = "dose"
PLANNING_SCAN, REPEAT_SCAN, SCAN_CHANGE = "planning-", "repeat-", "change-"  # change is repeat minus planning


class Column(NamedTuple):
    feature_set: str
    region: str
    image: str
    family: str
    name: str

    def __str__(self) -> str:
        return ":".join(self)


def parse(name: str) -> Column | None:
    """None for a name from outside this scheme."""
    parts = name.split(":")
    return Column(*parts) if len(parts) == len(Column._fields) else None


def from_repeat_scan(name: str) -> bool:
    return (column := parse(name)) is not None and column.image.startswith((REPEAT_SCAN, SCAN_CHANGE))


def entered_inputs(names: Collection[str]) -> tuple[str, ...]:
    """The extra inputs behind these columns."""
    behind = (SALIVA_BASELINE, SALIVA_FRACTION_10) if SALIVA_CHANGE in names else ()
    return tuple(name for name in EXTRA_INPUTS if name in names or name in behind)


def derived_inputs[Value: (float, np.ndarray)](entered: Mapping[str, Value]) -> dict[str, Value]:
    if SALIVA_BASELINE in entered and SALIVA_FRACTION_10 in entered:
        return {SALIVA_CHANGE: entered[SALIVA_FRACTION_10] - entered[SALIVA_BASELINE]}
    return {}


def risk_column(model_id: str, organ: str | None = None) -> str:
    """A published model's probability. A model of one gland has a column for each."""
    return ":".join(filter(None, ("risk", model_id, organ)))


def dvh_column(organ: str, metric: str) -> str:
    return str(Column("dvh", organ, DOSE_IMAGE, "dvh", metric))


LUNG_MEAN_DOSE = dvh_column(WHOLE_LUNG, "Dmean")  # of Lungs-GTV
PAROTID_MEAN_DOSE = dvh_column("parotids", "Dmean")  # of both glands together
LUNG_DVH = (*(dvh_column(WHOLE_LUNG, f"V{dose}Gy") for dose in (5, 10, 20)), LUNG_MEAN_DOSE)  # Vx in percent
