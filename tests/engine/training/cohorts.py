"""Simulated cohorts with a known truth, and the honesty checks that the tests and the benchmark share."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats
from scipy.special import expit, logit

from sequela.engine.features import columns as scheme
from sequela.engine.features.columns import Column
from sequela.engine.models.population import Course
from sequela.engine.models.recipes.registry import RECIPES
from sequela.engine.tables import write_table
from sequela.engine.training.cohort import Cohort
from sequela.engine.training.feature_table import PlanRow
from sequela.engine.training.train import Options, train

TRUE_AUC = 0.85
# Two unit normals this far apart have the true AUC.
SEPARATION = np.sqrt(2) * stats.norm.ppf(TRUE_AUC)
# A normal predictor with this correlation has the true AUC for an outcome above its median.
CORRELATION = np.sqrt(2) * np.sin((TRUE_AUC - 0.5) * np.pi / 2)
LOADING = 0.9
QUANTEC = "lung-quantec-2010"
QUICK = {"outer_folds": 3, "outer_repeats": 1}


@dataclass(frozen=True)
class Sample:
    x: np.ndarray
    y: np.ndarray
    truth: np.ndarray  # each patient's true risk, or expected amount


def noise(rng, patients, features, event_rate=None):
    """Without an event rate, the outcome is an amount."""
    y = rng.normal(10, 1, patients) if event_rate is None else _events(rng, patients, event_rate)
    return Sample(rng.normal(5, 1, (patients, features)), y, np.full(patients, event_rate or 10))


def planted(rng, patients, features, event_rate=None, factors=10):
    """Features are noisy views of a few hidden factors, as radiomics are. The first factor alone sets the outcome."""
    hidden = rng.normal(size=(patients, factors))
    if event_rate is None:
        truth = 10 + CORRELATION * hidden[:, 0]
        y = truth + np.sqrt(1 - CORRELATION**2) * rng.normal(size=patients)
    else:
        y = _events(rng, patients, event_rate)
        hidden[:, 0] += SEPARATION * (y - 0.5)
        truth = expit(logit(event_rate) + SEPARATION * hidden[:, 0])
    x = rng.normal(5, np.sqrt(1 - LOADING**2), (patients, features))
    x += LOADING * hidden[:, np.arange(features) % factors]
    return Sample(x, y, truth)


def _events(rng, patients, event_rate):
    return rng.permutation(np.arange(patients) < round(event_rate * patients)).astype(float)


def cohort_of(sample, names=None):
    names = names or [f"f{index}" for index in range(sample.x.shape[1])]
    rows = tuple(PlanRow(f"P{index:04}") for index in range(len(sample.y)))
    return Cohort(rows, tuple(names), sample.x, sample.y, set(sample.y) <= {0, 1}, "outcome", (), ())


def write_tables(folder, sample, names):
    """The arguments that give `sequela train` this sample as two files. Everyone had 60 Gy in 30 fractions."""
    ids = [f"{index:05}" for index in range(len(sample.y))]
    course = {"course_dose_gy": [60] * len(ids), "fractions": [30] * len(ids)}
    write_table(folder / "features.csv", {"patient_id": ids, **course}, names, sample.x)
    write_table(folder / "outcomes.csv", {"patient_id": ids, "result": sample.y.tolist()})
    return [f"--features={folder / 'features.csv'}", f"--outcomes={folder / 'outcomes.csv'}", "--outcome=result"]


def trained(name, sample, seed=0, **settings):
    recipe = RECIPES[name]
    return train(recipe, cohort_of(sample), recipe.configured(settings), Options(compare=False, seed=seed))


def results(model, sample):
    """A model's values and intervals for many patients of a plain table."""
    scores = model.scorer(sample.x[:, [int(name[1:]) for name in model.inputs]])
    return scores, model.output.value(scores), model.output.interval(scores)


def leaked(sample, kept=8):
    """The papers' mistake: choose features on all patients, and only then validate."""
    strength = abs(stats.pearsonr(sample.x, sample.y[:, None], axis=0).statistic)
    return replace(sample, x=sample.x[:, np.argsort(-strength)[:kept]])


def noise_for(name, seed):
    rng = np.random.default_rng([seed, 1])
    return noise(rng, 35, 300) if name == "saliva-delta" else noise(rng, 80, 300, 0.3)


def planted_for(name, seed, patients=200):
    rng = np.random.default_rng([seed, patients])
    shape = {"features": 61, "factors": 5} if name == "ventilation-fcnn" else {"features": 100}
    return planted(rng, patients, event_rate=None if name == "saliva-delta" else 0.25, **shape)


def headline(performance):
    return performance.auc if performance.kind == "probability" else performance.r2


def at_chance(name, values):
    return np.mean(values) < 0.05 if name == "saliva-delta" else abs(np.mean(values) - 0.5) <= 0.05


def scheme_names(name, per_group):
    """Column names as the recipe's feature set writes them, with `per_group` features in each region and image."""
    lung_images = ["original", "wavelet-LLL"]
    groups = {
        "ventilation-fcnn": [("lungs", "dose", family) for family in ("dvh", "dfh")],
        "radiomics-lasso": [(f"LV{dose}", "original", "glcm") for dose in (0, 5, 10, 20)],
        "saliva-delta": [("left", f"{scan}-original", "glcm") for scan in ("planning", "repeat", "change")],
        "betti-svm": [("lungs", image, "glcm") for image in ("b0-100", *lung_images)],
        "subregion-ridge": [
            (region, image, "glcm") for region in ("lungs", "0-10Gy") for image in ("original", "dose")
        ],
    }[name]
    counts = np.broadcast_to(per_group, len(groups))
    names = [
        str(Column(RECIPES[name].feature_set, *group, f"Feature{index}"))
        for group, count in zip(groups, counts, strict=True)
        for index in range(count)
    ]
    if name == "saliva-delta":
        return [*names, scheme.PAROTID_MEAN_DOSE, scheme.SALIVA_BASELINE, scheme.SALIVA_FRACTION_10]
    return [*names, *scheme.LUNG_DVH, scheme.KL6]


def scheme_cohort(name):
    """A small cohort with a planted effect, as if from `sequela features`."""
    names = [*scheme_names(name, 6), scheme.SALIVA_CHANGE]
    sample = planted(np.random.default_rng(0), 60, len(names), None if name == "saliva-delta" else 0.4, factors=3)
    cohort, course = cohort_of(sample, names), Course(60, 30, "thorax", phantom=False)
    rows = (replace(row, course=course, settings={RECIPES[name].feature_set: "v1"}) for row in cohort.rows)
    return replace(cohort, rows=tuple(rows))


def site_cohort(patients, intercept=0.8, slope=1):
    """QUANTEC's predictions at a site whose true logit is intercept + slope × QUANTEC's."""
    rng = np.random.default_rng(0)
    published = -3.87 + 0.126 * rng.uniform(5, 28, patients)
    truth = expit(intercept + slope * published)
    sample = Sample(expit(published)[:, None], 1.0 * (rng.random(patients) < truth), truth)
    return cohort_of(sample, [scheme.risk_column(QUANTEC)])
