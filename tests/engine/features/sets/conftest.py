import numpy as np
import pytest

from sequela.engine.phantoms import BlockChest
from tests.engine.features.sets.cases import DOSE, loaded, repainted


@pytest.fixture(scope="session")
def chest(tmp_path_factory):
    """The block chest, with noise for a texture."""
    phantom, random = BlockChest(dose_gy=DOSE), np.random.default_rng(0)
    repainted(phantom.ct, lambda hu, _: hu + random.integers(0, 120, hu.shape))
    return loaded(phantom.datasets, tmp_path_factory.mktemp("chest"))
