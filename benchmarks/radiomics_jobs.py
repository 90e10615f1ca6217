"""Each library's side of `radiomics_speed`, run alone in a process: `radiomics_jobs.py JOB INPUT.npz [THREADS]`.

Libraries are imported inside their jobs, since each has an environment of its own. A job warms up, and then times
only its work on arrays in memory.
"""

import itertools
import json
import logging
import re
import sys
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import numpy as np

SIGMAS_MM = (1.0, 3.0, 6.0)
BIN_COUNTS = (20, 50, 100, 150, 200)
TEXTURE = ("glcm", "gldm", "glrlm", "glszm", "ngtdm")
WINDOW, STRIDE, PIXEL_MM = 11, 4, 0.98
BETTI_RUNS = 10  # One takes a tenth of a second, which is too short to time well.

cpu_s, wall_s = Counter(), Counter()


@contextmanager
def timed(part):
    cpu, wall = time.process_time(), time.perf_counter()
    yield
    cpu_s[part] += time.process_time() - cpu
    wall_s[part] += time.perf_counter() - wall


def masks_of(data):
    return {name.removeprefix("mask "): data[name] for name in data if name.startswith("mask ")}


def scans_of(data):
    return [[data[f"{part} {n}"] for part in ("ct", "mask", "spacing")] for n in range(len(data) // 3)]


def planes_of(data):
    return [[data[f"{part} {n}"] for n in range(3)] for part in ("plane", "mask")]


def as_image(array, spacing_mm):
    import SimpleITK as sitk

    image = sitk.GetImageFromArray(array.astype(np.uint8) if array.dtype == bool else array)
    image.SetSpacing([float(step) for step in spacing_mm[::-1]])
    return image


def pyradiomics_extractor(families, image_types=("Original",), **setting):
    from radiomics.featureextractor import RadiomicsFeatureExtractor

    logging.getLogger("radiomics").setLevel(logging.CRITICAL)
    parameters = {"imageType": {name: {} for name in image_types}, "featureClass": families}
    return RadiomicsFeatureExtractor(parameters, additionalInfo=False, **setting)


def sequela_subregions(data, threads=1):
    """The code of the `subregions` feature set. It always measures shape, even beside a peer that does not."""
    from sequela.engine.features.radiomics import warm_up
    from sequela.engine.features.sets.subregions import Subregions

    ct, masks, spacing_mm = data["ct"], masks_of(data), tuple(data["spacing"].tolist())
    warm_up()
    with timed("all"):
        found = Subregions().ct_features(ct, masks, spacing_mm, int(threads))
    values = {}
    for column, value in found.values.items():
        _, region, image, family, name = column.split(":")
        image, (family, *bins) = re.sub(r"log-(\d)mm", r"log-sigma-\1-0-mm-3D", image), family.split("-")
        values["_bins".join([f"{region} {image}_{family}_{name}", *bins])] = value
    return values


def pyradiomics_subregions(data):
    """Its extractor would filter again for every region and binning. This filters once."""
    from radiomics import getFeatureClasses, imageoperations

    ct = as_image(data["ct"], data["spacing"])
    masks = {name: as_image(mask, data["spacing"]) for name, mask in masks_of(data).items()}
    glcm = getFeatureClasses()["glcm"].getFeatureNames()
    wanted = [name for name, deprecated in glcm.items() if not deprecated and name not in ("MCC", "SumAverage")]
    first_order = pyradiomics_extractor({"firstorder": None})
    texture = pyradiomics_extractor(dict.fromkeys(TEXTURE) | {"glcm": wanted})
    values = {}
    with timed("all"), timed("without shape"):
        boxes = {region: imageoperations.checkMask(ct, mask)[0] for region, mask in masks.items()}
        for image, name, _ in itertools.chain(
            [(ct, "original", {})],
            imageoperations.getLoGImage(ct, None, sigma=SIGMAS_MM),
            imageoperations.getWaveletImage(ct, None),
        ):
            for region, mask in masks.items():
                cropped = imageoperations.cropToTumorMask(image, mask, boxes[region])
                found = first_order.computeFeatures(*cropped, name, binCount=BIN_COUNTS[0])
                for count in BIN_COUNTS:
                    binned = texture.computeFeatures(*cropped, name, binCount=count)
                    found |= {f"{feature}_bins{count}": value for feature, value in binned.items()}
                values |= {f"{region} {feature}": value for feature, value in found.items()}
    with timed("all"):
        for region, mask in masks.items():
            found = pyradiomics_extractor({"shape": None}).computeShape(ct, mask, boxes[region])
            values |= {f"{region} {feature}": value for feature, value in found.items()}
    return values


def pictologics_subregions(data):
    """Filters once, on the lungs' box with the margin that its filters need, and leaves out shape."""
    from pictologics.features.intensity import calculate_intensity_features
    from pictologics.features.texture import calculate_all_texture_features
    from pictologics.filters import laplacian_of_gaussian, wavelet_transform
    from pictologics.preprocessing import apply_mask, discretise_image

    def box_around(mask, margins=(0, 0, 0)):
        filled = [np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
        return tuple(slice(max(at[0] - far, 0), at[-1] + 1 + far) for at, far in zip(filled, margins, strict=True))

    def work(ct, masks, bands, counts):
        outer = box_around(masks["lungs"], np.ceil(4 * max(SIGMAS_MM) / data["spacing"]).astype(int))
        ct = ct[outer].astype(float)
        boxes = {region: box_around(mask[outer]) for region, mask in masks.items()}
        masks = {region: mask[outer][boxes[region]].astype(np.uint8) for region, mask in masks.items()}
        for image in itertools.chain(
            [ct],
            (laplacian_of_gaussian(ct, sigma, tuple(data["spacing"])) for sigma in SIGMAS_MM),
            (wavelet_transform(ct, "coif1", decomposition=band) for band in bands),
        ):
            for region, mask in masks.items():
                cropped = np.ascontiguousarray(image[boxes[region]])
                calculate_intensity_features(apply_mask(cropped, mask))
                for count in counts:
                    levels = discretise_image(cropped, "FBN", mask, n_bins=count)
                    calculate_all_texture_features(levels, mask, count, families={*TEXTURE, "ngldm"} - {"gldm"})

    ct, masks = data["ct"], masks_of(data)
    work(ct, masks, ["LHL"], [BIN_COUNTS[0], BIN_COUNTS[-1]])  # It picks kernels by size, so warm up at full size.
    with timed("all"):
        work(ct, masks, map("".join, itertools.product("LH", repeat=3)), BIN_COUNTS)
    return {}


def sequela_betti(data):
    from sequela.engine.features.betti import betti_features

    planes, masks = planes_of(data)
    betti_features([plane[:20] for plane in planes], [np.ones_like(mask[:20]) for mask in masks])
    for _ in range(BETTI_RUNS):
        with timed("all"):
            found = betti_features(planes, masks, pixel_mm=PIXEL_MM, window=WINDOW, stride=STRIDE)
    cpu_s["all"] /= BETTI_RUNS
    return {"_".join(name.split(":")[2:]): value for name, value in found.values.items()}


def pyradiomics_betti(data):
    import cv2

    cv2.setNumThreads(1)
    planes, masks = planes_of(data)
    extractor = pyradiomics_extractor(dict.fromkeys(("firstorder", *TEXTURE)))
    maps = np.zeros((2, 256, 3, *(np.max([plane.shape for plane in planes], axis=0) // STRIDE + 1)), np.int16)
    inside = np.zeros(maps.shape[2:], bool)
    values, half, spacing_mm = {}, WINDOW // 2, (PIXEL_MM, PIXEL_MM * STRIDE, PIXEL_MM * STRIDE)
    with timed("all"):
        for number, (plane, mask) in enumerate(zip(planes, masks, strict=True)):
            top, left = np.argwhere(mask).min(axis=0)
            for row, column in np.argwhere(mask[top::STRIDE, left::STRIDE]):
                y, x = top + row * STRIDE, left + column * STRIDE
                window = plane[max(y - half, 0) : y + half + 1, max(x - half, 0) : x + half + 1]
                binaries = np.pad(window >= np.arange(256)[:, None, None], [(0, 0), (1, 1), (1, 1)]).view(np.uint8)
                pieces = [cv2.connectedComponents(binary, connectivity=8)[0] - 1 for binary in binaries]
                holes = [cv2.connectedComponents(binary, connectivity=4)[0] - 2 for binary in 1 - binaries]
                maps[:, :, number, row, column], inside[number, row, column] = (pieces, holes), True
        with timed("PyRadiomics alone"):
            region = as_image(inside, spacing_mm)
            for order, threshold in np.ndindex(2, 256):
                image, name = as_image(maps[order, threshold], spacing_mm), f"b{order}-{threshold:03}"
                values |= extractor.computeFeatures(image, region, name, binWidth=1, force2D=True)
    return values


def time_glands(scans, measure):
    values = {}
    measure(*scans[0], True)
    for number, scan in enumerate(scans):
        with timed("without shape"):
            measure(*scan, False)
        with timed("all"):
            found = measure(*scan, True)
        values |= {f"{number} {name}": value for name, value in found.items()}
    for part in cpu_s:
        cpu_s[part] /= len(scans)
    return values


def sequela_parotid(data):
    from sequela.engine.features import radiomics as core

    def measure(ct, mask, spacing_mm, with_shape):
        filters, wanted = [core.Original(), *core.wavelet_bands()], core.STANDARD if with_shape else core.INTENSITY
        return core.extract(ct, {"gland": mask}, tuple(spacing_mm), filters=filters, wanted=wanted)["gland"].values

    return time_glands(scans_of(data), measure)


def pyradiomics_parotid(data):
    families = dict.fromkeys(("firstorder", *TEXTURE))
    extractors = [
        pyradiomics_extractor(shape | families, ("Original", "Wavelet"), preCrop=True)
        for shape in ({}, {"shape": None})
    ]
    scans = [(as_image(ct, spacing), as_image(mask, spacing)) for ct, mask, spacing in scans_of(data)]
    return time_glands(scans, lambda ct, mask, with_shape: extractors[with_shape].execute(ct, mask))


if __name__ == "__main__":
    job, path, *options = sys.argv[1:]
    found = {name: float(np.real(value)) for name, value in globals()[job](np.load(path), *options).items()}
    # getrusage would report the parent's peak, which a new process inherits.
    peak_kb = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    print(json.dumps({"cpu_s": cpu_s, "wall_s": wall_s, "peak_gb": peak_kb * 1024 / 1e9, "values": found}))
