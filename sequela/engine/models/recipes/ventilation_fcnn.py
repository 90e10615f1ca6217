"""Pneumonitis from dose weighted by ventilation: principal components, fuzzy clusters and a network for each."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
from pydantic import Field
from scipy.special import logit
from skfuzzy.cluster import cmeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from sequela.engine.features.columns import LUNG_MEAN_DOSE, Column
from sequela.engine.models.recipes.recipe import Recipe, Settings, Variant
from sequela.engine.models.recipes.steps import Classifier, FillGaps
from sequela.engine.models.scoring import ClusterNetworks, Floats, nearest_centre


class NetworkSettings(Settings):
    components: int = Field(default=5, ge=1)
    clusters: int = Field(default=4, ge=1, le=20)
    fuzziness: float = Field(default=2, gt=1)
    hidden_neurons: int = Field(default=8, ge=1, le=256)
    weight_decay: float = Field(default=2, ge=0)
    iterations: int = Field(default=100, ge=1)


class LeadingComponents(PCA):
    """PCA to at most `n_components`, since a table can have fewer features than that."""

    def fit_transform(self, x: Floats, y: Floats | None = None) -> Floats:
        self.n_components: int = min(self.n_components, *x.shape)
        return super().fit_transform(x)


class FuzzyClusterNetworks(Classifier):
    def __init__(self, settings: NetworkSettings, seed: int, clusters: int) -> None:
        self.settings, self.seed, self.clusters = settings, seed, clusters

    def fit(self, x: Floats, y: Floats) -> Self:
        # Given a seed in place of a start, cmeans would reseed NumPy's global generator.
        start = np.random.default_rng(self.seed).dirichlet(np.ones(self.clusters), len(x)).T
        centres = cmeans(x.T, self.clusters, self.settings.fuzziness, error=1e-4, maxiter=300, init=start)[0]
        cluster = nearest_centre(x, centres)
        networks = [self._network(x[cluster == own], y[cluster == own], y.mean()) for own in range(self.clusters)]
        hidden_weights, hidden_biases, output_weights, output_biases = map(np.array, zip(*networks, strict=True))
        self.columns_ = np.arange(x.shape[1])
        self.head_ = ClusterNetworks(
            centres=centres,
            hidden_weights=hidden_weights,
            hidden_biases=hidden_biases,
            output_weights=output_weights,
            output_biases=output_biases,
        )
        return self

    def _network(self, x: Floats, y: Floats, event_rate: float) -> tuple[Floats, Floats, Floats, float]:
        """A logistic output is a tanh output on another scale: tanh(z / 2) = 2·logistic(z) − 1."""
        neurons = self.settings.hidden_neurons
        if len(np.unique(y)) < 2:
            rate = (y.sum() + event_rate) / (len(y) + 1)
            return np.zeros((x.shape[1], neurons)), np.zeros(neurons), np.zeros(neurons), logit(rate)
        network = MLPClassifier(
            (neurons,),
            activation="tanh",
            solver="lbfgs",
            alpha=self.settings.weight_decay,
            max_iter=self.settings.iterations,
            random_state=self.seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the cap is a setting
            network.fit(x, y)
        return network.coefs_[0], network.intercepts_[0], network.coefs_[1][:, 0], network.intercepts_[1][0]


def _pipeline(settings: NetworkSettings, seed: int, *, reduced: bool, clustered: bool) -> Pipeline:
    reduction = [LeadingComponents(settings.components, svd_solver="full")] if reduced else []
    networks = FuzzyClusterNetworks(settings, seed, settings.clusters if clustered else 1)
    return make_pipeline(FillGaps(), StandardScaler(copy=False), *reduction, networks)


def _variants(suffix: str, features: str, takes: Callable[[Column], bool]) -> tuple[Variant, ...]:
    return tuple(
        Variant(name + suffix, title + features, partial(_pipeline, reduced=reduced, clustered=clustered), takes)
        for name, title, reduced, clustered in (
            ("fcnn", "Clustered networks", True, True),
            ("nn-5", "One network after PCA", True, False),
            ("nn-61", "One network", False, False),
        )
    )


RECIPE = Recipe(
    name="ventilation-fcnn",
    kind="probability",
    feature_set="ventilation",
    mean_dose=LUNG_MEAN_DOSE,
    citation="Method of “Predicting radiation pneumonitis with fuzzy clustering neural network using 4DCT "
    "ventilation image based dosimetric parameters”, doi 10.21037/qims-20-1095",
    settings=NetworkSettings,
    variants=(
        *_variants("", ": dose and ventilation", lambda column: column.family == "dfh"),
        *_variants("-dvh", ": dose and volume", lambda column: column.family == "dvh"),
    ),
    plain_variants=_variants("", "", lambda column: True),
)
