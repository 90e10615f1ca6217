"""The five texture families of one region under one binning."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np

from sequela.engine.features.radiomics import glcm, gldm, glrlm, glszm, ngtdm
from sequela.engine.features.radiomics.binning import GreyLevels
from sequela.engine.features.radiomics.kernel import Array, Floats, Integers
from sequela.engine.features.radiomics.neighbours import Neighbours, scan_neighbours
from sequela.engine.features.radiomics.pairs import Pairs, scan_pairs
from sequela.engine.features.radiomics.region import Region, directions

_NORMS = {"manhattan": 1, "euclidean": 2, "infinity": np.inf}


class Texture:
    """Gives the features, and the matrices behind them. Each scan of the region is made when first needed."""

    def __init__(self, values: Array, region: Region, lower_edges: Floats) -> None:
        self._levels = GreyLevels.of(values, region, lower_edges)
        self._region = region
        self._settings = region.settings
        self._kept_pairs: dict[tuple[int, ...], Pairs] = {}

    def features(self, wanted: Mapping[str, Sequence[str]]) -> dict[str, dict[str, float]]:
        """Each wanted family's features. A family that needs neighbours is empty if the region has none."""
        found = {}
        if "glcm" in wanted:
            found["glcm"] = self._glcm_features("MCC" in wanted["glcm"])
        if "glrlm" in wanted:
            found["glrlm"] = glrlm.features(self.merged_runs()[None] if self._settings.weighting else self._runs())
        if "glszm" in wanted:
            found["glszm"] = glszm.features(self.zones)
        if "gldm" in wanted:
            found["gldm"] = gldm.features(self.neighbours.dependences)
        if "ngtdm" in wanted:
            found["ngtdm"] = ngtdm.features(self.neighbours.voxels, self.neighbours.differences)
        return found

    def merged_cooccurrences(self) -> Floats:
        """The sum over directions, [j − 1, i − 1], with each pair counted once. Add its transpose for symmetry."""
        merged = np.zeros((self._levels.highest,) * 2)
        for pairs in self._pairs(self._settings.distances):
            weights = np.exp(-(self._lengths_mm(pairs.offsets) ** 2)) if self._is_weighted else None
            for direction, matrix in enumerate(pairs.cooccurrences):
                merged += matrix if weights is None else weights[direction] * matrix
        return merged

    def merged_runs(self) -> Floats:
        """The sum over directions, [level − 1, length − 1], up to the longest run."""
        if self._is_weighted:
            return np.tensordot(self._lengths_mm(directions(self._settings.plane_axis)), self._runs(), axes=1)
        return self._runs().sum(axis=0)

    @cached_property
    def zones(self) -> glszm.Zones:
        return glszm.scan_zones(self._levels)

    @cached_property
    def neighbours(self) -> Neighbours:
        return scan_neighbours(self._levels)

    def _runs(self) -> Floats:
        return glrlm.stacked_runs([glrlm.usable_runs(pairs, self._region) for pairs in self._pairs((1,))])

    def _pairs(self, distances: tuple[int, ...]) -> Iterable[Pairs]:
        """A scan that fits in one group is kept for the other family. A larger one is dropped group by group."""
        if distances in self._kept_pairs:
            yield self._kept_pairs[distances]
            return
        offsets = directions(self._settings.plane_axis, distances)
        for pairs in scan_pairs(self._levels, offsets):
            if len(pairs.offsets) == len(offsets):
                self._kept_pairs[distances] = pairs
            yield pairs

    def _glcm_features(self, with_mcc: bool) -> dict[str, float]:
        groups: Iterable[Array]
        if self._settings.weighting:
            merged = self.merged_cooccurrences()
            groups = [merged[None] / (merged.sum() or 1)]
        else:
            groups = (pairs.cooccurrences for pairs in self._pairs(self._settings.distances))
        symmetric = self._settings.symmetric_glcm
        rows = np.concatenate([glcm.direction_features(group, symmetric, with_mcc) for group in groups])
        if not len(rows):
            return {}
        found = dict(zip(glcm.NAMES, (rows.sum(axis=0) / len(rows)).tolist(), strict=True))
        if with_mcc and np.count_nonzero(self.neighbours.voxels) == 1:
            found["MCC"] = 1.0
        return found

    @property
    def _is_weighted(self) -> bool:
        return self._settings.weighting in _NORMS

    def _lengths_mm(self, offsets: Integers) -> Floats:
        return np.linalg.norm(offsets * self._region.spacing_mm, _NORMS[str(self._settings.weighting)], axis=1)
