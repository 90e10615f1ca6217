"""The feature sets and registration on the public lung case, and the memory of `sequela features` as a cohort grows.

python -m benchmarks.features [sets] [registration] [command] [cohort] [--patients 20 200]
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import map_coordinates

from benchmarks.watching import watched
from sequela.engine.features.sets import FEATURE_SETS
from sequela.engine.features.ventilation.registration import register
from sequela.engine.features.ventilation.summary import summarise_ventilation
from sequela.engine.features.voxels import box_around, cropped
from sequela.engine.geometry import Volume
from sequela.engine.phantoms import BlockChest, Patient
from tests.conftest import unpacked
from tests.engine.features.sets.cases import case_in, centres

LUNG_SETS = ("ventilation", "dose-thresholds", "betti", "subregions")


def run(folder, sets, out):
    command = [sys.executable, "-m", "sequela", "features", folder, "--out", out, *(f"--set={name}" for name in sets)]
    return "{:.1f} s wall, {:.1f} s CPU, {:.2f} GB".format(*watched(command))


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def time_sets():
    case, random = case_in(unpacked("lung")), np.random.default_rng(0)
    summarise_ventilation(case)
    print(f"the report's ventilation: {timed(summarise_ventilation, case)[1]:.2f} s CPU")
    for name in LUNG_SETS:
        one = FEATURE_SETS[name]
        few = random.choice(one.columns, 5, replace=False).tolist()
        one.extract(case, few)
        whole_s, few_s = timed(one.extract, case)[1], timed(one.extract, case, few)[1]
        print(f"{name}: {whole_s:.2f} s CPU for all {len(one.columns):,}, {few_s:.2f} s for five at random")


def check_registration():
    """The real lung is the inhaled phase. Each coordinate moves by a sine of itself, and lung keeps its mass."""
    case = case_in(unpacked("lung"))
    inhaled = cropped(case.ct_hu, box_around(case.lungs.structure, case.ct_hu.grid, 30))
    grid, moved, true = inhaled.grid, [], 1
    for u, a, length, step in zip(centres(grid), (2, 3, 10), (300, 250, 400), grid.spacing_mm[::-1], strict=True):
        angle = 2 * np.pi * (u - u.mean()) / length
        moved.append((u - u.min() + a * np.sin(angle)) / step)
        true = true * (1 + 2 * np.pi * a / length * np.cos(angle))
    hu = map_coordinates(inhaled.values, moved[::-1], order=1, mode="nearest")
    exhaled = Volume(grid, np.where(hu < -250, (hu + 1000) * true - 1000, hu).astype(np.float32))
    inside = map_coordinates(case.lungs.structure.mask(grid), moved[::-1], order=0)
    registered, seconds = timed(register, exhaled, inhaled)
    found, true = registered.jacobian.values[inside], true[inside]
    print(
        f"Jacobian from {true.min():.2f} to {true.max():.2f}: mean absolute error {np.abs(found - true).mean():.3f}, "
        f"correlation {np.corrcoef(found, true)[0, 1]:.2f}, {seconds:.0f} s CPU"
    )


def time_command(work):
    BlockChest().write(work / "small")
    run(work / "small", LUNG_SETS, work / "warm.csv")  # fills Numba's cache
    print(f"lung, four sets: {run(unpacked('lung'), LUNG_SETS, work / 'lung.csv')}")


def grow_cohort(work, sizes):
    for written, size in zip([0, *sizes], sizes, strict=False):
        for number in range(written, size):
            BlockChest(patient=Patient(f"P{number}", "Phantom^Blocks")).write(work / "cohort" / str(number))
        print(f"{size} phantoms, subregions: {run(work / 'cohort', ['subregions'], work / f'{size}.parquet')}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="default: all")
    parser.add_argument("--patients", type=int, nargs="+", default=[20, 200], help="sizes of the phantom cohorts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        parts = {
            "sets": time_sets,
            "registration": check_registration,
            "command": lambda: time_command(Path(work)),
            "cohort": lambda: grow_cohort(Path(work), sorted(options.patients)),
        }
        for part in options.parts or parts:
            parts[part]()


if __name__ == "__main__":
    main()
