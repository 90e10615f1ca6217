"""Made-up patients as DICOM objects, for the demonstration, commissioning and tests.

Nothing here uses the engine's contour, dose or DVH code, since it is what that code is checked against.
"""

from sequela.engine.phantoms.anatomy import TINY_MM
from sequela.engine.phantoms.beams import Treatment
from sequela.engine.phantoms.block_chest import BlockChest, answers, primary_and_boost
from sequela.engine.phantoms.export import Export, write
from sequela.engine.phantoms.head_neck import HeadNeck
from sequela.engine.phantoms.scan import Patient
from sequela.engine.phantoms.thorax import Thorax

__all__ = [
    "TINY_MM",
    "BlockChest",
    "Export",
    "HeadNeck",
    "Patient",
    "Thorax",
    "Treatment",
    "answers",
    "primary_and_boost",
    "write",
]
