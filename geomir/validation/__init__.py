"""Honest figures: folds that hold out whole places, and what to make of the errors."""

from geomir.validation.folds import Folds
from geomir.validation.inner import inner_folds, inner_groups, set_aside
from geomir.validation.overlap import overlapping
from geomir.validation.scores import Comparison, class_scores, compare, regression_scores

__all__ = [
    "Comparison",
    "Folds",
    "class_scores",
    "compare",
    "inner_folds",
    "inner_groups",
    "overlapping",
    "regression_scores",
    "set_aside",
]
