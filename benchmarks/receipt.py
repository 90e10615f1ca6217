"""Durable receipt of 200 real CT slices beside Orthanc, from one storescu and from four.

    python -m benchmarks.receipt [--rounds 5]

The node runs as `sequela serve --role receiver`, on SQLite. It syncs each file, its folder and the index before it
answers. Orthanc runs with its defaults, under which it syncs each file.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from pydicom import dcmread
from pydicom.uid import generate_uid

from sequela.scp.stand_in import LOOPBACK
from sequela.store.tables import InstanceRow
from tests.conftest import unpacked
from tests.end_to_end.private_network import NO_DELAY, Orthanc, is_inside, run_inside
from tests.end_to_end.serving import serving, write_settings

SLICES = 200
DCMTK_STORESCU = "/usr/bin/storescu"


def new_series(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    study, series = generate_uid(), generate_uid()
    for number, source in enumerate(islice(cycle(sorted((unpacked("lung") / "CT").iterdir())), SLICES)):
        image = dcmread(source)
        image.PatientID, image.StudyInstanceUID, image.SeriesInstanceUID = study[-12:], study, series
        image.SOPInstanceUID = generate_uid()
        image.save_as(folder / f"{number}.dcm", enforce_file_format=True)
    os.sync()
    return sorted(folder.iterdir())


def cpu_s(pids):
    fields = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def push(files, senders, ae_title, port, pids):
    """Slices a second, and the receiver's CPU milliseconds a slice."""
    command = [DCMTK_STORESCU, "--required", "--call", ae_title, LOOPBACK, str(port)]
    cpu_before, started = cpu_s(pids), time.perf_counter()
    running = [subprocess.Popen([*command, *files[n::senders]], env=NO_DELAY) for n in range(senders)]
    assert [process.wait() for process in running] == [0] * senders
    return len(files) / (time.perf_counter() - started), (cpu_s(pids) - cpu_before) * 1000 / len(files)


def main(folder, rounds):
    with serving(write_settings(folder), "receiver") as node, Orthanc().running("Orthanc", folder / "o") as orthanc:
        sides = {
            "Sequela": ("SEQUELA", node.settings.dicom.port, list(node.children())),
            "Orthanc": ("ORTHANC", orthanc.port, [orthanc.process.pid]),
        }
        for senders in 1, 4:
            runs = {name: [] for name in sides}
            for turn in range(rounds):
                files = new_series(folder / "series")
                for name in sorted(sides, reverse=bool(turn % 2)):
                    runs[name].append(push(files, senders, *sides[name]))
                    time.sleep(1)  # for what each does once a series has ended
            rates = {}
            for name, found in runs.items():
                rates[name], cpu_ms = (statistics.median(column) for column in zip(*found, strict=True))
                spread = f"{min(found)[0]:.0f} to {max(found)[0]:.0f}"
                print(f"{senders} sending, {name}: {rates[name]:.0f} slices/s ({spread}), {cpu_ms:.1f} ms CPU a slice")
            print(f"{senders} sending: {rates['Sequela'] / rates['Orthanc']:.2f} times Orthanc (target 0.7)")
        assert len(node.rows(InstanceRow)) == orthanc.ask("/statistics")["CountInstances"] == 2 * rounds * SLICES


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    if not is_inside():
        sys.exit(run_inside(sys.executable, "-m", "benchmarks.receipt", *sys.argv[1:]).returncode)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), rounds)
