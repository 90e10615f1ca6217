"""`sequela compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sequela.cli.node.options import AsJson, Config, open_node, who
from sequela.cli.offline import ClinicalTable, ModelPaths, clinical_factors, find_plans, site_setup
from sequela.cli.terminal.output import print_json, tell
from sequela.engine.errors import InputError

if TYPE_CHECKING:
    from sequela.engine.assessment import Assessment
    from sequela.engine.comparison import Comparison
    from sequela.engine.dicom.manifest import Plan
    from sequela.engine.organs.names import Aliases
    from sequela.reports.identity import ReportIdentity

app = typer.Typer()


@app.command()
def compare(
    paths: Annotated[
        list[Path] | None, typer.Argument(metavar="[PATH]...", help="DICOM files, or folders to search.")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A plan's label or key, in the order wanted; repeatable.")
    ] = None,
    add_up: Annotated[bool, typer.Option("--sum", help="Each PATH is one course: add up its plans first.")] = False,
    stored: Annotated[
        list[int] | None,
        typer.Option(metavar="PLAN", help="A plan's number in the node, in place of PATH; repeatable."),
    ] = None,
    as_json: AsJson = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the comparison's PDF and SR here.")] = None,
    clinical: ClinicalTable = None,
    model: ModelPaths = None,
    config: Config = None,
) -> None:
    """Set two to four plans of one patient side by side. The first is the reference.

    Exit status 3: a plan is held or waiting.
    """
    from sequela.cli.terminal.comparison import comparison_lines
    from sequela.engine import comparison as engine
    from sequela.reports.identity import ReportIdentity

    if stored and (paths or only or add_up or clinical or model):
        raise InputError("--stored compares the node's reports as they are. Leave out PATH and the options for it.")
    if stored:
        comparison, identity = _from_the_node(stored, config)
    elif paths:
        comparison = engine.compare(_assessed(paths, only or [], add_up, clinical, model, config))
        identity = ReportIdentity.new(comparison.assessments[0])
    else:
        raise InputError("Name the plans: folders that hold them, or --stored with each one's number in the node.")
    if out:  # first, since a reader such as `head` may close the pipe
        from sequela.reports.comparison.files import write_comparison

        tell("Wrote {} and {}".format(*write_comparison(comparison, identity, out)))
    if as_json:
        print_json(comparison.public())
    else:
        print("\n".join(comparison_lines(comparison)))


def _from_the_node(plan_ids: list[int], config: Path | None) -> tuple[Comparison, ReportIdentity]:
    from sequela.workflow.comparing import compare_plans

    return compare_plans(open_node(config), plan_ids, who(None), "download")


def _assessed(
    paths: list[Path],
    only: list[str],
    add_up: bool,
    clinical: Path | None,
    model_paths: list[Path] | None,
    config: Path | None,
) -> list[Assessment]:
    from sequela.engine.assess import assess
    from sequela.engine.comparison import MOST_PLANS
    from sequela.engine.dicom.loading import LastScan

    if add_up and only:
        raise InputError("With --sum each PATH is one course, so --only has nothing to choose.")
    models, aliases = site_setup(config, model_paths)
    plans = [_course_in(path, aliases) for path in paths] if add_up else _in_order(find_plans(paths, only), paths, only)
    if not 2 <= len(plans) <= MOST_PLANS:
        raise InputError(
            f"A comparison takes 2 to {MOST_PLANS} plans, and {len(plans)} came: {_labels(plans[: 2 * MOST_PLANS])}. "
            + ("Name the alternatives with --only." if len(plans) > 1 else "Add an alternative's dose and plan.")
        )
    factors = clinical_factors(clinical, models, [plans[0].patient.id]).get(plans[0].patient.id, {})
    last_scan = LastScan()
    assessments = [
        assess(plan.manifest, models=models, aliases=aliases, clinical=factors, last_scan=last_scan)
        if plan.manifest
        else plan.unassessed()
        for plan in plans
    ]
    if stopped := [one for one in assessments if one.status in ("held", "waiting")]:
        for one in stopped:
            tell(f"Plan '{one.plan.label}' is {one.status}: {' '.join(reason.message for reason in one.reasons)}")
        raise typer.Exit(3)
    return assessments


def _course_in(path: Path, aliases: Aliases) -> Plan:
    from sequela.engine.summing import summed

    first, *others = _for_a_patient(summed(find_plans([path]), aliases=aliases))
    if first.manifest and others:
        raise InputError(f"{path} holds more than one course: {_labels([first, *others])}. Give each its own folder.")
    return first


def _in_order(plans: list[Plan], paths: Sequence[Path], only: Sequence[str]) -> list[Plan]:
    """As --only names them; else by the PATH that holds the dose, and then by label."""

    def place(plan: Plan) -> tuple[int, int]:
        dose = Path(plan.manifest.doses[0].header.location) if plan.manifest else Path()
        named = (n for n, name in enumerate(only) if name in (plan.label, plan.key))
        holding = (n for n, path in enumerate(paths) if dose.is_relative_to(path.absolute()))
        return next(named, len(only)), next(holding, len(paths))

    return sorted(plans if only else _for_a_patient(plans), key=place)


def _for_a_patient(plans: list[Plan]) -> list[Plan]:
    """QA and rejected plans are no alternatives. If there is nothing else, they stay to say so."""
    return [plan for plan in plans if plan.state != "ignored"] or plans


def _labels(plans: Sequence[Plan]) -> str:
    return ", ".join(f"'{plan.label}'" for plan in plans)
