"""Training a model on bags, and predicting the labels of others."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from geomir import journal, models
from geomir.bags import Bags
from geomir.files import PathLike, output_path, refuse_existing, staged
from geomir.models.base import BagModel
from geomir.models.saving import check_target
from geomir.outputs.provenance import of_model
from geomir.outputs.tables import check_suffix, sidecar_of, write_table
from geomir.workflows.decisions import decisions, with_ranks
from geomir.workflows.inputs import as_bags, as_labelled_bags, fitted_model, new_models
from geomir.workflows.magnitudes import UnitCheck

log = logging.getLogger("geomir")


def train(
    bags: Bags | PathLike,
    model: str | BagModel = models.DEFAULT,
    *,
    settings: Mapping[str, Any] | None = None,
    seed: int | None = None,
    device: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> BagModel:
    """Fit a model, given by name or as an estimator, and save it at `out` if that is given.

    With `out`, a run that was cut off goes on from its finished work.
    """
    (estimator,) = new_models([model], settings or {}, seed, device)
    path = output_path(out)
    if path:
        check_target(path, overwrite=overwrite)
    opened = as_labelled_bags(bags)
    with journal.beside(path, repr(estimator.get_params()), path and _fingerprint(opened)):
        estimator.fit(opened)
        if path:
            estimator.save(path, overwrite=overwrite)
    return estimator


def _fingerprint(bags: Bags) -> str:
    """A store is only ever replaced whole, so its description stands for its pixels."""
    stored = getattr(bags.features, "path", None)
    pixels = journal.stamp([stored / "zarr.json"]) if stored else bags.features[:]
    kinds = None if bags.categories is None else pd.DataFrame(bags.categories[:])
    return journal.digest(pixels, bags.table, bags.covariates, kinds, bags.recipe)


def predict(
    model: BagModel | PathLike,
    bags: Bags | PathLike,
    *,
    device: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Give each bag's ``bag_id``, ``place`` and ``time``, and what the model's `assess` does.

    Photos, and a model that ranks, add each bag's ``rank`` and the ``instance`` that decided it.
    `out` may be a .csv, .parquet, .geojson or .gpkg file.
    """
    path = output_path(out)
    if path:
        check_suffix(path)
        refuse_existing([path], overwrite)
    estimator, opened = fitted_model(model, device), as_bags(bags)
    if estimator.recipe_ and opened.recipe:
        name = "The set of bags" if isinstance(bags, Bags) else bags
        estimator.recipe_.require_alike(opened.recipe, name)
    units = UnitCheck(estimator)
    parts = [
        estimator.assess(units.note(chunk)).join(decisions(estimator, chunk))
        for chunk in opened.chunks()
    ]
    units.require_alike("The bags")
    table = opened.table[["bag_id", "place", "time"]].join(pd.concat(parts, ignore_index=True))
    table = with_ranks(table)
    for reason in estimator.why_no_interval(opened.years):
        log.warning(reason)
    if path:
        stale = filter(Path.is_file, [sidecar_of(path)])
        with staged(path.parent, overwrite=overwrite, retire=stale) as scratch:
            positions = opened.table.get(["bag_lon", "bag_lat"])
            write_table(table, scratch / path.name, of_model(estimator), positions)
    return table
