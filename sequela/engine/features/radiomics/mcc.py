"""The maximal correlation coefficient (MCC) of co-occurrence matrices.

It is the second singular value of S = p(i, j) / √(p(i)·p(j)). The first is always 1, with the vectors √p(i) and √p(j),
so taking that term away leaves the MCC as the largest. Finding that one value is several times quicker than LAPACK's
finding them all, which was half the time of a small region's features.
"""

import numpy as np

from sequela.engine.features.radiomics.kernel import Array, Floats, kernel, summing_kernel

_HALVINGS = 34
_NEGLIGIBLE = 1e-40


def maximal_correlations(matrices: Array, symmetric: bool) -> Floats:
    """One for each of the matrices [direction, j − 1, i − 1]."""
    found = np.empty(len(matrices))
    if symmetric:
        _fill(matrices, found)
        return found
    # The pairs of levels that share a neighbour's level make a symmetric matrix, whose MCC is this one's squared.
    counts = matrices[:, matrices.any(axis=(0, 2))][:, :, matrices.any(axis=(0, 1))].astype(float)
    totals = counts.sum(axis=1, keepdims=True)
    _fill(counts / np.where(totals, totals, 1) @ counts.transpose(0, 2, 1), found)
    return np.sqrt(found)


@kernel
def _fill(matrices: Array, found: Floats) -> None:
    """Each matrix is added to its transpose, and only the levels that it holds are kept."""
    highest = matrices.shape[1]
    levels, roots = np.empty(highest, np.uint32), np.empty(highest)
    for direction in range(len(matrices)):
        matrix = matrices[direction]
        count, total = 0, 0.0
        for level in range(highest):
            pairs = 0.0
            for other in range(highest):
                pairs += matrix[level, other] + matrix[other, level]
            if pairs:
                levels[count], roots[count] = level, np.sqrt(pairs)
                count += 1
                total += pairs
        scaled = np.empty((count, count))
        for i in range(count):
            for j in range(i + 1):
                cell, root = matrix[levels[i], levels[j]] + matrix[levels[j], levels[i]], roots[i] * roots[j]
                scaled[i, j] = cell / root - root / total
        _tridiagonalise(scaled, roots)
        found[direction] = _spectral_radius(scaled)


@summing_kernel
def _tridiagonalise(lower: Floats, product: Floats) -> None:
    """Householder's reflections on a symmetric matrix's lower triangle. Only the two diagonals are meaningful after."""
    for last in range(len(lower) - 1, 1, -1):
        squares = 0.0
        for j in range(last):
            squares += lower[last, j] * lower[last, j]
            product[j] = 0
        if squares < _NEGLIGIBLE:
            continue
        # The last row becomes the reflection's normal.
        kept = -np.copysign(np.sqrt(squares), lower[last, last - 1])
        scale = 1 / (squares - kept * lower[last, last - 1])
        lower[last, last - 1] -= kept
        for i in range(last):
            weight, along = lower[last, i], 0.0
            for j in range(i):
                along += lower[i, j] * lower[last, j]
                product[j] += lower[i, j] * weight
            product[i] += along + lower[i, i] * weight
        overlap = 0.0
        for j in range(last):
            overlap += product[j] * lower[last, j]
        for j in range(last):
            product[j] = scale * (product[j] - overlap * scale / 2 * lower[last, j])
        for i in range(last):
            weight, turned = lower[last, i], product[i]
            for j in range(i + 1):
                lower[i, j] -= weight * product[j] + turned * lower[last, j]
        lower[last, last - 1] = kept


@kernel
def _spectral_radius(tridiagonal: Floats) -> float:
    """By bisection: a bound holds every eigenvalue when bound ± the matrix both have only positive pivots."""
    radius, step = 0.0, 1.0
    for _ in range(_HALVINGS):
        step /= 2
        bound = radius + step
        plus = minus = least = 1.0
        for i in range(len(tridiagonal)):
            coupling = tridiagonal[i, i - 1] * tridiagonal[i, i - 1] if i else 0.0
            plus = bound + tridiagonal[i, i] - coupling / plus
            minus = bound - tridiagonal[i, i] - coupling / minus
            least = min(least, plus, minus)
        radius = radius if least > 0 else bound
    return radius
