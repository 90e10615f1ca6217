"""Statistics of a histogram whose bins stand for the values 0, 1, 2 and so on."""

import numpy as np

from sequela.engine.features.radiomics.kernel import Floats, kernel

_SMALL_COUNTS = np.arange(1024.0)
_N_LOG_N = _SMALL_COUNTS * np.log2(np.maximum(_SMALL_COUNTS, 1))


@kernel
def n_log_n(count: float) -> float:
    """Entropy's term for one cell. Most cells hold small whole numbers, and a table is quicker than a logarithm."""
    whole = np.uint64(np.int64(count))
    return _N_LOG_N[whole] if whole < len(_N_LOG_N) and whole == count else count * np.log2(count)


@kernel
def entropy_bits(total: float, sum_n_log_n: float) -> float:
    """−Σ p·log₂ p, where each p is a count over the total."""
    return max((n_log_n(total) - sum_n_log_n) / total, 0.0)


@kernel
def describe(counts: Floats) -> tuple[float, float, float, float, float]:
    """The mean, the second to fourth central moments, and the entropy in bits."""
    total = mean = information = 0.0
    for value in range(len(counts)):
        total += counts[value]
        mean += counts[value] * value
        information += n_log_n(counts[value])
    mean /= total
    second = third = fourth = 0.0
    for value in range(len(counts)):
        deviation = value - mean
        term = counts[value] * deviation * deviation
        second += term
        third += term * deviation
        fourth += term * deviation * deviation
    return mean, second / total, third / total, fourth / total, entropy_bits(total, information)
