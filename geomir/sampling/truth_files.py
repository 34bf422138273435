"""Truth in any of its forms, masks among them, as Marks."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rasterio.features
import shapely

from geomir.bags import Reading, Tally
from geomir.errors import InputError, UsageError, counted, listing
from geomir.files import as_list, find_files
from geomir.labels import Columns, table_files
from geomir.labels.conditions import require_present
from geomir.labels.tables import Table
from geomir.labels.truth import Marks, open_truth, read_marks
from geomir.readers import envi, lone, matlab
from geomir.readers.placing import Placement, placement_of
from geomir.readers.scene import shape_of

_ROWS_AT_ONCE = 1024


def truth_paths(truth: Any) -> list[Path]:
    names = [item for item in as_list(truth) if isinstance(item, str | os.PathLike)]
    named, known = set(map(Path, names)), (*table_files.SUFFIXES, *lone.SUFFIXES)
    paths = envi.by_header(find_files(names))
    return [path for path in paths if path in named or path.suffix.lower() in known]


def read_truth(truth: Any, columns: Columns, left_out: Tally) -> list[Marks]:
    """Read files, tables, a mask as an array, or a mapping of scenes' names to such masks."""
    found = list(_of_objects(truth))
    for path in truth_paths(truth):
        if path.suffix.lower() in matlab.SUFFIXES:
            found.append(_of_matlab(path))
        elif path.suffix.lower() in lone.SUFFIXES:
            found.append(_of_raster(path))
        else:
            found.append(open_truth(path, columns))
    if not found:
        raise InputError(f"No table, vector file or mask of truth is in {listing(as_list(truth))}.")
    if not (tables := [own for own in found if isinstance(own, Table)]) and columns.where:
        raise UsageError("--where chooses rows of a table, and this truth is masks.")
    require_present(tables, columns.where)
    return [read_marks(own, columns, left_out) if isinstance(own, Table) else own for own in found]


def _of_objects(truth: Any) -> Iterator[Marks | Table]:
    is_named = isinstance(truth, dict)
    for name, item in truth.items() if is_named else (("mask", own) for own in as_list(truth)):
        if isinstance(item, pd.DataFrame):
            named = item.assign(scene=name) if is_named else item
            yield table_files.from_frame(named, "The table of truth")
        elif np.ndim(item) == 2:
            yield _of_mask(str(name), np.asarray(item) > 0, None)
        elif is_named or not isinstance(item, str | os.PathLike):
            raise InputError(f"A {type(item).__name__} is no truth. Pass paths, tables or masks.")


def _of_raster(path: Path) -> Marks:
    scene = lone.open_file(path, Reading())
    if len(scene.data_vars) > 1:
        raise InputError(f"{path} has {len(scene.data_vars)} bands, and a mask of truth has one.")
    band, height = scene.variables[next(iter(scene.data_vars))], shape_of(scene)[0]
    strips = (band[top : top + _ROWS_AT_ONCE].values for top in range(0, height, _ROWS_AT_ONCE))
    parts = zip(*((own > 0, ~np.isnan(own)) for own in strips), strict=True)
    marked, known = map(np.concatenate, parts)
    placement = placement_of(scene)
    marks = _of_mask(str(path), marked, placement)
    # Many masks call their whole background nodata. One that has zeros means it.
    known = known if (known & ~marked).any() else np.ones_like(known)
    return replace(marks, known=shapely.multipolygons(list(_outlines(known, 4, placement))))


def _of_matlab(path: Path) -> Marks | Table:
    found = matlab.variables(path)
    masks = {
        name: own
        for name, own in found.items()
        if len(own.shape) == 2 and own.dtype.kind in "fiub" and not matlab.is_validity(name)
        if (own == own.round()).all()
    }
    if len(masks) > 1:
        raise InputError(f"{path} holds the masks {matlab.described(masks)}. Save one on its own.")
    if masks:
        marks = _of_mask(str(path), masks.popitem()[1] > 0, None)
        return replace(marks, of_itself=any(len(own.shape) == 3 for own in found.values()))
    lists = {name: own for name, own in found.items() if len(own.shape) == 1}
    longest = pd.Series(list(map(len, lists.values()))).mode().max()
    frame = pd.DataFrame({k.rpartition(".")[2]: v for k, v in lists.items() if len(v) == longest})
    if not lists or len(frame.columns) < 2:
        raise InputError(f"{path} holds no mask or table of truth, only {matlab.described(found)}.")
    # The Gulfport scenes count their truth's rows and columns from 1, as MATLAB does.
    if {"Targets_rowIndices", "Targets_colIndices"} <= set(frame):
        frame["row"], frame["col"] = (
            frame["Targets_rowIndices"] - 1,
            frame["Targets_colIndices"] - 1,
        )
        frame["scene"] = path.name
    return table_files.from_frame(frame, str(path))


def _of_mask(name: str, marked: np.ndarray, placement: Placement | None) -> Marks:
    """Make a target of each group of pixels that touch, even by a corner."""
    if marked.mean() > 0.5:
        raise InputError(
            f"{name} marks {counted(int(marked.sum()), 'pixel')} of {marked.size:,}, so it looks "
            "like a mask of valid pixels. In truth, the background is 0."
        )
    shapes = _outlines(marked, 8, placement)
    crs = placement.crs if placement else None
    return Marks(name, shapes, np.full(len(shapes), ""), not placement, crs, marked.shape)


def _outlines(mask: np.ndarray, neighbours: int, placement: Placement | None) -> np.ndarray:
    """Give a polygon for each group of true pixels, on the map or else in columns and rows."""
    transform = placement.transform if placement else rasterio.Affine.identity()
    mask = np.ascontiguousarray(mask)
    found = rasterio.features.shapes(mask.view("u1"), mask, neighbours, transform)
    return np.array([shapely.geometry.shape(outline) for outline, _ in found], object)
