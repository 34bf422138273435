"""From a model and rasters to maps."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import geopandas
import pandas as pd
import pyproj
import xarray as xr

from geomir import journal, units
from geomir.bags import Reading, Recipe, Tally
from geomir.catalog import Wanted
from geomir.errors import InputError, MismatchError, UsageError, listing
from geomir.files import PathLike, as_list, output_path, refuse_existing, refuse_inputs, staged
from geomir.labels.conditions import conditions
from geomir.labels.tables import Tables
from geomir.labels.zones import read_zones
from geomir.models.base import BagModel
from geomir.outputs.maps import Glance, Map, companions
from geomir.outputs.provenance import of_model
from geomir.readers import Rasters
from geomir.sampling.zones import USUAL_COVERAGE
from geomir.workflows import map_plans
from geomir.workflows.cell_maps import Assess, cell_map
from geomir.workflows.inputs import fitted_model
from geomir.workflows.map_covariates import Given
from geomir.workflows.map_plans import Plan, Request
from geomir.workflows.map_work import Mapper
from geomir.workflows.pixel_maps import Paint, pixel_map, salience_map
from geomir.workflows.rasters import Search, around_zones, choose_rasters, codes, crop_masks, opened

_WHOLE_BAG = 20
"""About how many times its sample a bag holds, for sizing blocks of cells."""
_MOST_CELLS_READ_BACK = 1 << 21
"""Larger maps stay in their files until they are used."""
_MOSTLY_UNFAMILIAR = (
    "Most of this map is unlike anything in training, and cannot be trusted there. Check the "
    "rasters' scale, nodata and dates, and keep to the trained region with --bbox or --zones."
)
_NO_INTERVALS = "No label is of a single pixel, so there are no intervals."


def predict_map(
    model: BagModel | PathLike,
    rasters: Rasters | None = None,
    *,
    resolution: str | float | None = None,
    crs: str | None = None,
    composite: str | None = None,
    salience: bool = False,
    zones: PathLike | geopandas.GeoDataFrame | None = None,
    labels: Tables | None = None,
    covariates: Mapping[str, Any] | None = None,
    key: str | None = None,
    where: dict[str, Any] | None = None,
    labels_crs: str | None = None,
    mask: Rasters | None = None,
    mask_values: str | float | Sequence[float] | None = None,
    min_coverage: float = USUAL_COVERAGE,
    source: str | None = None,
    bbox: str | Sequence[float] | None = None,
    start: Any = None,
    end: Any = None,
    nodata: float | None = None,
    scale: float | None = None,
    offset: float | None = None,
    raster_crs: str | None = None,
    device: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> xr.Dataset | geopandas.GeoDataFrame:
    """Predict for each cell of a grid, or each of `zones`, from bags made as in training.

    A grid comes as ``prediction``, ``lower``, ``upper`` and ``unfamiliar`` on ``(y, x)``, with
    ``time`` in front if there are several overpasses or seasons. Zones come as a GeoDataFrame.
    ``composite="mean"`` averages over time, and adds ``count``.

    A model's covariates come from the columns of `zones` or `labels`, or from `covariates`, which
    gives a name one value or, on a grid, a raster.

    With `out`, each map is written as a COG with a PNG beside it, and zones as GeoJSON
    too. A run that was cut off goes on from its finished work, and a large result is read from
    its files only when it is used. Its ``attrs`` list the ``files`` and what was ``left_out``.

    The other arguments are the options of ``geomir map``.
    """
    path = output_path(out)
    if path and path.suffix.lower() not in (".tif", ".tiff"):
        raise UsageError(f"--out {path} must end in .tif.")
    if composite not in (None, "mean"):
        raise UsageError(f"--composite {composite} is not a way to combine maps. Use mean.")
    if zones is None and (where or key or labels_crs or labels is not None):
        raise UsageError(
            "--labels, --where, --key and --labels-crs are about --zones. Give that too."
        )
    if zones is not None and bbox is not None:
        raise UsageError("--bbox does not go with --zones. Choose among those with --where.")
    stated = Wanted.of(start, end, bbox)
    estimator, left_out = fitted_model(model, device), Tally()
    recipe = _recipe(estimator, zones is not None or mask is not None, codes(mask_values))
    given = Given.of(covariates, recipe, zones=zones is not None)
    if labels is not None and not given.from_tables:
        raise UsageError("--labels gives a map its covariates, and the model needs none from it.")
    if salience and not (path and hasattr(estimator, "salience")):
        raise UsageError(
            "--salience is written beside --out, by a model that weighs pixels. Train one with "
            "--model gated-attention, attention, additive, midrr or cluster."
        )
    by_pixel = resolution == "pixel"
    additive = hasattr(estimator, "pixel_predictions") and not estimator.location
    if by_pixel and (zones is not None or crs or not additive):
        raise UsageError(
            "--resolution pixel takes an additive model without location, and no --zones or --crs."
        )
    cell_m = None if resolution is None or by_pixel else units.metres(resolution, "--resolution")
    if by_pixel:
        # Bags this far apart hold every pixel between them.
        cell_m, recipe = 1.35 * recipe.radius_m, recipe.model_copy(update={"pixels": None})
    size = estimator.training_["pixels_per_bag"] * (_WHOLE_BAG if by_pixel else 1)
    request = Request(
        recipe, _map_crs(crs), cell_m, bool(composite), size, left_out, stated.box, min_coverage
    )

    options = Reading.from_options(nodata=nodata, scale=scale, offset=offset, crs=raster_crs)
    recorded = recipe.replayed_reading
    masks, mask_files = crop_masks(mask)
    others = [*mask_files, *given.files]
    how: dict[str, Any] = {"key": key, "label": "none", "crs": labels_crs}
    how |= {"where": conditions(where), "covariates": given.from_tables}
    areas = None if zones is None else read_zones(zones, labels, left_out, **how)
    search = Search(stated, lambda own: around_zones(own, areas.shapes) if areas else own)
    sources, read, _ = choose_rasters(rasters, source, options, left_out, search, recorded, others)
    if recipe.kind == "sites":
        plans = map_plans.of_overpasses(sources, request)
    else:
        plans = map_plans.of_seasons(opened(sources), areas, masks, request)
    targets = _file_names(path, plans) if path else []
    written = [
        file for target in targets for file in companions(target, zones is not None, salience)
    ]
    refuse_inputs(written, [*(own.name for own in sources), *others, zones, *as_list(labels)])
    refuse_existing(written, overwrite)

    maps, layers, files = [], [], []
    mapper, label = Mapper(estimator, given), recipe.label
    made_by = of_model(estimator, recipe.model_copy(update={"reading": read}))
    with ExitStack() as stack:
        stack.enter_context(journal.beside(path, read))
        scratch = path and stack.enter_context(staged(path.parent, overwrite=overwrite))
        each = stack.enter_context(closing(_maps(mapper, plans, request, by_pixel)))
        for number, (made, plan) in enumerate(zip(each, plans, strict=True)):
            if draft := scratch and scratch / targets[number].name:
                made.write(draft, estimator, made_by)
            layer = made.in_file(targets[number], label) if draft else made.in_memory(label)
            if not (made.glance.values if made.zones is None else len(made.zones)):
                left_out.add_named("map", "with no value", plan.names[:1])
                if draft:
                    draft.unlink()
                continue
            maps.append(made)
            layers.append(layer)
            if draft:
                weights = salience_map(mapper, plan, recipe) if salience else None
                made.write_companions(
                    draft, estimator, made_by, plan.period, plan.backdrop, weights
                )
                files.append(str(targets[number]))
        if not maps:
            message = f"{listing((own.name for own in sources), 3)} would give an empty map."
            remedy = "Check that any --bbox, --zones or --mask lies on it, or use clearer rasters."
            raise InputError("\n".join([message, *left_out.lines(), remedy]))
    if areas is None:
        result = _joined(layers, several=len(plans) > 1)
    else:
        result = pd.concat([own.zones for own in maps], ignore_index=True)
    summary, strange = _summary(maps, plans[0], by_pixel)
    notes = [_NO_INTERVALS] if by_pixel else estimator.why_no_interval(mapper.years)
    result.attrs |= {
        "files": files,
        "summary": summary,
        "left_out": left_out.lines(),
        "notes": notes + [_MOSTLY_UNFAMILIAR] * (strange > 0.5),
    }
    return result


def _recipe(model: BagModel, of_zones: bool, mask_values: tuple[float, ...] | None) -> Recipe:
    if not (recipe := model.recipe_):
        raise InputError("The model was trained on plain arrays, so it cannot sample rasters.")
    if recipe.kind == "chips":
        raise MismatchError("The model was trained on chips. Use it with geomir detect.")
    if recipe.kind == "table":
        raise MismatchError("The model was trained on a table, not on rasters. Use geomir predict.")
    if of_zones and recipe.kind != "zones":
        raise MismatchError("The model was trained on sites, so --zones and --mask do not apply.")
    return recipe.model_copy(update={"mask_values": mask_values or recipe.mask_values})


def _map_crs(typed: str | None) -> pyproj.CRS | None:
    try:
        crs = None if typed is None else pyproj.CRS(typed)
    except pyproj.exceptions.CRSError:
        crs = None
    if typed is not None and not (crs and (crs.is_geographic or crs.is_projected)):
        raise UsageError(f"--crs {typed} is not the CRS of a map. Write it like EPSG:32611.")
    return crs


def _file_names(path: Path, plans: Sequence[Plan]) -> list[Path]:
    if len(plans) == 1:
        return [path]
    names = [plan.names[0] for plan in plans]
    if len(set(names)) < len(names) or "" in names:
        names = ["_".join(filter(None, plan.names)) for plan in plans]
    return [path.with_stem(f"{path.stem}_{name or 'undated'}") for name in names]


def _maps(
    mapper: Mapper, plans: Sequence[Plan], request: Request, by_pixel: bool
) -> Generator[Map, None, None]:
    looks: list[Any] = [Paint.predictions(plan) if by_pixel else Assess() for plan in plans]
    each = mapper.look(plans, looks, request.recipe, request.left_out)
    for seen, plan, look in zip(each, plans, looks, strict=True):
        if by_pixel:
            yield pixel_map(mapper.model, plan, look, seen, request.left_out)
        else:
            yield cell_map(plan, seen, request)


def _joined(layers: Sequence[xr.Dataset], *, several: bool) -> xr.Dataset:
    """Join maps along time, lazily, since maps far apart would be mostly empty together."""
    if sum(own["prediction"].size for own in layers) <= _MOST_CELLS_READ_BACK:
        layers = [own.load() for own in layers]
    if not several:
        return layers[0]
    joined = xr.concat([own.chunk() for own in layers], "time", data_vars="all", join="outer")
    return joined.sortby("y", ascending=False)


def _summary(maps: Sequence[Map], plan: Plan, by_pixel: bool) -> tuple[str, float]:
    """Also give the share that is unfamiliar."""
    glances = [own.glance for own in maps]
    what = f"cells of {units.distance_text(float(f'{plan.cell_m:.3g}'))}"
    if plan.zones is not None:
        table: Any = pd.concat([own.zones for own in maps])
        glances, what = [Glance(plan.grid.shape)], "zone predictions"
        glances[0].count(table["prediction"].to_numpy(), table["unfamiliar"].to_numpy())
    number, strange = sum(own.values for own in glances), sum(own.unfamiliar for own in glances)
    low, high = min(own.low for own in glances), max(own.high for own in glances)
    what = "pixels" if by_pixel else what
    span = f"from {units.number_text(low, 3)} to {units.number_text(high, 3)}"
    return f"{number:,} {what}, {span}; {strange:,} unfamiliar", strange / number
