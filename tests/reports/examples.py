"""Assessments built by hand, so that the reports are tested apart from the engine."""

import numpy as np

from sequela.engine.assessment import (
    Assessment,
    DoseResponse,
    Driver,
    Guidance,
    Input,
    ModelCard,
    Patient,
    PlanningSystemDvh,
    PlanSummary,
    Prediction,
    Raster,
    SlicePicture,
    StructureDose,
    Study,
)
from sequela.engine.errors import Reason

STUDY_UID = "1.2.826.0.1.3680043.8.498.1"
CONDITION = "if given in 1.5 to 2.5 Gy fractions"
NAMES = {
    "Latin": "Müller-Łukasiewicz^Zoë",
    "Cyrillic": "Иванова^Мария^Петровна",
    "Japanese": "Yamada^Tarou=山田^太郎=やまだ^たろう",
}


def changed(record, **fields):
    return record.model_copy(update=fields)


def structure(roi, mean_gy, **fields):
    dvh = tuple((float(gy), float(100 * np.exp(-gy / mean_gy))) for gy in range(0, 66, 2))
    values = {"volume_cc": 3120.4, "coverage": 1, "max_gy": 63.2, "d95_gy": 0.4, "v5_pct": 55.5, "v20_pct": 31.4}
    return StructureDose(rois=(roi,), mean_gy=mean_gy, dvh=dvh, **values | fields)


def withheld_structure(roi, reason):
    metrics = dict.fromkeys(("mean_gy", "max_gy", "d95_gy", "v5_pct", "v20_pct"))
    return StructureDose(rois=(roi,), volume_cc=30.2, coverage=0.5, reason=reason, **metrics)


def response(plan_gy=20.0, spread=0.0):
    def curve(shift):
        return tuple((float(gy), float(1 / (1 + np.exp(3.87 - 0.126 * gy - shift)))) for gy in range(41))

    return DoseResponse(axis="Mean dose of Lungs-GTV", plan_gy=plan_gy, lowest=curve(0), highest=curve(spread))


def card(model, title, endpoint, outcome, origin="published", basis="Checked against two secondary sources."):
    return ModelCard(
        id=model,
        title=title,
        version="1",
        origin=origin,
        endpoint=endpoint,
        outcome=outcome,
        equation="S = −3.87 + 0.126·D",
        population="Adults, photons, 1.5 to 2.5 Gy per fraction",
        citation="A citation",
        basis=basis,
    )


QUANTEC = Prediction(
    model="quantec",
    kind="probability",
    value=0.2059,
    endpoint="Pneumonitis",
    leading=True,
    inputs={"Mean dose of Lungs-GTV": "20.0 Gy"},
    dose_response=response(),
)
APPELT = Prediction(
    model="appelt",
    kind="probability",
    range=(0.2059, 0.6578),
    endpoint="Pneumonitis",
    unknown_factors=("smoking", "lung comorbidity"),
    dose_response=response(spread=2),
)
BEETZ = Prediction(model="beetz", kind="probability", endpoint="Dry mouth", reason="The target is not in the neck.")
SCORE = Prediction(
    model="ridge",
    kind="score",
    value=0.62,
    interval=(0.48, 0.74),
    endpoint="Fibrosis",
    leading=True,
    drivers=(
        Driver(
            name="subregions:band-10-20:wavelet-HLH:glszm:LargeAreaHighGrayLevelEmphasis",
            value=91234.5,
            contribution=0.8,
        ),
        Driver(name="dvh:Lungs-GTV:V5", value=55.5, contribution=-0.3),
    ),
)
QUANTITY = Prediction(
    model="saliva",
    kind="quantity",
    value=1.84,
    unit="g per 5 min",
    interval=(-0.2, 3.1),
    endpoint="Saliva",
    leading=True,
)
CARDS = (
    card("quantec", "QUANTEC 2010", "Pneumonitis", "Symptomatic pneumonitis"),
    card("appelt", "Appelt 2014", "Pneumonitis", "Symptomatic pneumonitis"),
    card("beetz", "Beetz 2012", "Dry mouth", "Patient-rated dry mouth at 6 months"),
    card(
        "ridge",
        "Subregion ridge",
        "Fibrosis",
        "Grade ≥2 fibrosis",
        "site",
        "Nested AUC 0.71 (0.62–0.80) in 245 patients.",
    ),
    card("saliva", "Saliva change", "Saliva", "Saliva at fraction 30", "site", "Nested R² 0.31 in 60 patients."),
)


