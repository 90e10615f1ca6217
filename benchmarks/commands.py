"""Each command and Python entry point that needs no node, at three sizes: `python -m benchmarks.commands [NAME]...`.

Each run is a new process, with the compiled code cached. Memory is that of the process and its workers together.
"""

import argparse
import shlex
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

from benchmarks.sized_plans import Size, write_plan
from benchmarks.watching import watched
from sequela.engine.features.columns import risk_column
from tests.engine.training.cohorts import QUANTEC, planted, scheme_names, site_cohort, write_tables

SIZES = {
    "small": (Size(slices=60, pixels=128, structures=5, dose_mm=5), 100),
    "usual": (Size(slices=160, pixels=512, structures=20, dose_mm=2.5), 200),
    "large": (Size(slices=1300, pixels=512, structures=200, dose_mm=1), 2000),
}
LUNG_SETS = "--set ventilation --set dose-thresholds --set betti --set subregions"
TABLES = "--features {0}/features.csv --outcomes {0}/outcomes.csv --outcome result"
COMMANDS = {
    "help": "--help",
    "assess": "assess primary --json",
    "report": "assess primary --out {out}",
    "sum": "assess primary boost --sum --out {out}",
    "compare": "compare primary boost --out {out}",
    "dvh": "dvh {rtstruct} {rtdose} --json",
    "ventilation": "ventilation primary --out {out}.nii",
    "features": f"features primary {LUNG_SETS} --out {{out}}.parquet",
    "radiomics": "radiomics ct.nii lungs.nii --json",
    "train": f"train radiomics-lasso {TABLES.format('cohort')} --no-compare --out {{out}}",
    "recalibrate": f"recalibrate {QUANTEC} {TABLES.format('risks')} --out {{out}}",
}
PYTHON = {
    "radiomics.extract": "from sequela import radiomics; radiomics.extract('ct.nii', 'lungs.nii')",
    "feature_set": """
from pathlib import Path
from sequela.engine.dicom import folders, grouping, loading
from sequela.engine.features.sets import feature_set
(plan,) = grouping.group(folders.scan([Path('primary')]).headers)
feature_set('betti').extract(loading.load_case(plan.manifest))
""",
}


def write_inputs(folder, size, patients):
    write_plan(folder, size)
    names, risks = scheme_names("radiomics-lasso", 486), site_cohort(patients)
    for name, sample, columns in (
        ("cohort", planted(np.random.default_rng(0), patients, len(names), 0.3, factors=40), names),
        ("risks", risks, [risk_column(QUANTEC)]),
    ):
        (folder / name).mkdir()
        write_tables(folder / name, sample, columns)


def measure(name, folder):
    with chdir(folder), tempfile.TemporaryDirectory() as scratch:
        if name in PYTHON:
            return watched([sys.executable, "-c", PYTHON[name]])
        files = {kind.lower(): next(Path("primary").glob(f"{kind}*")) for kind in ("RTSTRUCT", "RTDOSE")}
        return watched(
            [sys.executable, "-m", "sequela", *shlex.split(COMMANDS[name].format(out=f"{scratch}/o", **files))]
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*COMMANDS, *PYTHON], help=", ".join([*COMMANDS, *PYTHON]))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the inputs here, for this run and the next")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = [(options.keep or Path(scratch)).absolute() / size for size in SIZES]
        for folder, inputs in zip(folders, SIZES.values(), strict=True):
            if not folder.exists():
                write_inputs(folder, *inputs)
        print("Wall s, CPU s and peak GB", *SIZES, sep=" | ")
        for name in options.names:
            measure(name, folders[0])  # fills the caches
            cells = ["{:.2f}, {:.2f}, {:.2f}".format(*measure(name, folder)) for folder in folders]
            print(name, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
