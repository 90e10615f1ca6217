"""`sequela ventilation`: one plan's ventilation map as an image file."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sequela.cli.node.options import Config
from sequela.cli.offline import Paths, find_plans, site_setup
from sequela.cli.terminal.output import tell
from sequela.engine.errors import InputError

app = typer.Typer()


class Map(StrEnum):
    PRODUCT = "product"
    PHASE_PRODUCT = "phase-product"
    DENSITY_CHANGE = "density-change"
    JACOBIAN = "jacobian"


@app.command()
def ventilation(
    paths: Paths,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .nii or .nii.gz file.")],
    method: Annotated[Map, typer.Option("--map", help="All but the first need the phases of a 4DCT.")] = Map.PRODUCT,
    only: Annotated[str | None, typer.Option(metavar="NAME", help="The plan's label, key or patient id.")] = None,
    config: Config = None,
) -> None:
    """Save a surrogate of lung ventilation as NIfTI, and print the dose weighted by it."""
    if not out.name.endswith((".nii", ".nii.gz")) or not out.parent.is_dir():
        raise InputError(f"{out} must end in .nii or .nii.gz, in a folder that exists.")

    from sequela.engine.dicom.loading import load_case
    from sequela.engine.features.metrics import measure
    from sequela.engine.features.ventilation.maps import ct_kind, ventilation_map
    from sequela.engine.features.ventilation.nifti import save_map

    plan, *others = find_plans(paths, [only] if only else ())
    if others:
        labels = ", ".join(f"'{one.label}' of {one.patient.id}" for one in (plan, *others)[:10])
        raise InputError(f"A map is of one plan, but there are {1 + len(others)}: {labels}. Name one with --only.")
    if not (manifest := plan.manifest):
        tell(plan.reasons[0].message)
        raise typer.Exit(3)
    case = load_case(manifest, aliases=site_setup(config, ())[1])
    for caution in case.cautions:
        tell(caution.message)
    result = ventilation_map(case, method.value)
    histogram = result.dose_function_histogram(case)
    save_map(result, case, out)
    print(f"The {method.value} map of {result.lungs.name} is in {out}. Planning CT: {ct_kind(manifest)}.")
    for label, metric, unit in ("Functional mean dose", "Dmean", " Gy"), ("fV20", "V20Gy", "%"):
        value = measure(metric, histogram)
        print(f"{label}: {value.reason or f'{value.value:.1f}{unit}'}")
