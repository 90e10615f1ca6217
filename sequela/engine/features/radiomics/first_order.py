"""Statistics of a region's intensities, wherever they lie.

Kurtosis is the plain fourth moment, 3 for a normal distribution. A flat region has a skewness and a kurtosis of 0.
Percentiles interpolate linearly. Only entropy and uniformity depend on the binning.
"""

import math

import numpy as np

from sequela.engine.features.radiomics.distributions import describe
from sequela.engine.features.radiomics.kernel import Array, Floats, summing_kernel
from sequela.engine.features.radiomics.region import Region

NAMES = (
    "10Percentile",
    "90Percentile",
    "Energy",
    "Entropy",
    "InterquartileRange",
    "Kurtosis",
    "Maximum",
    "MeanAbsoluteDeviation",
    "Mean",
    "Median",
    "Minimum",
    "Range",
    "RobustMeanAbsoluteDeviation",
    "RootMeanSquared",
    "Skewness",
    "TotalEnergy",
    "Uniformity",
    "Variance",
)
ON_REQUEST = ("StandardDeviation",)


def features(values: Array, region: Region, lower_edges: Floats) -> dict[str, float]:
    ordered = np.sort(values).astype(float, copy=False)
    count, lowest, highest = len(ordered), ordered.item(0), ordered.item(-1)
    p10, p25, median, p75, p90 = (_quantile(ordered, share) for share in (0.1, 0.25, 0.5, 0.75, 0.9))
    mean, deviation, variance, third, fourth = _moments(ordered)
    robust = ordered[ordered.searchsorted(p10, "left") : ordered.searchsorted(p90, "right")]
    mean_square = variance + (mean + region.settings.intensity_shift) ** 2
    below = np.concatenate([ordered.searchsorted(lower_edges), [count]])
    shares = (below[1:] - below[:-1]) / count
    return {
        "10Percentile": p10,
        "90Percentile": p90,
        "Energy": mean_square * count,
        "Entropy": describe(shares)[4],
        "InterquartileRange": p75 - p25,
        "Kurtosis": fourth / variance / variance if variance else 0.0,
        "Maximum": highest,
        "MeanAbsoluteDeviation": deviation,
        "Mean": mean,
        "Median": median,
        "Minimum": lowest,
        "Range": highest - lowest,
        "RobustMeanAbsoluteDeviation": _moments(robust)[1] if len(robust) else math.nan,
        "RootMeanSquared": math.sqrt(mean_square),
        "Skewness": third / variance / math.sqrt(variance) if variance else 0.0,
        "StandardDeviation": math.sqrt(variance),
        "TotalEnergy": mean_square * count * math.prod(region.spacing_mm),
        "Uniformity": float(shares @ shares),
        "Variance": variance,
    }


def _quantile(ordered: Floats, share: float) -> float:
    rank = share * (len(ordered) - 1)
    below, above = ordered.item(math.floor(rank)), ordered.item(math.ceil(rank))
    return below + (above - below) * (rank % 1)


@summing_kernel
def _moments(ordered: Floats) -> tuple[float, float, float, float, float]:
    """The mean, the mean absolute deviation, and the second to fourth central moments."""
    count = len(ordered)
    total = 0.0
    for n in range(count):
        total += ordered[n]
    mean = min(max(total / count, ordered[0]), ordered[-1])  # Exact for a flat region, whatever the rounding.
    first = second = third = fourth = 0.0
    for n in range(count):
        deviation = ordered[n] - mean
        square = deviation * deviation
        first += abs(deviation)
        second += square
        third += square * deviation
        fourth += square * square
    return mean, first / count, second / count, third / count, fourth / count
