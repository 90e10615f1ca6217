import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sequela.engine.dose import Delivery, Dose
from sequela.engine.geometry import Grid, Volume


@given(st.integers(0, 1000), st.sampled_from([0.001, 0.11, 2.003, 30.01, 1e4]), st.sampled_from([3, 10_000]))
def test_the_hottest_volume_equals_that_of_all_voxels_sorted(seed, volume_cc, levels):
    rng = np.random.default_rng(seed)
    grid = Grid(2.0 * np.arange(9), 3.0 * np.arange(14), np.cumsum(rng.uniform(1, 5, 20)), "")
    values = rng.integers(levels, size=grid.shape).astype(np.float32)
    voxels_cc = np.repeat(np.gradient(grid.z_mm), 9 * 14) * 6 / 1000
    order = np.lexsort((voxels_cc, -values.ravel()))
    reached = order[np.cumsum(voxels_cc[order]) >= volume_cc]
    expected_gy = values.ravel()[reached[0]] if len(reached) else values.min()
    assert Dose((Delivery((Volume(grid, values),), 1),)).hottest_gy(volume_cc) == pytest.approx(expected_gy)
