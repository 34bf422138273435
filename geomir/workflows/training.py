"""Training a model on bags, and predicting the labels of others."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geomir.bags import Bags
from geomir.files import PathLike, refuse_existing, staged
from geomir.models.base import BagModel
from geomir.outputs.tables import check_suffix, write_table
from geomir.workflows.inputs import (
    as_bags,
    as_labelled_bags,
    fitted_model,
    new_models,
    usual_models,
)
from geomir.workflows.magnitudes import UnitCheck


def train(
    bags: Bags | PathLike,
    model: str | BagModel | None = None,
    *,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    device: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> BagModel:
    """Fit a model, given by name or as an estimator, and save it at `out` if that is given.

    By default it is ``auto`` for labels of only 0 and 1, and ``attention`` for other numbers.
    """
    if out is not None:
        refuse_existing([Path(out).expanduser()], overwrite)
    data = as_labelled_bags(bags)
    (estimator,) = new_models(
        [model or usual_models(data, settings)[0]], settings or {}, seed, device
    )
    estimator.fit(data)
    if out is not None:
        estimator.save(out, overwrite=overwrite)
    return estimator


def predict(
    model: BagModel | PathLike,
    bags: Bags | PathLike,
    *,
    device: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Give each bag's ``bag_id``, ``place``, ``time`` and ``prediction``, which for classes is
    the probability of 1.

    `out` may be a .csv, .parquet, .geojson or .gpkg file.
    """
    path = None if out is None else Path(out).expanduser()
    if path:
        check_suffix(path)
        refuse_existing([path], overwrite)
    estimator, opened = fitted_model(model, device), as_bags(bags)
    if estimator.recipe_ and opened.recipe:
        name = "The set of bags" if isinstance(bags, Bags) else bags
        estimator.recipe_.require_alike(opened.recipe, name)
    units, predictions = UnitCheck(estimator), [np.empty(0)]
    for chunk in opened.chunks():
        predictions.append(estimator.estimate(units.note(chunk)))
    units.require_alike("The bags")
    table = opened.table[["bag_id", "place", "time"]].assign(prediction=np.concatenate(predictions))
    if path:
        with staged(path.parent, overwrite=overwrite) as scratch:
            write_table(table, scratch / path.name, opened.table.get(["bag_lon", "bag_lat"]))
    return table
