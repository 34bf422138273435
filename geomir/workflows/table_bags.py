"""From a table of instances to bags."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from geomir import journal
from geomir.bags import Bags, Recipe, Tally
from geomir.bags.covariates import described
from geomir.errors import InputError
from geomir.files import PathLike
from geomir.labels.conditions import conditions
from geomir.labels.covariates import Asked, Names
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
    covariates: Names = None,
    categories: Names = None,
    encoder: str | None = None,
    crops: str | float | Sequence[float] | None = None,
    where: Mapping[str, Any] | None = None,
    bands: str | Sequence[str] | None = None,
    pixels: int | str = "all",
    min_pixels: int = 1,
    seed: int = 0,
    device: str | None = None,
    out: PathLike | None = None,
    append: bool = False,
    overwrite: bool = False,
) -> Bags:
    """Make a bag of the rows that share a `key`. Their other columns of numbers are the features.

    `table` is a CSV, Excel or Parquet file, a DataFrame, or an ``.npz`` file of ``X``, ``bag`` and
    ``y``. The label is a column of it, or of `labels`, which has one row a bag. If it has a
    column of photos' paths, those are the instances, unless `encoder` is ``"none"``.

    The other arguments are the options of ``geomir bag``.
    """
    size = bagging.sample_size(pixels)
    recipe = Recipe.from_options(kind="table", pixels=size, min_pixels=min_pixels, seed=seed)
    destination, left_out = bagging.Destination.of(out, append=append, overwrite=overwrite), Tally()
    features = bands.split(",") if isinstance(bands, str) else bands
    asked = Asked.of(covariates, categories)
    of_photos = str(encoder).lower() != "none" if encoder or crops else None
    layout = Layout(key, label, place, features, conditions(where), asked, of_photos)
    read, photos = read_instances(table, labels, layout, left_out), None
    if "photos" in read.arrays:
        from geomir.workflows.photo_bags import encoded  # It loads PyTorch.

        with journal.beside(destination.path):
            read, photos = encoded(read, encoder, crops, device, left_out)
    known = {"features": read.quantities, "label": read.label, "photos": photos}
    recipe = recipe.model_copy(update=known | {"covariates": described(read.covariates)})

    filled = ~np.isnan(read.arrays["features"]).all(axis=1)
    left_out.add("instance", "with no value", (~filled).sum())
    counts = np.bincount(read.owner[filled], minlength=len(read.bags))
    each = 1 if "crops" not in read.arrays else len(np.unique(read.arrays["crops"], axis=0))
    small = (counts < recipe.min_pixels * each) & ~read.unlabelled
    left_out.add_named("bag", "with no label", read.bags["bag_id"][read.unlabelled])
    few = too_few(recipe).replace("pixel", "photo") if photos else too_few(recipe)
    left_out.add_named("bag", few, read.bags["bag_id"][small])
    if not (kept := ~read.unlabelled & ~small).any():
        raise InputError("\n".join([f"{read.name} makes no bag.", *left_out.lines()]))
    rows = np.flatnonzero(filled & kept[read.owner])
    read = read.rows(rows[np.argsort(read.owner[rows], kind="stable")])
    unplaced = {"time": np.datetime64("NaT", "ms"), "bag_lon": np.nan, "bag_lat": np.nan}
    nowhere = np.full(len(rows), np.nan)
    arrays: dict[str, Any] = read.arrays | {"lon": nowhere, "lat": nowhere}
    if read.covariates is not None:
        arrays["covariates"] = read.covariates[kept].reset_index(drop=True)
    about = read.bags.assign(count=counts, **unplaced)[kept].reset_index(drop=True)
    bags = Bags(table=about, feature_names=recipe.feature_names, recipe=recipe, **arrays)
    return destination.receive([thinned(bags, left_out)], recipe, lambda: recipe, left_out)
