"""`sequela assess`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sequela.cli import choices
from sequela.cli.node.options import AsJson, Config
from sequela.cli.offline import ClinicalTable, ModelPaths, Paths, clinical_factors, find_plans, site_setup
from sequela.cli.terminal.output import print_json, tell
from sequela.engine.errors import InputError

if TYPE_CHECKING:
    from sequela.engine.dicom.loading import LastScan
    from sequela.engine.dicom.manifest import Plan
    from sequela.engine.organs.names import Aliases

app = typer.Typer()


@app.command()
def assess(
    context: typer.Context,
    paths: Paths,
    as_json: AsJson = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write each plan's PDF and SR here.")] = None,
    clinical: ClinicalTable = None,
    model: ModelPaths = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this plan label, key or patient id; repeatable.")
    ] = None,
    add_up: Annotated[
        bool,
        typer.Option("--sum", help="Add up each patient's plans into a course. Choices are then about the course."),
    ] = False,
    rois: choices.Rois = None,
    structure_set_uid: choices.StructureSet = None,
    plan_uid: choices.RtPlan = None,
    dose_uids: choices.Doses = None,
    ct_series_uid: choices.CtSeries = None,
    without_ct: choices.WithoutCt = False,
    fractions: choices.Fractions = None,
    dose_scale_gy: choices.DoseScale = None,
    dose_confirmed: choices.DoseConfirmed = False,
    pneumonectomy: choices.Pneumonectomy = False,
    config: Config = None,
) -> None:
    """Assess the plans in some folders, with no node. Exit status 3: a plan is held or waiting."""
    from rich.console import Console
    from rich.progress import track

    from sequela.cli.terminal.assessment import summary_lines
    from sequela.engine import assess as engine
    from sequela.engine.dicom.loading import LastScan

    models, aliases = site_setup(config, model)
    chosen = choices.given_choices(context)
    last_scan = LastScan()
    plans = _courses(paths, only or (), chosen, aliases, last_scan) if add_up else find_plans(paths, only or (), chosen)
    factors = clinical_factors(clinical, models, [plan.patient.id for plan in plans])
    results = []
    shows_progress = as_json and len(plans) > 1 and sys.stderr.isatty()
    for plan in track(plans, "Assessing", console=Console(stderr=True), transient=True, disable=not shows_progress):
        assessment = (
            engine.assess(
                plan.manifest,
                models=models,
                aliases=aliases,
                clinical=factors.get(plan.patient.id, {}),
                last_scan=last_scan,
            )
            if plan.manifest
            else plan.unassessed()
        )
        results.append(assessment.public())
        if not as_json:
            print("\n".join(summary_lines(assessment)), end="\n\n", flush=True)
        if out and assessment.has_report:
            from sequela.reports.files import write_report

            tell("Wrote {} and {}".format(*write_report(assessment, out)))
    if as_json:
        print_json(results)
    if any(result["status"] in ("held", "waiting") for result in results):
        raise typer.Exit(3)


def _courses(
    paths: Sequence[Path], only: Sequence[str], chosen: dict[str, Any], aliases: Aliases, last_scan: LastScan
) -> list[Plan]:
    from sequela.engine.choices import checked_choices
    from sequela.engine.dicom.sums import COURSE_KEY_START
    from sequela.engine.summing import summed

    plans = summed(find_plans(paths, only), checked_choices(chosen), aliases, last_scan)
    count = sum(plan.key.startswith(COURSE_KEY_START) for plan in plans)
    if chosen and (count != 1 or len({plan.patient.id for plan in plans}) > 1):
        raise InputError("With --sum, a choice is about one patient's one course. Name its plans with --only.")
    if not count:
        tell("Nothing was added up: no patient has two plans here.")
    return plans
