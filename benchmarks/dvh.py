"""Contours to mask beside plastimatch, and DVHs beside dicompyler-core, on both lungs of the public lung case.

    python -m benchmarks.dvh

CPU seconds, the best of several runs, each starting from the files.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LUNGS = ("Lung-Left", "Lung-Right")
RUNS = 5


def best_of(work, clock=time.process_time, runs=RUNS):
    times = []
    for _ in range(runs):
        start = clock()
        result = work()
        times.append(clock() - start)
    return min(times), result


def children_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def dicompyler(folder):
    import pydicom.dicomio

    pydicom.dicomio.read_file = pydicom.dcmread  # it was written for pydicom 2
    from dicompylercore import dvhcalc

    def work():
        contours, dose = (pydicom.dcmread(folder / name) for name in ("RTSTRUCT.dcm", "RTDOSE.dcm"))
        numbers = {roi.ROIName: roi.ROINumber for roi in contours.StructureSetROISequence}
        return [float(dvhcalc.get_dvh(contours, dose, numbers[name]).mean) for name in LUNGS]

    print(json.dumps(best_of(work, runs=2)))


def compare_dvhs(folder):
    from benchmarks.peers import run_peer
    from sequela.engine.dicom.pair import DosePair
    from sequela.engine.features.metrics import parse_metrics

    def work():
        pair = DosePair(folder / "RTSTRUCT.dcm", folder / "RTDOSE.dcm")
        return [pair.measure(name, parse_metrics("Dmean,V20Gy")).measured["Dmean"].value for name in LUNGS]

    theirs = run_peer("dicompyler", [["dicompyler-core==0.5.6", "pydicom==3.0.2"]], __file__, folder)
    show("DVHs", "dicompyler-core", theirs, best_of(work), "mean Gy")


def compare_masks(folder):
    import pydicom
    import SimpleITK as sitk

    from sequela.engine.dicom.ct import read_ct
    from sequela.engine.dicom.files import read_dataset
    from sequela.engine.dicom.structure_set import StructureSet

    slices = sorted((folder / "CT").iterdir(), key=lambda path: pydicom.dcmread(path).ImagePositionPatient[2])
    grid = read_ct(slices).grid
    with tempfile.TemporaryDirectory() as scratch:
        # Both get a structure set with the lungs alone, and the grid as numbers, so that neither reads the CT.
        contours, lungs_only = pydicom.dcmread(folder / "RTSTRUCT.dcm"), Path(scratch, "lungs.dcm")
        kept = [index for index, roi in enumerate(contours.StructureSetROISequence) if roi.ROIName in LUNGS]
        for keyword in "StructureSetROISequence", "ROIContourSequence", "RTROIObservationsSequence":
            contours[keyword].value = [contours[keyword].value[index] for index in kept]
        contours.save_as(lungs_only)

        def work():
            drawing = StructureSet(read_dataset(lungs_only), grid.frame_of_reference, grid.z_mm)
            return [drawing.drawn(name).structure.mask(grid) for name in LUNGS]

        geometry = {
            "--origin": (grid.x_mm[0], grid.y_mm[0], grid.z_mm[0]),
            "--spacing": grid.spacing_mm[::-1],
            "--dim": grid.shape[::-1],
        }
        command = ["plastimatch", "convert", "--input", lungs_only, "--xor-contours", "--output-prefix", scratch]
        command += [part for option, values in geometry.items() for part in (option, " ".join(map(str, values)))]
        their_s, _ = best_of(lambda: subprocess.run(command, check=True, capture_output=True), children_time, 3)
        theirs = [int(sitk.GetArrayFromImage(sitk.ReadImage(f"{scratch}/{name}.mha")).sum()) for name in LUNGS]
        our_s, masks = best_of(work)
    show("Masks", "plastimatch", (their_s, theirs), (our_s, [int(mask.sum()) for mask in masks]), "voxels")


def show(work, peer, theirs, ours, unit):
    print(f"{work}: {peer} {theirs[0]:.3f} s, Sequela {ours[0]:.3f} s, {theirs[0] / ours[0]:.1f} times as fast")
    print(f"  {unit}: {peer} {[round(v, 2) for v in theirs[1]]}, Sequela {[round(v, 2) for v in ours[1]]}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        dicompyler(Path(sys.argv[1]))
    else:
        from tests.conftest import unpacked

        compare_masks(unpacked("lung"))
        compare_dvhs(unpacked("lung"))
