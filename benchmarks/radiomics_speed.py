"""Radiomics beside PyRadiomics and pictologics: `python -m benchmarks.radiomics_speed [WORK]...`.

Times are CPU time on one core, and every value that PyRadiomics gives is compared with ours. `subregions` takes about
ten minutes, nearly all of it PyRadiomics'. `threads` compares wall times, so it needs an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.ndimage import zoom

from benchmarks.peers import run_peer
from benchmarks.radiomics_jobs import PIXEL_MM
from sequela.engine.features.radiomics import bounding_box
from tests.conftest import unpacked
from tests.engine.features.radiomics import real_organs
from tests.engine.features.radiomics.reference import differences

JOBS = Path(__file__).with_name("radiomics_jobs.py")
PYRADIOMICS = [
    ["numpy", "setuptools", "wheel", "opencv-python-headless"],
    ["--no-build-isolation", "pyradiomics==3.0.1"],
]
ONE_CORE = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS", "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS")


def ours(work, path, *options):
    """The median of three runs: one is too short to average out a machine's swings, as a peer's long run does."""
    command = [sys.executable, "-P", JOBS, f"sequela_{work}", path, *options]
    runs = [json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout) for _ in range(3)]
    return sorted(runs, key=lambda run: run["wall_s"]["all"])[1]


def report(title, mine, peer, theirs):
    print(f"{title}, beside {peer}\n  peak memory: {mine['peak_gb']:.2f} GB against {theirs['peak_gb']:.2f} GB")
    for part, their_s in theirs["cpu_s"].items():
        our_s = mine["cpu_s"].get(part, mine["cpu_s"]["all"])
        print(f"  {part}: {our_s:.3g} s against {their_s:.3g} s, {their_s / our_s:.1f}×")
    if theirs["values"]:
        differing = differences({name: mine["values"][name] for name in theirs["values"]}, theirs["values"])
        print(f"  {len(differing)} of {len(theirs['values']):,} values differ", *list(differing.items())[:10])
    sys.stdout.flush()


def beside_pyradiomics(title, work, path):
    theirs = run_peer("pyradiomics", PYRADIOMICS, JOBS, f"pyradiomics_{work}", path)
    report(title, ours(work, path), "PyRadiomics", theirs)


def save_lung(path):
    ct, masks, spacing_mm = real_organs.lung(unpacked("lung"))
    regions = {f"mask {name}": mask for name, mask in masks.items() if name != "tumour"}
    np.savez(path, ct=ct, spacing=spacing_mm, **regions)
    return f"Subregions of {masks['lungs'].sum():,} voxels"


def subregions(path):
    beside_pyradiomics(save_lung(path), "subregions", path)


def pictologics(path):
    title = save_lung(path)
    theirs = run_peer("pictologics", [["pictologics==0.9.0"]], JOBS, "pictologics_subregions", path)
    report(title, ours("subregions", path), "pictologics", theirs)


def threads(path):
    title = save_lung(path)
    one, two = (ours("subregions", path, count)["wall_s"]["all"] for count in "12")
    print(f"{title}, wall time: {one:.2f} s on one thread, {two:.2f} s on two, {one / two:.2f}×")


def betti(path):
    ct, masks, spacing_mm = real_organs.lung(unpacked("lung"))
    arrays = {}
    for axis, index in enumerate(np.argwhere(masks["tumour"]).mean(axis=0).round().astype(int)):
        scale = np.delete(spacing_mm, axis) / PIXEL_MM
        hounsfield = zoom(ct.take(index, axis).astype(float), scale, order=1)
        arrays[f"plane {axis}"] = np.interp(hounsfield, (-1350, 150), (0, 255)).round().astype(np.uint8)
        arrays[f"mask {axis}"] = zoom(masks["lungs"].take(index, axis), scale, order=0)
    np.savez(path, **arrays)
    beside_pyradiomics("Betti maps, by OpenCV's labelling of each window", "betti", path)


def parotid(path):
    """The public scans' pixels are 4 to 5 mm wide, so the glands are also timed at a planning CT's 1 mm."""
    scans = [real_organs.parotids(folder) for folder in sorted(unpacked("head-neck").glob("pt_*"))]
    coarse = [(ct, mask, spacing_mm) for ct, masks, spacing_mm in scans for mask in masks.values()]
    for glands in (coarse, [at_1_mm(*gland) for gland in coarse]):
        parts = ("ct", "mask", "spacing")
        np.savez(path, **{f"{part} {n}": gland[i] for n, gland in enumerate(glands) for i, part in enumerate(parts)})
        voxels = np.mean([mask.sum() for _, mask, _ in glands])
        beside_pyradiomics(f"One parotid, the mean of {len(glands)} with {voxels:,.0f} voxels", "parotid", path)


def at_1_mm(ct, mask, spacing_mm):
    box = tuple(slice(max(span.start - 6, 0), span.stop + 6) for span in bounding_box(mask))
    fine_ct, fine_mask = (zoom(array[box].astype(float), (1, *spacing_mm[1:]), order=1) for array in (ct, mask))
    return fine_ct.round().astype(np.int16), fine_mask >= 0.5, (spacing_mm[0], 1.0, 1.0)


def main():
    works = {work.__name__: work for work in (parotid, betti, pictologics, subregions, threads)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", default=list(works), help=", ".join(works))
    arguments = parser.parse_args()
    os.environ.update(dict.fromkeys(ONE_CORE, "1"), PICTOLOGICS_DISABLE_WARMUP="1")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.work:
            works[name](Path(folder) / "input.npz")


if __name__ == "__main__":
    main()
