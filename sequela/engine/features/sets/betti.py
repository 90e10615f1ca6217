"""Betti maps of three planes through the tumour, with plain and wavelet features to compare, for `betti-svm`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from scipy.ndimage import binary_erosion, distance_transform_edt

from sequela.engine.case import Case
from sequela.engine.features.betti import MAX_WINDOW, THRESHOLDS, betti_features
from sequela.engine.features.columns import WHOLE_LUNG
from sequela.engine.features.radiomics import INTENSITY, BinWidth, Region
from sequela.engine.features.radiomics.kernel import Array, Mask
from sequela.engine.features.sets.images import Regions, Wavelet, original_and_wavelets, standard
from sequela.engine.features.sets.lungs import lacks_lung_ct, lung_ct
from sequela.engine.features.sets.protocol import FeatureSet, Found, Layout, Request
from sequela.engine.features.voxels import axes_of, box_around, cells, cropped, even_steps, interpolated
from sequela.engine.geometry import Floats, Grid, Volume
from sequela.engine.structures import Structure

_WINDOW_HU = (-1350, 150)
_MAPS = tuple(f"b{order}-{threshold:03}" for order in (0, 1) for threshold in range(THRESHOLDS))
_WAVELET_REACH = 4  # voxels


@dataclass(frozen=True)
class Betti(FeatureSet):
    name: ClassVar[str] = "betti"
    version: ClassVar[int] = 1
    voxel_mm: Annotated[float, Field(ge=0.5, le=10)] = 0.98
    window: Annotated[int, Field(ge=3, le=MAX_WINDOW)] = 11
    stride: Annotated[int, Field(ge=1)] = 4
    bin_width_hu: Annotated[float, Field(ge=2, le=500)] = 25.0
    wavelet: Wavelet = "coif1"

    def __post_init__(self) -> None:
        if self.window % 2 == 0:
            raise ValueError("the window must be odd")

    def layout(self) -> Layout:
        return {(WHOLE_LUNG, image): INTENSITY for image in (*_MAPS, *original_and_wavelets(self.wavelet))}

    def lacks(self, case: Case) -> str | None:
        return lacks_lung_ct(case) or (
            None if case.gtvs else "No GTV is drawn, and the planes pass through its centre."
        )

    def measure(self, request: Request) -> Iterator[Found]:
        lungs, ct_hu = lung_ct(request.case)
        margin_mm = self.voxel_mm * max(self.window // 2 + 1, _WAVELET_REACH)
        ct_hu = cropped(ct_hu, box_around(lungs, ct_hu.grid, margin_mm))
        z_mm, y_mm, x_mm = (even_steps(axis, self.voxel_mm) for axis in axes_of(ct_hu.grid))
        grid = replace(ct_hu.grid, x_mm=x_mm, y_mm=y_mm, z_mm=z_mm)
        mask = shape_based_mask(lungs, ct_hu.grid.z_mm, grid)
        filters = original_and_wavelets(self.wavelet)
        images = {image for _, image in request.wanted}
        if images - filters.keys():
            centre_mm = max(request.case.gtvs, key=lambda gtv: gtv.volume_cc).centroid_mm
            yield from self._maps(ct_hu, grid, mask, centre_mm)
        if images & filters.keys():
            region = Region(mask, grid.spacing_mm)
            regions = Regions(interpolated(ct_hu, grid).values, grid.spacing_mm, region.box, {WHOLE_LUNG: region})
            yield from regions.measured(filters, request.wanted, standard(BinWidth(self.bin_width_hu)), request.threads)

    def _maps(self, ct_hu: Volume, grid: Grid, mask: Mask, centre_mm: Floats) -> Iterator[Found]:
        k, j, i = (int(np.abs(axis - at).argmin()) for axis, at in zip(axes_of(grid), centre_mm[::-1], strict=True))
        grids = (
            replace(grid, z_mm=grid.z_mm[[k]]),
            replace(grid, y_mm=grid.y_mm[[j]]),
            replace(grid, x_mm=grid.x_mm[[i]]),
        )
        planes = [eight_bits(interpolated(ct_hu, plane).values.squeeze()) for plane in grids]
        masks = [mask[k], mask[:, j], mask[:, :, i]]
        found = betti_features(planes, masks, pixel_mm=self.voxel_mm, window=self.window, stride=self.stride)
        maps: dict[str, dict[str, dict[str, float]]] = {}
        for column, value in found.values.items():
            _, _, image, family, name = column.split(":")
            maps.setdefault(image, {}).setdefault(family, {})[name] = value
        reason = "The three planes through the GTV's centre hold too little lung."
        yield from (Found((WHOLE_LUNG, image), values, reason) for image, values in maps.items())


def eight_bits(hu: Array) -> Array:
    low, high = _WINDOW_HU
    return np.rint((np.clip(hu, low, high) - low) * (255 / (high - low))).astype(np.uint8)


def shape_based_mask(structure: Structure, slices_mm: Floats, grid: Grid) -> Mask:
    """Between two slices, the outline moves as its signed distance is interpolated. Its ends keep their half slice."""
    drawn = structure.mask(replace(grid, z_mm=slices_mm))
    below, shares = cells(slices_mm, grid.z_mm)
    mask = drawn[below + (shares >= 0.5)]
    upper = None
    for number in range(len(drawn) - 1):
        if not (drawn[number].any() and drawn[number + 1].any()):
            upper = None
            continue
        lower, upper = _signed_distance(drawn[number]) if upper is None else upper, _signed_distance(drawn[number + 1])
        for plane in np.flatnonzero(below == number):
            mask[plane] = lower + shares[plane] * (upper - lower) > 0
    return mask


def _signed_distance(inside: Mask) -> Array:
    """In pixels, positive inside. The outline lies half a pixel beyond the outermost pixels' centres."""
    distance = distance_transform_edt(~inside | binary_erosion(inside))
    return 0.5 + np.where(inside, distance, -distance)
