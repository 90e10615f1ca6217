"""The papers' feature sets, and the row of a feature table that they make of a case."""

from sequela.engine.features.radiomics import Features
from sequela.engine.features.sets.protocol import FeatureSet
from sequela.engine.features.sets.registry import FEATURE_SETS, feature_set, warm_up
from sequela.engine.features.sets.row import Row, case_row, case_values

__all__ = ["FEATURE_SETS", "FeatureSet", "Features", "Row", "case_row", "case_values", "feature_set", "warm_up"]
