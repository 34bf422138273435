"""From a table of instances to bags."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from geomir.bags import Bags, Recipe, Tally
from geomir.errors import InputError
from geomir.files import PathLike
from geomir.labels.instances import Layout, read_instances
from geomir.sampling.haul import too_few
from geomir.sampling.thinning import thinned
from geomir.workflows import bagging


def bag_table(
    table: PathLike | pd.DataFrame,
    *,
    key: str | None = None,
    label: str | None = None,
    labels: PathLike | pd.DataFrame | None = None,
    place: str | None = None,
    where: Mapping[str, Any] | None = None,
    bands: str | Sequence[str] | None = None,
    pixels: int | str = "all",
    min_pixels: int = 1,
    seed: int = 0,
    out: PathLike | None = None,
    append: bool = False,
    overwrite: bool = False,
) -> Bags:
    """Make a bag of the rows that share a `key`. Their other columns of numbers are the features.

    `table` is a CSV, Excel or Parquet file, a DataFrame, or an ``.npz`` file of ``X``, ``bag`` and
    ``y``. The label is a column of it, or of `labels`, which has one row a bag.

    The other arguments are the options of ``geomir bag``.
    """
    size = bagging.sample_size(pixels)
    recipe = Recipe.from_options(kind="table", pixels=size, min_pixels=min_pixels, seed=seed)
    destination, left_out = bagging.Destination.of(out, append=append, overwrite=overwrite), Tally()
    features = bands.split(",") if isinstance(bands, str) else bands
    layout = Layout(key, label, place, features, bagging.conditions(where))
    read = read_instances(table, labels, layout, left_out)
    recipe = recipe.model_copy(update={"features": read.quantities, "label": read.label})

    filled = ~np.isnan(read.features).all(axis=1)
    left_out.add("instance", "with no value", (~filled).sum())
    counts = np.bincount(read.owner[filled], minlength=len(read.bags))
    unlabelled = read.bags["label"].isna().to_numpy() & bool(read.label)
    small = (counts < recipe.min_pixels) & ~unlabelled
    left_out.add_named("bag", "with no label", read.bags["bag_id"][unlabelled])
    left_out.add_named("bag", too_few(recipe), read.bags["bag_id"][small])
    if not (kept := ~unlabelled & ~small).any():
        raise InputError("\n".join([f"{read.name} makes no bag.", *left_out.lines()]))
    rows = np.flatnonzero(filled & kept[read.owner])
    rows = rows[np.argsort(read.owner[rows], kind="stable")]
    unplaced = {"time": np.datetime64("NaT", "ms"), "bag_lon": np.nan, "bag_lat": np.nan}
    about = read.bags.assign(count=counts, **unplaced)[kept].reset_index(drop=True)
    nowhere = np.full(len(rows), np.nan)
    bags = Bags(read.features[rows], about, recipe.feature_names, nowhere, nowhere, recipe)
    return destination.receive([thinned(bags, left_out)], recipe, lambda: recipe, left_out)
