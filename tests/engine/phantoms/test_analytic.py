"""The closed forms against brute force, and the stored geometry against another reader."""

import highdicom
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sequela.engine.phantoms import BlockChest
from sequela.engine.phantoms.analytic import Box, Ramp, Solid, answer
from sequela.engine.phantoms.block_chest import TOTAL, TUMOUR
from sequela.engine.phantoms.scan import ORIENTATIONS, Axes

slopes = st.tuples(*[st.floats(0.02, 0.15) | st.floats(-0.15, -0.02)] * 3)


@given(slopes, slopes, st.integers(1, 40), st.integers(1, 40))
def test_closed_forms_equal_dense_sampling(slope, other_slope, fractions, other_fractions):
    box, hole = Box((-30, 20), (-10, 35), (-20, 15)), Box((-10, 15), (0, 20), (-15, 0))
    deliveries = [
        (Ramp(14, slope), fractions),
        (Ramp(7, tuple(np.abs(other_slope) * np.sign(slope) / 2)), other_fractions),
    ]
    mesh = Axes(*(np.arange(low + 0.25, high, 0.5) for low, high in box.spans)).mesh()
    doses = [(dose.at(*mesh)[~hole.holds(*mesh)], count) for dose, count in deliveries]
    total = sum(dose for dose, _ in doses)

    found = answer(Solid((box,), (hole,)), deliveries)

    assert found.volume_cc == pytest.approx(total.size / 8000)
    assert found.mean_gy == pytest.approx(total.mean())
    assert found.v20_pct == pytest.approx(100 * np.mean(total > 20) + 50 * np.mean(total == 20), abs=0.3)
    assert found.d95_gy == pytest.approx(np.percentile(total, 5), abs=0.06)
    assert found.mean_eqd2_gy == pytest.approx(sum(d * (d / n + 3) / 5 for d, n in doses).mean(), rel=1e-4)


def test_the_tumour_gets_the_prescription():
    assert TUMOUR.mean_gy(TOTAL) == pytest.approx(60)


@pytest.mark.parametrize("position", ORIENTATIONS)
def test_highdicom_finds_the_tumour_and_the_dose_where_they_belong(position):
    chest = BlockChest(position=position)
    dose = chest.dose
    columns_rows_frames = np.argwhere(np.ones(dose.pixel_array.shape))[::97, ::-1]
    matrix = highdicom.spatial.create_affine_matrix_from_attributes(
        dose.ImagePositionPatient, dose.ImageOrientationPatient, dose.PixelSpacing, dose.GridFrameOffsetVector[1]
    )
    points = columns_rows_frames @ matrix[:3, :3].T + matrix[:3, 3]
    np.testing.assert_allclose(dose.pixel_array.ravel()[::97] * dose.DoseGridScaling, TOTAL.at(*points.T), atol=1e-3)

    image = chest.ct[18]
    to_patient = highdicom.spatial.PixelToReferenceTransformer.for_image(image)
    tumour = to_patient(np.argwhere(image.pixel_array == 1024 + 40)[:, ::-1])
    assert len(tumour) > 10
    assert TUMOUR.holds(*tumour.T).all()
