"""`sequela assess`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from sequela.cli import choices
from sequela.cli.node.options import AsJson, Config, print_json, tell
from sequela.cli.offline import ClinicalTable, ModelPaths, Paths, clinical_factors, find_plans, site_setup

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

    from sequela.cli.summary import summary_lines
    from sequela.engine import assess as engine

    models, aliases = site_setup(config, model)
    plans = find_plans(paths, only or (), choices.given_choices(context))
    factors = clinical_factors(clinical, models, [plan.patient.id for plan in plans])
    results = []
    shows_progress = as_json and len(plans) > 1 and sys.stderr.isatty()
    for plan in track(plans, "Assessing", console=Console(stderr=True), transient=True, disable=not shows_progress):
        assessment = (
            engine.assess(plan.manifest, models=models, aliases=aliases, clinical=factors.get(plan.patient.id, {}))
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
