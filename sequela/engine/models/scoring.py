"""A fitted pipeline as plain numbers. Scoring needs NumPy alone, so a model outlives the library that fitted it."""

from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PlainSerializer, PlainValidator, model_validator
from scipy.special import expit, logit

from sequela.engine.record import Record

Floats = NDArray[np.float64]


def _frozen_array(value: object) -> Floats:
    try:
        array = np.array(value, dtype=float, order="C")
    except TypeError as error:
        raise ValueError("expected an array of numbers") from error
    if not np.isfinite(array).all():
        raise ValueError("expected finite numbers")
    array.flags.writeable = False
    return array


Array = Annotated[Floats, PlainValidator(_frozen_array), PlainSerializer(np.ndarray.tolist)]


class Linear(Record):
    form: Literal["linear"] = "linear"
    weights: Array
    intercept: float

    def __call__(self, x: Floats) -> Floats:
        return x @ self.weights + self.intercept


class AveragedLogistic(Record):
    """The logit of the members' mean probability. `weights` is features × members."""

    form: Literal["averaged-logistic"] = "averaged-logistic"
    weights: Array
    intercepts: Array

    def __call__(self, x: Floats) -> Floats:
        return logit(expit(x @ self.weights + self.intercepts).mean(axis=1).clip(1e-9, 1 - 1e-9))


Kernel = Literal["linear", "rbf", "sigmoid"]


class KernelSum(Record):
    """A support vector machine, or the mean of several, which has the same form."""

    form: Literal["kernel-sum"] = "kernel-sum"
    kernel: Kernel
    gamma: float
    support: Array
    weights: Array
    intercept: float

    def __call__(self, x: Floats) -> Floats:
        support = self.support.reshape(-1, x.shape[1])  # JSON keeps no shape for an empty array
        similarity = x @ support.T
        if self.kernel == "sigmoid":
            similarity = np.tanh(self.gamma * similarity)
        elif self.kernel == "rbf":
            similarity = np.exp(-self.gamma * ((x**2).sum(axis=1)[:, None] - 2 * similarity + (support**2).sum(axis=1)))
        return similarity @ self.weights + self.intercept


class ClusterNetworks(Record):
    """The network of the nearest centre answers. Its tanh output is tanh(score / 2). Arrays lead with the cluster."""

    form: Literal["cluster-networks"] = "cluster-networks"
    centres: Array
    hidden_weights: Array
    hidden_biases: Array
    output_weights: Array
    output_biases: Array

    def __call__(self, x: Floats) -> Floats:
        cluster = nearest_centre(x, self.centres)
        hidden = np.tanh(np.einsum("pf,pfh->ph", x, self.hidden_weights[cluster]) + self.hidden_biases[cluster])
        return (hidden * self.output_weights[cluster]).sum(axis=1) + self.output_biases[cluster]


def nearest_centre(x: Floats, centres: Floats) -> NDArray[np.intp]:
    return ((x[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)


class Tree(Record):
    """Nodes in arrays. A leaf's children are -1."""

    left: tuple[int, ...]
    right: tuple[int, ...]
    feature: tuple[int, ...]
    threshold: Array
    value: Array

    @model_validator(mode="after")
    def _leads_downwards(self) -> Self:
        for node, children in enumerate(zip(self.left, self.right, strict=True)):
            if children != (-1, -1) and not node < min(children) <= max(children) < len(self.left):
                raise ValueError("a node's children must follow it")
        return self

    def leaf_value(self, row: Floats) -> float:
        node = 0
        while self.left[node] >= 0:
            node = self.left[node] if row[self.feature[node]] <= self.threshold[node] else self.right[node]
        return self.value[node]


class Forest(Record):
    form: Literal["forest"] = "forest"
    trees: tuple[Tree, ...]

    def __call__(self, x: Floats) -> Floats:
        rows = x.astype(np.float32).astype(float)  # scikit-learn splits on single precision
        return np.array([np.mean([tree.leaf_value(row) for tree in self.trees]) for row in rows])


Head = Linear | AveragedLogistic | KernelSum | ClusterNetworks | Forest


class Scorer(Record):
    """Fill gaps, scale, project, then score. Every array but `projection` has one entry for each input."""

    median: Array
    low: Array
    high: Array
    centre: Array
    scale: Array
    projection: Array | None
    head: Head = Field(discriminator="form")
    # Risk scores are standardised on the training patients, so that one calibration suits every refit.
    score_centre: float = 0
    score_scale: float = Field(default=1, gt=0)

    def __call__(self, values: Floats) -> Floats:
        x = (np.where(np.isnan(values), self.median, values) - self.centre) / self.scale
        return (self.head(x if self.projection is None else x @ self.projection) - self.score_centre) / self.score_scale

    def far_outside(self, values: Floats) -> NDArray[np.bool_]:
        """Values further from the training range than that range is wide."""
        width = self.high - self.low
        return (values < self.low - width) | (values > self.high + width)


class Calibration(Record):
    """From a score to the event rate. `covariance` is that of the intercept and the slope."""

    form: Literal["logistic"] = "logistic"
    intercept: float
    slope: float
    covariance: tuple[tuple[float, float], tuple[float, float]]

    def value(self, score: Floats) -> Floats:
        return expit(self.intercept + self.slope * score)

    def interval(self, score: Floats) -> tuple[Floats, Floats]:
        """95% limits on the event rate among patients with this score."""
        (of_intercept, shared), (_, of_slope) = self.covariance
        margin = 1.96 * np.sqrt(of_intercept + 2 * shared * score + of_slope * score**2)
        centre = self.intercept + self.slope * score
        return expit(centre - margin), expit(centre + margin)


class Spread(Record):
    """A quantity is its score. `margin` holds 95% of the errors on held-out patients; no value is under `floor`."""

    form: Literal["spread"] = "spread"
    margin: float
    floor: float | None

    def value(self, score: Floats) -> Floats:
        return score if self.floor is None else np.maximum(score, self.floor)

    def interval(self, score: Floats) -> tuple[Floats, Floats]:
        return self.value(self.value(score) - self.margin), self.value(score) + self.margin
