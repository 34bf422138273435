"""From a model and rasters to maps."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pyproj
import xarray as xr

from geomir import units
from geomir.bags import Reading, Recipe, Tally
from geomir.errors import InputError, UsageError, listing
from geomir.files import PathLike, refuse_existing, staged
from geomir.labels.sites import period_text
from geomir.models.base import BagRegressor
from geomir.outputs.backdrop import imagery_under
from geomir.outputs.cog import write_cog
from geomir.outputs.pictures import draw_map
from geomir.progress import track
from geomir.readers import Rasters
from geomir.readers.scene import crs_of, features_of, grid_mapping, masks_of, outline
from geomir.readers.source import Source, overpasses
from geomir.sampling.engine import in_parallel
from geomir.sampling.grid import Grid, cell_bags, natural_crs
from geomir.sampling.sites import stamp
from geomir.workflows.inputs import fitted_model
from geomir.workflows.rasters import choose_rasters


@dataclass(frozen=True)
class _Plan:
    """One map: its grid, and the sources of each overpass that goes into it."""

    grid: Grid
    overpasses: Sequence[Sequence[Source]]

    @property
    def sources(self) -> list[Source]:
        return [source for overpass in self.overpasses for source in overpass]

    @property
    def times(self) -> np.ndarray:
        """Give the first and last moment that is covered."""
        ends = np.array([[source.time, source.time + source.duration] for source in self.sources])
        return np.array([ends.min(), ends.max()], "datetime64[ms]")

    @property
    def time(self) -> np.datetime64:
        first, last = self.times
        return first + (last - first) / 2


def predict_map(
    model: BagRegressor | PathLike,
    rasters: Rasters | None = None,
    *,
    resolution: str | float | None = None,
    crs: str | None = None,
    composite: str | None = None,
    source: str | None = None,
    nodata: float | None = None,
    scale: float | None = None,
    offset: float | None = None,
    raster_crs: str | None = None,
    device: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> xr.Dataset:
    """Predict on a grid, each cell from a bag gathered around it as the training bags were.

    Gives ``prediction(y, x)``, with a ``time`` dimension in front if there are several overpasses,
    unless ``composite="mean"`` averages them and adds ``count``. With `out`, each map is written
    as a COG with a PNG beside it. The attributes list the ``files`` and what was ``left_out``.

    The other arguments are the options of ``geomir map``.
    """
    path = None if out is None else Path(out).expanduser()
    if path and path.suffix.lower() not in (".tif", ".tiff"):
        raise UsageError(f"--out {path} must end in .tif.")
    if composite not in (None, "mean"):
        raise UsageError(f"--composite {composite} is not a way to combine maps. Use mean.")
    estimator = fitted_model(model, device)
    if not (recipe := estimator.recipe_):
        raise InputError("The model was trained on plain arrays, so it cannot sample rasters.")
    cell_m = recipe.radius_m / 2 if resolution is None else units.metres(resolution, "--resolution")
    options = Reading.from_options(nodata=nodata, scale=scale, offset=offset, crs=raster_crs)
    left_out = Tally()
    # A CRS that was given for the training rasters says nothing of where these ones lie.
    recorded = recipe.reading.model_copy(update={"crs": None})
    sources = choose_rasters(rasters, source, options, left_out, recorded).sources
    plans = _plans(sources, recipe, _map_crs(crs), cell_m, bool(composite), left_out)
    targets = _file_names(path, plans) if path else []
    refuse_existing([*targets, *(target.with_suffix(".png") for target in targets)], overwrite)

    maps, files = [], []
    with ExitStack() as stack:
        scratch = path and stack.enter_context(staged(path.parent, overwrite=overwrite))
        for number, plan in track(enumerate(plans), "Mapping", len(plans)):
            layers = _predict(estimator, recipe, plan, left_out)
            if not layers["count"].any():
                left_out.add("overpass", "with no usable cell", len(plan.overpasses))
                continue
            maps.append(layers if composite else layers.drop_vars("count"))
            if scratch:
                _write(maps[-1], scratch / targets[number].name, estimator, recipe, plan)
                files.append(str(targets[number]))
        if not maps:
            raise InputError(
                f"No cell over {listing((source.name for source in sources), 3)} has "
                f"{recipe.min_pixels} usable pixels. Use clearer rasters, or a finer --resolution."
            )
    cells = sum(int(layers["prediction"].count()) for layers in maps)
    about = {"files": files, "cells": cells, "cell_m": cell_m, "left_out": left_out.lines()}
    return _stacked(maps, several=len(plans) > 1).assign_attrs(about)


def _map_crs(typed: str | None) -> pyproj.CRS | None:
    try:
        crs = None if typed is None else pyproj.CRS(typed)
    except pyproj.exceptions.CRSError:
        crs = None
    if typed is not None and not (crs and (crs.is_geographic or crs.is_projected)):
        raise UsageError(f"--crs {typed} is not the CRS of a map. Write it like EPSG:32611.")
    return crs


def _plans(
    sources: Sequence[Source],
    recipe: Recipe,
    crs: pyproj.CRS | None,
    cell_m: float,
    composite: bool,
    left_out: Tally,
) -> list[_Plan]:
    """Check every source against the recipe before any work is done, and lay out the maps."""
    outlines, own_crs = {}, set()
    for source in sources:
        scene = source.open()
        recipe.require_features(features_of(scene), source.name)
        recipe.require_masks(masks_of(scene), source.name)
        if len((places := outline(scene))[0]):
            outlines[id(source)] = np.array(places)
        own_crs.add(crs_of(scene))
    left_out.add("raster", "with no geolocation", len(sources) - len(outlines))
    if not outlines:
        raise InputError(f"{listing(s.name for s in sources)} has no pixel with a place on Earth.")
    crs = crs or natural_crs(own_crs, np.hstack(list(outlines.values()))[1])
    passes = list(overpasses([source for source in sources if id(source) in outlines]))
    plans = []
    for group in [passes] if composite else [[overpass] for overpass in passes]:
        lon, lat = np.hstack([outlines[id(source)] for overpass in group for source in overpass])
        plans.append(_Plan(Grid.covering(lon, lat, crs, cell_m), group))
    return sorted(plans, key=lambda plan: str(plan.time))


def _file_names(path: Path, plans: Sequence[_Plan]) -> list[Path]:
    if len(plans) == 1:
        return [path]
    names = [stamp(plan.time) for plan in plans]
    if len(set(names)) < len(names) or "" in names:
        series = (re.sub(r"[^\w.-]", "-", plan.sources[0].series) for plan in plans)
        names = ["_".join(filter(None, parts)) for parts in zip(names, series, strict=True)]
    return [path.with_stem(f"{path.stem}_{name or 'undated'}") for name in names]


def _predict(model: BagRegressor, recipe: Recipe, plan: _Plan, left_out: Tally) -> xr.Dataset:
    grid = plan.grid
    total, count = np.zeros(grid.shape, np.float32), np.zeros(grid.shape, np.uint16)
    jobs = list(product(grid.blocks(model.training_["pixels_per_bag"]), plan.overpasses))
    tasks = ((block, overpass, recipe) for (_, block), overpass in jobs)
    results = track(in_parallel(cell_bags, tasks, per_worker=1), "Mapping", len(jobs))
    for ((window, block), _), (bags, thin) in zip(jobs, results, strict=True):
        cells = np.unravel_index(bags.table["owner"].to_numpy(), block.shape)
        total[window][cells] += model.predict(bags)
        count[window][cells] += 1
        left_out.add("cell", f"with under {recipe.min_pixels} usable pixels", thin)
    with np.errstate(invalid="ignore"):
        total /= count
    about = (
        {"long_name": recipe.label.name, "units": recipe.label.unit or "1"} if recipe.label else {}
    )
    place = {"x": grid.x, "y": grid.y, "spatial_ref": grid_mapping(pyproj.CRS(grid.crs))}
    return xr.Dataset(
        {"prediction": (("y", "x"), total, about), "count": (("y", "x"), count)},
        place | {"time": plan.time},
        {"cell_size": grid.step},
    )


def _write(
    layers: xr.Dataset, path: Path, model: BagRegressor, recipe: Recipe, plan: _Plan
) -> None:
    tags = {"model": repr(model), "recipe": recipe.model_dump_json()}
    tags |= {} if np.isnat(plan.time) else {"time": f"{plan.time.astype('datetime64[s]')}Z"}
    write_cog(layers, path, tags)
    label = str(recipe.label or "prediction")
    averaged = f"mean of {len(plan.overpasses)} overpasses, " if len(plan.overpasses) > 1 else ""
    period = "" if np.isnat(plan.time) else f", {averaged}{period_text(plan.times)}"
    draw_map(
        path.with_suffix(".png"),
        layers,
        imagery=imagery_under(layers, plan.overpasses[0], recipe.feature_names),
        panels={f"Prediction ({model.name})": layers["prediction"].values},
        title=label + period,
        label=label,
    )


def _stacked(maps: Sequence[xr.Dataset], *, several: bool) -> xr.Dataset:
    """Join maps along time. It is lazy, since maps far apart would be mostly empty together."""
    if not several:
        return maps[0]
    joined = xr.concat([m.chunk() for m in maps], "time", data_vars="all", join="outer")
    return joined.sortby("y", ascending=False)
