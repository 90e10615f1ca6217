"""`sequela train` at each paper's size, from a CSV file: `python -m benchmarks.training_speed [RECIPE]... [OPTION]...`.

Options go to the command, such as `--no-compare` or `--jobs=1`. Time it on an idle machine.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.watching import watched
from tests.engine.training.cohorts import planted, scheme_names, write_tables

# Patients, their event rate, and the features in each group of `scheme_names`.
PAPERS = {
    "ventilation-fcnn": (244, 49 / 244, 61),
    "radiomics-lasso": (275, 30 / 275, 486),
    "saliva-delta": (35, None, 1702),
    "betti-svm": (272, 28 / 272, (47_616, 93, 744)),
    "subregion-ridge": (126, 64 / 126, (4610, 213, 5 * 4610, 5 * 213)),
}


def main(arguments):
    options = [argument for argument in arguments if argument not in PAPERS]
    print("Recipe | Patients | Columns | Variants | Wall s | CPU s | Peak GB | Model")
    for name in [argument for argument in arguments if argument in PAPERS] or PAPERS:
        patients, event_rate, groups = PAPERS[name]
        names = scheme_names(name, groups)
        sample = planted(np.random.default_rng(0), patients, len(names), event_rate, factors=max(5, len(names) // 50))
        with tempfile.TemporaryDirectory() as scratch:
            tables, out = write_tables(Path(scratch), sample, names), Path(scratch) / "model"
            wall, cpu, peak = watched(
                [sys.executable, "-m", "sequela", "train", name, *tables, f"--out={out}", *options]
            )
            result = json.loads((out / "validation.json").read_text())
        variants = 1 + sum(variant["reason"] is None for variant in result["variants"])
        figures = f"{wall:.0f} | {cpu:.0f} | {peak:.1f}"
        print(name, patients, len(names), variants, figures, result["model"], sep=" | ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
