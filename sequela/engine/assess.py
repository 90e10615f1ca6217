"""From a plan's files to its assessment."""

from collections.abc import Iterator, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path
from types import MappingProxyType

import numpy as np

from sequela import __version__
from sequela.engine.assessment import METRIC_FIELDS, Assessment, StructureDose
from sequela.engine.case import Case
from sequela.engine.cross_check import cross_checks
from sequela.engine.dicom.loading import LastScan, load_case, plan_as_exported
from sequela.engine.dicom.manifest import Manifest
from sequela.engine.dose import Delivery, Dose
from sequela.engine.errors import Hold, Reason
from sequela.engine.factors import AGE
from sequela.engine.features.dvh import compute_dvh
from sequela.engine.features.metrics import percent_covered
from sequela.engine.features.ventilation.summary import summarise_ventilation
from sequela.engine.geometry import Grid, Volume
from sequela.engine.guidance import guidance
from sequela.engine.models.model import Clinical, Model
from sequela.engine.models.registry import predict, published_models
from sequela.engine.organs.names import LUNG_PAIR, NO_ALIASES, SUBMANDIBULAR_PAIR, Aliases
from sequela.engine.organs.organ import Organ
from sequela.engine.organs.review import matters
from sequela.engine.picture import slice_picture, telling_level_mm
from sequela.engine.sparing import with_sparing
from sequela.engine.structures import Slab, Structure

NO_FACTORS: Clinical = MappingProxyType({})
_LIBRARIES = ("numpy", "numba", "pydicom", "highdicom")


def assess(
    manifest: Manifest,
    *,
    root: Path = Path(),
    models: Sequence[Model] | None = None,
    aliases: Aliases = NO_ALIASES,
    clinical: Clinical = NO_FACTORS,
    last_scan: LastScan | None = None,
) -> Assessment:
    """A plan that needs a person comes back as held. Only a file that cannot be opened raises."""
    try:
        case = load_case(manifest, root, aliases, last_scan)
    except Hold as hold:
        held = {"status": "held", "reasons": (hold.reason,), "questions": hold.questions}
        return Assessment.model_validate(_inputs(manifest) | held | {"plan": plan_as_exported(manifest)})
    return assess_case(case, models, clinical)


def assess_case(case: Case, models: Sequence[Model] | None = None, clinical: Clinical = NO_FACTORS) -> Assessment:
    models = published_models() if models is None else models
    known = known_factors(case, clinical)
    predictions = with_sparing(predict(models, case, known))
    organs = {name: _structure_dose(case, organ) for name, organ in case.organs.items()}
    targets = {name: _structure_dose(case, Organ(name, target, (name,))) for name, target in case.targets.items()}
    stored_dvhs, disagreements = cross_checks(case, targets | organs)
    cautions = tuple(dict.fromkeys((*case.cautions, *_coverage_cautions(case, organs), *disagreements)))
    limits, guidance_notes = guidance(case, known)
    notes = [*case.notes, *guidance_notes]
    if AGE not in known and any(prediction.has_result for prediction in predictions):
        notes.append("The patient's age is unknown, and was taken to be adult.")
    return Assessment.model_validate(
        _inputs(case.manifest)
        | {
            "status": "cautions" if cautions else "complete",
            "plan": case.plan,
            "reasons": cautions,
            "questions": tuple(dict.fromkeys(case.questions)),
            "notes": notes,
            "needs_confirmation": case.manifest.needs_confirmation,
            "organs": organs,
            "targets": targets,
            "guidance": limits,
            "predictions": predictions,
            "models": [model.card for model in models],
            "planning_system_dvhs": stored_dvhs,
            "picture": slice_picture(case, telling_level_mm(case)),
            "ventilation": summarise_ventilation(case),
        }
    )


def known_factors(case: Case, clinical: Clinical) -> Clinical:
    """What was entered, and else what the headers say."""
    age = case.patient.age_years
    return ({} if age is None else {AGE: str(age)}) | dict(clinical)


def warm_up() -> None:
    """Loads the compiled kernels and the models, so that the first plan does not wait for them."""
    axis_mm = np.array([0.0, 1.0])
    volume = Volume(Grid(axis_mm, axis_mm, axis_mm, ""), np.ones((2, 2, 2), np.float32))
    triangle = Structure("", (Slab(0, 1, (np.array([(0.0, 0.0), (1, 0), (0, 1)]),), (0,)),))
    compute_dvh(triangle, Dose((Delivery((volume,), 1),)))
    published_models()


def _inputs(manifest: Manifest) -> dict[str, object]:
    assert manifest.structure_set.structure_set
    return {
        "patient": manifest.patient,
        "study": manifest.study,
        "choices": manifest.choices.described(),
        "roi_names": manifest.structure_set.structure_set.roi_names,
        "inputs": [header.as_input() for header in manifest.headers],
        "versions": _versions(),
    }


@cache
def _versions() -> dict[str, str]:
    return {"sequela": __version__} | {name: metadata.version(name) for name in _LIBRARIES}


def _structure_dose(case: Case, organ: Organ) -> StructureDose:
    dvh, measured = case.dvh(organ), {field: case.measure(organ, metric) for metric, field in METRIC_FIELDS.items()}
    return StructureDose(
        rois=organ.rois,
        subtracted_rois=organ.subtracted_rois,
        volume_cc=dvh.volume_cc,
        coverage=dvh.coverage,
        reason=next((one.reason for one in measured.values() if one.reason), None),
        dvh=() if measured["mean_gy"].value is None else dvh.least.curve(),
        **{field: one.value for field, one in measured.items()},
    )


def _coverage_cautions(case: Case, doses: dict[str, StructureDose]) -> Iterator[Reason]:
    """A joined organ speaks for its sides."""
    sides = (*(LUNG_PAIR if case.lungs else ()), *(SUBMANDIBULAR_PAIR if "Glnd_Submands" in doses else ()))
    for name, organ in case.organs.items():
        if doses[name].coverage == 1 or name in sides or not organ.is_whole or not matters(name, case.plan.site):
            continue
        if doses[name].mean_gy is None:
            yield Reason("not_covered", f"{name}: {doses[name].reason}")
        else:
            yield Reason(
                "partly_covered",
                f"The dose grid covers {percent_covered(case.dvh(organ))} of {name}. Only the figures that the rest "
                "cannot change much are given.",
            )
