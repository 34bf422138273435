"""Honest figures: folds that hold out whole places, and what to make of the errors."""

from geomir.validation.folds import Folds, overlapping
from geomir.validation.scores import Comparison, compare, regression_scores

__all__ = ["Comparison", "Folds", "compare", "overlapping", "regression_scores"]