def picture():
    """A chest whose dose and target lie on the patient's left, in front."""
    y, x = np.mgrid[-149:150:2, -199:200:2].astype(np.float32)
    lungs = ((abs(x) - 75) / 55) ** 2 + (y / 80) ** 2 < 1
    ct = np.where(lungs, -800, np.where((x / 170) ** 2 + (y / 115) ** 2 < 1, 30, -1000)).astype(np.int16)
    dose = 62 * np.exp(-((x - 75) ** 2 + (y + 40) ** 2) / 2500)
    turn = np.linspace(0, 2 * np.pi, 40)
    ring = np.column_stack([np.cos(turn), np.sin(turn)])
    extent = (-200, 200, -150, 150)
    return SlicePicture(
        z_mm=-12,
        ct_hu=Raster(values=ct, extent_mm=extent),
        dose_gy=Raster(values=dose, extent_mm=extent),
        outlines_mm={
            "PTV60": (ring * 20 + (75, -40),),
            "Lungs-GTV": tuple(ring * (55, 80) + (side, 0) for side in (-75, 75)),
        },
    )


def inputs():
    classes = [("RTDOSE", "481.2"), ("RTSTRUCT", "481.3"), ("RTPLAN", "481.5"), *[("CT", "2")] * 3]
    return tuple(
        Input(
            modality=modality,
            sop_class_uid=f"1.2.840.10008.5.1.4.1.1.{suffix}",
            sop_instance_uid=f"{STUDY_UID}.1.{index}",
            series_uid=f"{STUDY_UID}.2.{suffix}",
            study_uid=STUDY_UID,
        )
        for index, (modality, suffix) in enumerate(classes)
    )


def lung(**fields):
    ordinary = Assessment(
        status="complete",
        patient=Patient(id="LU-0042", name="Example^Erika", birth_date="19580307", sex="F", age_years=67),
        study=Study(uid=STUDY_UID, id="77", date="20250604", time="101500", accession_number="A123"),
        plan=PlanSummary(
            key=f"{STUDY_UID}.1.2",
            label="Left upper lobe",
            approval="APPROVED",
            fractions=30,
            course_dose_gy=60,
            course_dose_source="prescription",
            dose_per_fraction_gy=2,
            max_dose_gy=64.1,
            radiation="PHOTON",
            dose_summation="PLAN",
            dose_type="PHYSICAL",
            site="thorax",
        ),
        notes=("The age is from the CT.",),
        choices=("Heart is Coeur",),
        organs={
            "Lungs-GTV": structure("Lung L", 20.0, subtracted_rois=("GTV",)),
            "Heart": structure("Coeur", 8.25, volume_cc=640),
            "Esophagus": withheld_structure("Oes", "Half of it lies outside the dose grid."),
        },
        targets={"PTV60": structure("PTV60", 61.0, volume_cc=210)},
        guidance=(
            Guidance(
                source="QUANTEC",
                organ="Lungs-GTV",
                metric="V20Gy",
                unit="%",
                value=31.4,
                limit="≤ 30–35%",
                verdict="borderline",
            ),
            Guidance(
                source="QUANTEC",
                organ="Lungs-GTV",
                metric="Dmean",
                unit="Gy",
                value=20,
                limit="≤ 20–23 Gy",
                verdict="within",
            ),
            Guidance(
                source="QUANTEC", organ="Heart", metric="V25Gy", unit="%", value=12.5, limit="< 10%", verdict="above"
            ),
        ),
        predictions=(QUANTEC, APPELT, BEETZ),
        models=CARDS,
        planning_system_dvhs=(
            PlanningSystemDvh(roi="Coeur", their_volume_cc=637.1, their_mean_gy=8.31, volume_cc=640, mean_gy=8.25),
        ),
        picture=picture(),
        inputs=inputs(),
        versions={"sequela": "0.1.0", "numpy": "2.4.6"},
    )
    return changed(ordinary, **fields)


def named(name, **fields):
    return lung(patient=Patient(id="LU-0042", name=name), **fields)


def cautions(count):
    words = (
        "The dose grid covers 97% of this organ, and the rest is taken to lie between zero and the dose at its edge."
    )
    return tuple(Reason("coverage", f"Caution number {index + 1}: {words}") for index in range(count))


def crowded():
    """Everything at once that could push page one onto a second page."""
    ordinary = lung()
    long_name = "Planning_volume_with_a_name_that_fills_all_of_its_64_characters"
    return named(
        "Wolfeschlegelsteinhausenbergerdorff^Hubert Blaine^Maximilian",
        status="cautions",
        plan=changed(ordinary.plan, label=long_name),
        reasons=cautions(25),
        needs_confirmation=True,
        predictions=(changed(APPELT, leading=True, condition=CONDITION), SCORE, QUANTITY, changed(BEETZ, leading=True)),
        organs=ordinary.organs | {f"Organ {index}": structure(long_name, 5 + index) for index in range(9)},
        targets={f"{long_name[:-2]}{index}": structure(long_name, 60) for index in range(12)},
        guidance=ordinary.guidance * 2,
    )


def bare():
    """No organ, model, picture or input, and nothing known of the patient or the plan."""
    return Assessment(status="complete", patient=Patient(id=""), study=Study(), plan=PlanSummary(key="", label=""))
