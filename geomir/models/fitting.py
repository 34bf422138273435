"""Fitting any model, with the held-out predictions that kriging and intervals are learned from."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from geomir import journal
from geomir.bags import Bags
from geomir.errors import InputError, counted
from geomir.models import meeting, trust
from geomir.models.covariance import Inputs
from geomir.models.packing import under, within
from geomir.models.process import EXACT_BAGS, Process
from geomir.validation import Folds, inner_folds, inner_groups
from geomir.validation.inner import can_teach

if TYPE_CHECKING:
    from geomir.models.base import BagModel, Learned

_ENOUGH_PLACES, _ENOUGH_BAGS = 30, 400
"""To calibrate intervals on. The few that a small network stops early by cover far too little."""
_YEAR_FOLDS = 3


def train(
    model: "BagModel",
    bags: Bags,
    wanted: Literal["none", "enough", "all"] = "none",
    validation: Bags | None = None,
) -> np.ndarray:
    """Fit a settled model, and give held-out predictions, with NaN for bags that have none."""
    kriges = model.location and not model.takes_location
    if validation is not None and model.stops_early:
        both = Bags.concat([bags, validation])
        marked = both.table.assign(validation=np.arange(len(both)) >= len(bags))
        arrays, notes, held_out = _learned(model, replace(both, table=marked))._replace(
            held_out=None
        )
    else:
        arrays, notes, held_out = _learned(model, bags)
    held_out = np.full(len(bags), np.nan) if held_out is None else held_out
    known = np.isfinite(held_out)
    enough = known.sum() >= _ENOUGH_BAGS and len(set(bags.places[known])) >= _ENOUGH_PLACES
    if not known.all() and (kriges or wanted == "all" or (wanted == "enough" and not enough)):
        plain = replace(model, location=model.location and not kriges)
        held_out = cross_fit(plain, bags, inner_folds(bags, model.random_state))
    if kriges:
        if np.isnan(held_out).any():
            raise InputError(f"{counted(len(bags), 'bag')} are too few to use location.")
        inputs = Inputs.of(bags, held_out[:, None], located=True)
        errors = bags.labels - held_out
        process, kriged = Process.fit(
            inputs, errors, inner_groups(bags), EXACT_BAGS, model.random_state
        )
        arrays, held_out = arrays | under("kriging", process), held_out + kriged
    model.arrays_ = arrays
    model.feature_names_, model.recipe_ = list(bags.feature_names), bags.recipe
    model.training_ = {
        "task": model.task,
        "bags": len(bags),
        "places": len(set(bags.places)),
        "pixels_per_bag": float(bags.counts.mean()),
        "magnitudes": {},
        **notes,
    }
    return held_out


def cross_fit(
    model: "BagModel", bags: Bags, splits: Iterable[tuple[np.ndarray, np.ndarray]]
) -> np.ndarray:
    """Predict each fold from the others."""
    held_out = np.full(len(bags), np.nan)

    def predict(taught: np.ndarray, test: np.ndarray) -> None:
        copy = model._stand_in()
        train(copy, bags[taught])
        held_out[test] = copy._decide(bags[test])

    jobs = [partial(predict, *split) for split in splits]
    for group in [jobs] if model.joins_others(bags, len(jobs)) else ([job] for job in jobs):
        meeting.side_by_side(group)
    return held_out


def _learned(model: "BagModel", bags: Bags) -> "Learned":
    """Fit, or recall the fit of a run that was cut off. A network keeps its own, by the epoch."""
    from geomir.models.base import Learned

    notes = journal.current.get()
    if model.stops_early or not notes.folder or not hasattr(model, "name"):
        return model._fit(bags)
    notes = notes.of(repr(model.get_params()), model.name, bags.table)
    if kept := notes.recall():
        return Learned(within("arrays", kept), kept["notes"], kept["held_out"])
    learned = model._fit(bags)
    about = {"notes": dict(learned.notes), "held_out": learned.held_out}
    notes.keep(under("arrays", learned.arrays) | about)
    return learned


def by_year(model: "BagModel", bags: Bags) -> np.ndarray | None:
    if len(set(bags.years)) < trust.FEWEST_YEARS or not bags.years.all():
        return None
    splits = Folds("year", _YEAR_FOLDS, model.random_state).split(bags)
    return cross_fit(model, bags, [own for own in splits if can_teach(bags, own[0])])
