"""Train one variant of a recipe, and validate it beside the other variants and a model of mean dose alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.pipeline import Pipeline

from sequela import __version__
from sequela.engine.errors import InputError
from sequela.engine.features import columns as scheme
from sequela.engine.models.recipes.baselines import mean_dose_pipeline
from sequela.engine.models.recipes.recipe import Recipe, Settings, Variant
from sequela.engine.models.scoring import Calibration
from sequela.engine.models.trained import TrainedModel
from sequela.engine.training.cohort import Cohort
from sequela.engine.training.evaluation import Evaluation, chosen_features, evaluate
from sequela.engine.training.nested import fits_needed, run_nested
from sequela.engine.training.results import Comparison, Validation
from sequela.engine.training.variants import Offer

Progress = Callable[[str, int, int], None]  # what is being fitted, fits done, fits in all
_MEAN_DOSE = ("mean-dose", "Mean dose alone")


@dataclass(frozen=True)
class Options:
    """`mean_dose` names the baseline's column in a table of one's own. `jobs` changes no result."""

    variant: str | None = None
    compare: bool = True
    seed: int = 0
    jobs: int = 1
    mean_dose: str | None = None


@dataclass(frozen=True)
class Training:
    """`cohort` says who was used and who was left out. Only it holds patient ids."""

    model: TrainedModel
    validation: Validation
    cohort: Cohort


class _Runner:
    """Runs every model of one training on the same folds, and counts the fits."""

    def __init__(self, settings: Settings, options: Options, progress: Progress, total: int) -> None:
        self.settings, self.options, self.progress, self.total, self.done = settings, options, progress, total, 0

    def __call__(self, title: str, pipeline: Callable[[int], Pipeline], cohort: Cohort, jobs: int) -> Evaluation:
        def on_fit() -> None:
            self.done += 1
            self.progress(title, self.done, self.total)

        self.progress(title, self.done, self.total)
        settings, seed = self.settings, self.options.seed
        run = run_nested(
            pipeline, cohort.x, cohort.y, settings, binary=cohort.binary, seed=seed, jobs=jobs, on_fit=on_fit
        )
        return evaluate(run)

    def variant(self, variant: Variant, cohort: Cohort) -> Evaluation:
        return self(variant.title, partial(variant.pipeline, self.settings), cohort, self.options.jobs)


def train(
    recipe: Recipe,
    cohort: Cohort,
    settings: Settings | None = None,
    options: Options | None = None,
    progress: Progress = lambda title, done, total: None,
) -> Training:
    settings, options = settings or recipe.settings(), options or Options()
    cohort.require_enough()
    offer = Offer.of(recipe, cohort)
    variant, cohort = offer.choose(cohort, options.variant)
    own = offer.narrowed(cohort, variant)
    feature_settings = cohort.feature_settings({c.feature_set for c in map(scheme.parse, own.names) if c})
    if offer.plain or not cohort.binary:
        _refuse_copy_of_outcome(own)
    if options.mean_dose and options.mean_dose not in cohort.names:
        raise InputError(f"The feature table has no numeric column {options.mean_dose!r} to use as the mean dose.")
    others = [other for other in offer.variants if options.compare and other is not variant]
    runner = _Runner(settings, options, progress, (2 + len(others)) * fits_needed(settings, cohort.binary))

    result = runner.variant(variant, own)
    mean_dose = _against_mean_dose(runner, cohort, options.mean_dose or recipe.mean_dose, result)
    variants = tuple(_against_variant(runner, offer, cohort, other, result) for other in others)
    progress("Done", runner.total, runner.total)

    columns = result.run.final.columns
    inputs = tuple(own.names[index] for index in columns)
    used_sets = {column.feature_set for column in map(scheme.parse, inputs) if column}
    model = TrainedModel(
        recipe=recipe.name,
        variant=variant.name,
        endpoint=cohort.endpoint,
        citation=recipe.citation,
        sequela_version=__version__,
        seed=options.seed,
        settings=settings.model_dump(mode="json"),
        feature_set=None if offer.plain else recipe.feature_set,
        feature_settings={name: text for name, text in feature_settings.items() if name in used_sets},
        inputs=inputs,
        fillable=tuple(own.names[index] for index in columns if np.isnan(own.x[:, index]).any()),
        population=cohort.population,
        performance=result.performance,
        gain_over_mean_dose=mean_dose.gain,
        cautions=(*_verdicts(result, mean_dose), *cohort.all_cautions),
        scorer=result.run.final.scorer,
        output=result.output,
    )
    return Training(model, _validation(model, variant, own, result, mean_dose, variants), cohort)


def _refuse_copy_of_outcome(cohort: Cohort) -> None:
    """A table can hold the grade beside the yes or no, or one amount under two names. No validation exposes that."""
    x, y = cohort.x, cohort.y
    if cohort.binary:
        (low, high), (other_low, other_high) = ((np.fmin.reduce(p), np.fmax.reduce(p)) for p in (x[y == 1], x[y == 0]))
        perfect = ((low > other_high) | (high < other_low)) & (np.isnan(x).mean(axis=0) < 0.5)
    else:
        perfect = (x == y[:, None]).mean(axis=0) > 0.9
    if perfect.any():
        raise InputError(
            f"The feature {cohort.names[perfect.argmax()]!r} gives the outcome without error, so it is "
            "almost surely the outcome in another form. Leave it out with --ignore."
        )


def _against_mean_dose(runner: _Runner, cohort: Cohort, column: str, result: Evaluation) -> Comparison:
    name, title = _MEAN_DOSE
    doses = cohort.x[:, [cohort.names.index(column)]] if column in cohort.names else None
    if doses is None:
        return Comparison(name=name, title=title, reason="The table has no mean dose; name one with --mean-dose.")
    try:
        other = runner(title, lambda seed: mean_dose_pipeline(cohort.binary), replace(cohort, x=doses), jobs=1)
    except InputError:
        return Comparison(name=name, title=title, reason="The mean dose is constant, or missing for many patients.")
    return _compared(name, title, other, result)


def _against_variant(runner: _Runner, offer: Offer, cohort: Cohort, variant: Variant, result: Evaluation) -> Comparison:
    try:
        other = runner.variant(variant, offer.narrowed(offer.eligible(cohort, variant), variant))
    except InputError as problem:
        return Comparison(name=variant.name, title=variant.title, reason=str(problem))
    return _compared(variant.name, variant.title, other, result)


def _compared(name: str, title: str, other: Evaluation, result: Evaluation) -> Comparison:
    gain = result.gain_over(other) if len(other.run.y) == len(result.run.y) else None
    return Comparison(name=name, title=title, performance=other.performance, curves=other.curves, gain=gain)


def _verdicts(result: Evaluation, mean_dose: Comparison) -> list[str]:
    verdicts = []
    if not result.performance.beats_chance:
        guess = "chance" if result.performance.kind == "probability" else "guessing the cohort's mean"
        verdicts.append(f"Validation does not show that this model is better than {guess}.")
    elif mean_dose.gain and mean_dose.gain.interval[0] <= 0:
        verdicts.append("Validation does not show that this model is better than mean dose alone.")
    if isinstance(result.output, Calibration) and result.output.slope == 0:
        verdicts.append("Its score did not rise with risk, so it gives every patient the cohort's event rate.")
    return verdicts


def _validation(
    model: TrainedModel,
    variant: Variant,
    own: Cohort,
    result: Evaluation,
    mean_dose: Comparison,
    variants: tuple[Comparison, ...],
) -> Validation:
    run = result.run
    return Validation(
        **model.model_dump(include={"recipe", "variant", "endpoint", "citation", "seed", "settings", "cautions"}),
        model=model.id,
        variant_title=variant.title,
        population=model.population.summary,
        left_out=own.left_out_counts,
        performance=result.performance,
        curves=result.curves,
        features_offered=len(own.names),
        features_used=len(model.inputs),
        features=chosen_features(run, own.x, own.names),
        share_far_outside=sum(fold.far_outside for fold in run.folds) / (run.repeats * len(run.y)),
        mean_dose=mean_dose,
        variants=variants,
    )
