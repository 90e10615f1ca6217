"""An axial slice as layers that a browser stacks, each placed in patient millimetres."""

import base64
import io
from dataclasses import dataclass
from typing import Any, Literal

import matplotlib
import numpy as np
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from PIL import Image

from sequela.engine.assessment import Raster, SlicePicture
from sequela.engine.features.ventilation.record import DISPLAY_RANGE

Window = Literal["wide", "lung", "tissue"]

_WINDOWS_HU: dict[Window, tuple[int, int]] = {"wide": (-1050, 650), "lung": (-1350, 150), "tissue": (-160, 240)}
_WASH_WIDTH = 640


@dataclass(frozen=True)
class Wash:
    """Bands of colour, the same on every slice. Each starts at its level, and below the first there is none."""

    levels: NDArray[np.float64]
    colours: NDArray[np.float64]
    unit: str

    @property
    def legend(self) -> dict[str, Any]:
        bands = [(f"{level:g}", to_hex(colour)) for level, colour in zip(self.levels, self.colours, strict=True)]
        return {"bands": bands, "unit": self.unit}


def dose_wash(greatest_gy: float) -> Wash:
    levels = np.array(MaxNLocator(nbins=8, steps=(1, 2, 5, 10)).tick_values(0, greatest_gy or 1))[:-1]
    levels[0] = levels[1] / 2
    shares, opacities = np.linspace(0.12, 0.85, len(levels)), np.linspace(0.3, 0.6, len(levels))
    return Wash(levels, matplotlib.colormaps["turbo"](shares, alpha=opacities), "Gy")


def ventilation_wash() -> Wash:
    levels = np.linspace(*DISPLAY_RANGE, 5, endpoint=False).round(3)
    return Wash(levels, matplotlib.colormaps["viridis"](np.linspace(0, 1, len(levels)), alpha=0.85), "no unit")


def layers(picture: SlicePicture, window: Window, overlay: tuple[Raster, Wash] | None) -> dict[str, Any]:
    images = [_ct(picture.ct_hu, window)] if picture.ct_hu else []
    return {
        "z_mm": picture.z_mm,
        "box": _box(picture.ct_hu or picture.dose_gy),
        "images": images + ([_washed(*overlay)] if overlay else []),
        "legend": overlay and overlay[1].legend,
        "outlines": {name: "".join(map(_path, polygons)) for name, polygons in picture.outlines_mm.items()},
    }


def _ct(ct_hu: Raster, window: Window) -> dict[str, Any]:
    grey = np.interp(ct_hu.values, _WINDOWS_HU[window], (0, 255)).round().astype(np.uint8)
    return _placed(Image.fromarray(grey), ct_hu)


def _washed(raster: Raster, wash: Wash) -> dict[str, Any]:
    """The values are enlarged before they are banded, so that the bands' edges are smooth."""
    rows, columns = raster.values.shape
    size = _WASH_WIDTH, max(round(_WASH_WIDTH * rows / columns), 1)
    fine = np.asarray(Image.fromarray(raster.values.astype(np.float32)).resize(size, Image.Resampling.BILINEAR))
    image = Image.fromarray(np.where(np.isnan(fine), 0, np.digitize(fine, wash.levels)).astype(np.uint8))
    image.putpalette((255 * np.vstack([np.zeros(4), wash.colours])).round().astype(np.uint8).tobytes(), "RGBA")
    return _placed(image, raster)


def _placed(image: Image.Image, raster: Raster) -> dict[str, Any]:
    png = io.BytesIO()
    image.save(png, "png", compress_level=1)
    return {"href": f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}", **_box(raster)}


def _box(raster: Raster) -> dict[str, float]:
    left, right, front, back = raster.extent_mm
    return {"x": left, "y": front, "width": right - left, "height": back - front}


def _path(polygon_mm: NDArray[np.float64]) -> str:
    return f"M{' '.join(f'{x:.1f},{y:.1f}' for x, y in polygon_mm)}Z"
