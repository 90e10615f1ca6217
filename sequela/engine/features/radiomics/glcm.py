"""Grey-level co-occurrence features.

p(i, j) is the share of neighbouring pairs with levels i and j. Nearly every feature is a statistic of i, of j, of
i + j or of |i − j|, so one pass over a matrix collects those four histograms. A flat region has a correlation and an
MCC of 1, and informational correlations of 0, as in PyRadiomics.
"""

from typing import NamedTuple

import numpy as np

from sequela.engine.features.radiomics.distributions import describe, entropy_bits, n_log_n
from sequela.engine.features.radiomics.kernel import Array, Floats, kernel
from sequela.engine.features.radiomics.mcc import maximal_correlations


class _Features(NamedTuple):
    Autocorrelation: float
    ClusterProminence: float
    ClusterShade: float
    ClusterTendency: float
    Contrast: float
    Correlation: float
    DifferenceAverage: float
    DifferenceEntropy: float
    DifferenceVariance: float
    Id: float
    Idm: float
    Idmn: float
    Idn: float
    Imc1: float
    Imc2: float
    InverseVariance: float
    JointAverage: float
    JointEnergy: float
    JointEntropy: float
    MaximumProbability: float
    SumAverage: float
    SumEntropy: float
    SumSquares: float


NAMES = (*_Features._fields, "MCC")
_COUNT = len(_Features._fields)
# Below these, a variance or a mutual information is rounding error, which a ratio or a square root would blow up.
_NO_VARIANCE = 1e-20
_NO_INFORMATION = 1e-13


def direction_features(matrices: Array, symmetric: bool, with_mcc: bool) -> Floats:
    """A row in the order of `NAMES` for each of the matrices [direction, j − 1, i − 1] that is not empty."""
    rows = np.full((len(matrices), len(NAMES)), np.nan)
    _fill_rows(matrices, symmetric, np.empty((4, 2 * matrices.shape[1] + 1)), rows)
    filled = ~np.isnan(rows[:, 0])
    if with_mcc:
        rows[:, -1] = maximal_correlations(matrices, symmetric)
    return rows[filled]


@kernel
def _fill_rows(matrices: Array, symmetric: bool, histograms: Floats, rows: Floats) -> None:
    highest = matrices.shape[1]
    of_i, of_j = histograms[0, : highest + 1], histograms[1, : highest + 1]
    of_sum, of_difference = histograms[2], histograms[3, :highest]
    for direction in range(len(matrices)):
        histograms[:] = 0
        total, squares, largest, information = _collect(matrices[direction], symmetric, histograms)
        if not total:
            continue
        mean_i, variance_i, _, _, entropy_i = describe(of_i)
        mean_j, variance_j, _, _, entropy_j = describe(of_j)
        mean_sum, variance_sum, third_sum, fourth_sum, entropy_sum = describe(of_sum)
        mean_difference, variance_difference, _, _, entropy_difference = describe(of_difference)
        covariance = (variance_sum - variance_i - variance_j) / 2
        flat = min(variance_i, variance_j) < _NO_VARIANCE
        entropy = entropy_bits(total, information)
        mutual = entropy_i + entropy_j - entropy
        independent = flat or mutual < _NO_INFORMATION
        correlation = 1.0 if flat else covariance / np.sqrt(variance_i * variance_j)
        imc1 = 0.0 if independent else -mutual / max(entropy_i, entropy_j)
        imc2 = 0.0 if independent else np.sqrt(-np.expm1(-2 * mutual))

        inverse = inverse_moment = inverse_normalised = inverse_moment_normalised = inverse_variance = 0.0
        for k in range(highest):
            share, scaled = of_difference[k] / total, k / highest
            inverse += share / (1 + k)
            inverse_moment += share / (1 + k * k)
            inverse_normalised += share / (1 + scaled)
            inverse_moment_normalised += share / (1 + scaled * scaled)
            inverse_variance += share / (k * k) if k else 0.0

        features = _Features(
            Autocorrelation=covariance + mean_i * mean_j,
            ClusterProminence=fourth_sum,
            ClusterShade=third_sum,
            ClusterTendency=variance_sum,
            Contrast=variance_difference + mean_difference * mean_difference,
            Correlation=correlation,
            DifferenceAverage=mean_difference,
            DifferenceEntropy=entropy_difference,
            DifferenceVariance=variance_difference,
            Id=inverse,
            Idm=inverse_moment,
            Idmn=inverse_moment_normalised,
            Idn=inverse_normalised,
            Imc1=imc1,
            Imc2=imc2,
            InverseVariance=inverse_variance,
            JointAverage=mean_i,
            JointEnergy=squares / (total * total),
            JointEntropy=entropy,
            MaximumProbability=largest / total,
            SumAverage=mean_sum,
            SumEntropy=entropy_sum,
            SumSquares=variance_i,
        )
        for n in range(_COUNT):
            rows[direction, n] = features[n]


@kernel
def _collect(matrix: Array, symmetric: bool, histograms: Floats) -> tuple[float, float, float, float]:
    """Add to the four histograms. Returns the cells' sum, sum of squares, maximum and sum of n·log n."""
    total = squares = largest = information = 0.0
    for j in range(len(matrix)):
        for i in range(j + 1):
            # A cell and its mirror image share their sum and their difference.
            cell, mirror = float(matrix[j, i]), float(matrix[i, j])
            if symmetric:
                cell = mirror = cell + mirror
            if i == j:
                mirror = 0.0
            both = cell + mirror
            if both:
                histograms[0, i + 1] += cell
                histograms[1, j + 1] += cell
                histograms[0, j + 1] += mirror
                histograms[1, i + 1] += mirror
                histograms[2, i + j + 2] += both
                histograms[3, j - i] += both
                total += both
                squares += cell * cell + mirror * mirror
                largest = max(largest, cell, mirror)
                information += n_log_n(cell) + n_log_n(mirror)
    return total, squares, largest, information
