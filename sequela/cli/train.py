"""`sequela train` and `sequela recalibrate`: from features and outcomes to a validated model."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sequela.cli.node.options import Config, open_node, who
from sequela.engine.errors import InputError

if TYPE_CHECKING:
    from sequela.engine.training.cohort import Cohort
    from sequela.engine.training.outcomes import OutcomeRule
    from sequela.engine.training.results import Recalibration, Validation
    from sequela.engine.training.train import Progress

app = typer.Typer()

Out = Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the model and its validation report.")]
Outcome = Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")]
Features = Annotated[Path | None, typer.Option(metavar="TABLE", help="CSV, Excel or Parquet, a row for each plan.")]
Outcomes = Annotated[Path | None, typer.Option(metavar="TABLE", help="A row for each patient. May be the same file.")]
Id = Annotated[str | None, typer.Option("--id", metavar="COLUMN", help="The column of patient ids, if not found.")]
Grade = Annotated[
    int | None, typer.Option(min=1, max=5, metavar="N", help="The lowest grade that is an event.  [default: 2]")
]
FollowUp = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of follow-up, if not found.")]
MinFollowUp = Annotated[
    float, typer.Option(min=0, metavar="MONTHS", help="Leave out patients with no event and less follow-up.")
]


@app.command()
def train(
    recipe: Annotated[
        str, typer.Argument(help="ventilation-fcnn, radiomics-lasso, saliva-delta, betti-svm or subregion-ridge.")
    ],
    out: Out,
    outcome: Outcome,
    features: Features = None,
    outcomes: Outcomes = None,
    id_column: Id = None,
    grade: Grade = None,
    follow_up: FollowUp = None,
    min_follow_up: MinFollowUp = 6,
    ignore: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="A column that is no feature.")] = None,
    mean_dose: Annotated[str | None, typer.Option(metavar="COLUMN", help="The mean dose in your own table.")] = None,
    variant: Annotated[
        str | None, typer.Option(metavar="NAME", help="The variant to save, if not the paper's best.")
    ] = None,
    compare: Annotated[bool, typer.Option(help="Also validate the recipe's other variants.")] = True,
    setting: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Change a setting. Join a list with commas.")
    ] = None,
    full_search: Annotated[bool, typer.Option("--full-search", help="Search as widely as the paper. Slow.")] = False,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same model.")] = 0,
    jobs: Annotated[int, typer.Option(min=1, metavar="N", help="Fits to run at once.")] = min(os.cpu_count() or 1, 4),
    config: Config = None,
) -> None:
    """Train a model on your outcomes, and validate it by nested cross-validation.

    With no tables, it reads the node's own features and outcomes.
    """
    from sequela.engine.models.recipes.registry import find_recipe
    from sequela.engine.training import train as training
    from sequela.engine.training.folder import new_folder, write_training
    from sequela.engine.training.outcomes import OutcomeRule
    from sequela.reports.validation import write_report

    chosen = find_recipe(recipe)
    settings = chosen.configured(dict(pair.partition("=")[::2] for pair in setting or ()), full_search=full_search)
    options = training.Options(variant=variant, compare=compare, seed=seed, jobs=jobs, mean_dose=mean_dose)
    rule = OutcomeRule(outcome, grade, follow_up, min_follow_up)
    with new_folder(out) as folder:
        binary = chosen.kind == "probability"
        if features or outcomes or id_column or ignore:
            cohort = _from_tables(features, outcomes, id_column, rule, binary, ignore or ())
        else:
            cohort = _from_node(config, rule, binary, [chosen.feature_set])
        with _progress_bar() as progress:
            result = training.train(chosen, cohort, settings, options, progress)
        write_training(folder, result)
        write_report(folder, result.validation)
    _summarise(result.validation, out)


@app.command()
def recalibrate(
    model: Annotated[str, typer.Argument(help="A published model's id, such as lung-quantec-2010, or a model file.")],
    out: Out,
    outcome: Outcome,
    features: Features = None,
    outcomes: Outcomes = None,
    id_column: Id = None,
    grade: Grade = None,
    follow_up: FollowUp = None,
    min_follow_up: MinFollowUp = 6,
    risk: Annotated[str | None, typer.Option(metavar="COLUMN", help="Its probabilities, if not in risk:MODEL.")] = None,
    slope: Annotated[bool, typer.Option("--slope", help="Fit the slope as well as the intercept.")] = False,
    config: Config = None,
) -> None:
    """Validate a published model on your outcomes, and fit its risks to your event rate.

    With no tables, it reads the risks in the node's reports, and the node's outcomes.
    """
    from sequela.engine.training import recalibration
    from sequela.engine.training.folder import new_folder, write_recalibration
    from sequela.engine.training.outcomes import OutcomeRule
    from sequela.engine.training.site_definition import find_definition
    from sequela.reports.validation import write_report

    original, rule = find_definition(model), OutcomeRule(outcome, grade, follow_up, min_follow_up)
    with new_folder(out) as folder:
        if features or outcomes or id_column:
            cohort = _from_tables(features, outcomes, id_column, rule, binary=True)
        else:
            cohort = _from_node(config, rule, binary=True, sets=())
        result, cohort = recalibration.recalibrate(cohort, original.id, column=risk, slope=slope)
        write_recalibration(folder, original, result, cohort)
        write_report(folder, result)
    _summarise(result, out)


def _from_node(config: Path | None, rule: OutcomeRule, binary: bool, sets: Sequence[str]) -> Cohort:
    from sequela.workflow.cohort import training_cohort

    try:
        node = open_node(config)
    except InputError as error:
        raise InputError(f"{error}. Or give two tables, with --features and --outcomes.") from error
    return training_cohort(node, rule, binary=binary, sets=sets, who=who(None))


def _from_tables(
    features: Path | None,
    outcomes: Path | None,
    id_column: str | None,
    rule: OutcomeRule,
    binary: bool,
    ignored: Sequence[str] = (),
) -> Cohort:
    from sequela.engine.training.files import read_cohort

    if features is None or outcomes is None:
        raise InputError(
            "Give the two tables, with --features and --outcomes; they may be the same file. "
            "To read the node's own store, give neither, and no option that names their columns."
        )
    return read_cohort(features, outcomes, rule, binary=binary, id_column=id_column, ignored=ignored)


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    with Progress(*Progress.get_default_columns(), TimeElapsedColumn(), console=Console(stderr=True)) as bar:
        task = bar.add_task("Preparing", total=None)
        yield lambda title, done, total: bar.update(task, description=title, completed=done, total=total)


def _summarise(result: Validation | Recalibration, out: Path) -> None:
    from sequela.engine.training.folder import COHORT_FILE, REPORT_FILE

    for reason, count in result.left_out.items():
        print(f"Left out: {count} × {reason} (see {out / COHORT_FILE})", file=sys.stderr)
    for caution in result.cautions:
        print(f"Caution: {caution}", file=sys.stderr)
    print(f"Model:   {result.model}", f"Outcome: {result.endpoint}", *result.summary, sep="\n")
    print(f"Report:  {out / REPORT_FILE}")
