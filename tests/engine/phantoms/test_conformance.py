"""Outside programs accept what the generator writes."""

import subprocess

import numpy as np
import pytest
from pydicom import dcmread

from sequela.engine.phantoms import TINY_MM, BlockChest, HeadNeck, Patient, Thorax, primary_and_boost, write
from sequela.engine.phantoms.forms import FORMS
from sequela.engine.phantoms.forms.encodings import SYNTAXES, encode

NOT_FOR_DCIODVFY = {
    "Varian's private plan class": "it knows no private class",
    "Deflated": "it cannot inflate",
    "Plan dose in 32 bits": "it aborts on 32-bit pixels",
    "XOR contours": "Debian's build does not know CLOSEDPLANAR_XOR",
    "Dose with no pixel data": "the form is a faulty object",
}


def errors(dciodvfy, datasets, folder):
    """Of every RT object and one CT slice."""
    chosen = [datasets[0], *(dataset for dataset in datasets if dataset.Modality != "CT")]
    runs = [subprocess.run([dciodvfy, path], capture_output=True, errors="replace") for path in write(chosen, folder)]
    return [line for run in runs for line in run.stderr.splitlines() if "Error" in line] + [
        run.args for run in runs if run.returncode
    ]


@pytest.mark.parametrize(
    "make",
    [
        lambda: Thorax(voxel_mm=TINY_MM, patient=Patient(name="Фантом^Грудь")).export(),
        lambda: HeadNeck(voxel_mm=TINY_MM, patient=Patient(name="Fantomu^Kubi=模型^首")).export(),
        lambda: HeadNeck(voxel_mm=TINY_MM).repeat_scan(),
        lambda: Thorax(voxel_mm=TINY_MM).four_d(phases=2),
        primary_and_boost,
    ],
    ids=["thorax", "head and neck", "repeat scan", "4DCT", "course"],
)
def test_phantoms_pass_dciodvfy(make, program, tmp_path):
    datasets = make().datasets
    assert errors(program("dciodvfy"), datasets, tmp_path) == []
    assert {(dataset.Manufacturer, dataset.ManufacturerModelName) for dataset in datasets} == {
        ("Sequela", "Sequela phantom")
    }


@pytest.mark.parametrize("name", [name for name in FORMS if name not in NOT_FOR_DCIODVFY])
def test_forms_pass_dciodvfy(name, program, tmp_path):
    assert errors(program("dciodvfy"), FORMS[name].datasets(), tmp_path) == []


@pytest.mark.parametrize(
    ("name", "decoder"),
    [
        ("Big-endian", "dcmconv"),
        ("Deflated", "dcmconv"),
        ("RLE", "dcmdrle"),
        ("JPEG lossless", "dcmdjpeg"),
        ("JPEG-LS", "dcmdjpls"),
    ],
)
def test_dcmtk_decodes_the_same_dose(name, decoder, program, tmp_path):
    [path] = write([encode(BlockChest().dose, SYNTAXES[name])], tmp_path)
    subprocess.run([program(decoder), "+te", path, tmp_path / "plain.dcm"], check=True)
    assert dcmread(path).file_meta.TransferSyntaxUID == SYNTAXES[name]
    np.testing.assert_array_equal(dcmread(tmp_path / "plain.dcm").pixel_array, BlockChest().dose.pixel_array)


def test_long_contours_are_read_back_as_un(tmp_path):
    paths = write(FORMS["Long contours stored as UN"].datasets(), tmp_path)
    left_lung = dcmread(paths[-3]).ROIContourSequence[1]
    assert {contour["ContourData"].VR for contour in left_lung.ContourSequence} == {"DS", "UN"}
