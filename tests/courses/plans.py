"""Further plans on the block chest, and the ways to look at what comes of them."""

import io
import subprocess

import pydicom

from sequela.engine.assess import assess
from sequela.engine.choices import Choices
from sequela.engine.dicom.folders import scan
from sequela.engine.dicom.grouping import group
from sequela.engine.phantoms import rt_objects, write
from sequela.engine.phantoms.block_chest import TOTAL
from sequela.engine.phantoms.rt_objects import Group
from sequela.engine.summing import summed


def scanned(chest):
    return [*chest.ct, chest.structure_set]


def planned(chest, label, dose_gy, fractions, *, dose=None, contours=None, **dose_elements):
    """An RTPLAN and its RTDOSE, which by default is the phantom's own, scaled to give `dose_gy` in the tumour."""
    plan = rt_objects.plan(chest.scan, contours or chest.structure_set, label, dose_gy, [Group(fractions, {1: 0})])
    values = (dose or TOTAL * (dose_gy / 60)).at(*chest.dose_grid.mesh())
    made = rt_objects.dose(chest.scan, plan, chest.dose_grid, values)
    for keyword, value in dose_elements.items():
        setattr(made, keyword, value)
    return [plan, made]


def grouped(folder, datasets):
    write(datasets, folder)
    return group(scan([folder]).headers)


def assessed(plans, **options):
    return [assess(plan.manifest, **options) if plan.manifest else plan.unassessed() for plan in plans]


def added_up(folder, datasets, **choices):
    """The course comes first."""
    return assessed(summed(grouped(folder, datasets), Choices(**choices)))


def codes_of(assessment):
    return [reason.code for reason in assessment.reasons]


def prediction(assessment, model):
    return next(each for each in assessment.predictions if each.model == model)


def validated(program, path):
    """The object in a file that dciodvfy accepts, and dsrdump too if it is an SR."""
    verdict = subprocess.run([program("dciodvfy"), path], capture_output=True, errors="replace", check=False)
    assert (verdict.returncode, [line for line in verdict.stderr.splitlines() if "Error" in line]) == (0, [])
    dataset = pydicom.dcmread(path)
    if dataset.Modality == "SR":
        dump = subprocess.run([program("dsrdump"), path], capture_output=True, encoding="utf-8", check=True)
        assert [line for line in dump.stderr.splitlines() if "VR checker does not support" not in line] == []
    return dataset


def sr_groups(report):
    """Tracking identifier -> concept's code value -> content item."""

    def by_code(parent):
        return {item.ConceptNameCodeSequence[0].CodeValue: item for item in parent.ContentSequence}

    report = pydicom.dcmread(io.BytesIO(report)) if isinstance(report, bytes) else report
    return {group["112039"].TextValue: group for group in map(by_code, by_code(report)["126010"].ContentSequence)}


def number(item):
    return float(item.MeasuredValueSequence[0].NumericValue)


def pdf_text(program, pdf):
    done = subprocess.run([program("pdftotext"), "-", "-"], input=pdf, capture_output=True, check=True)
    return " ".join(done.stdout.decode().split())
