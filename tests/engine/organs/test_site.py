"""Lungs and glands as boxes, with a target placed by hand."""

import numpy as np
import pytest

from sequela.engine.organs.organ import Organ
from sequela.engine.organs.site import treated_site
from sequela.engine.structures import Slab, Structure


def box(x, y, z):
    corners = np.array([(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])], float)
    return Structure("", (Slab(*z, (corners,), (0,)),))


BOXES = {
    "Lung_R": box((-130, -20), (-70, 80), (-120, 120)),
    "Lung_L": box((20, 130), (-70, 80), (-120, 120)),
    "Parotid_R": box((-70, -45), (-10, 20), (230, 280)),
    "Parotid_L": box((45, 70), (-10, 20), (230, 280)),
}


def site_of(centre, organs):
    points, shares = box(*((at - 15, at + 15) for at in centre)).sketch
    return treated_site(points, shares, organs)


@pytest.mark.parametrize(
    ("centre", "site"),
    [
        ((70, 0, 0), "thorax"),
        ((0, 20, 30), "thorax"),  # the oesophagus
        ((60, 20, 125), "thorax"),  # fills an apex
        ((90, -100, 0), "breast"),
        ((0, -30, 250), "head and neck"),
        ((0, -20, 170), "head and neck"),  # the larynx
        ((0, 0, 340), None),  # the brain
        ((0, 70, 265), None),  # the posterior fossa
        ((-60, -30, -170), None),  # the liver
        ((0, 0, -450), None),  # the pelvis
    ],
)
def test_where_the_target_lies(centre, site):
    assert site_of(centre, {name: Organ(name, one, ()) for name, one in BOXES.items()}) == site


def test_the_mediastinum_is_in_the_thorax_beside_one_lung():
    assert site_of((0, 20, 30), {"Lung_L": Organ("Lung_L", BOXES["Lung_L"], ())}) == "thorax"


def test_a_low_neck_target_between_cut_off_apices_is_in_the_neck():
    organs = {name: Organ(name, one, (), is_whole=name.startswith("Parotid")) for name, one in BOXES.items()}
    assert site_of((0, 0, 115), organs) == "head and neck"
