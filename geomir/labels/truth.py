"""Where targets are said to be: shapes, coordinates, or rows and columns of named scenes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely

from geomir import sphere
from geomir.bags import Tally
from geomir.errors import InputError, UsageError, listing
from geomir.labels import table_files
from geomir.labels.choices import NO, quoted, typed_crs
from geomir.labels.conditions import chosen_rows
from geomir.labels.numbers import numbers, try_numbers
from geomir.labels.points import LAT, LON, Columns, check_degrees
from geomir.labels.tables import Table, find_column, simplified

_PIXELS = ("col", "column", "sample", "colindex"), ("row", "line", "rowindex")
_DEGREES = LON, LAT
_MAP = (
    ("x", "easting", "east", "utmx", "utme", "pointx"),
    ("y", "northing", "north", "utmy", "utmn", "pointy"),
)
_SCENES = ("scene", "scenename", "sceneid", "image", "file", "filename", "flightline")
_MOST_PIXELS = 100_000
_FLAGS = ("label", "istarget", "target")


@dataclass(frozen=True)
class Marks:
    """One shape for each target of one file."""

    name: str
    shapes: np.ndarray
    scenes: np.ndarray
    """The scene that each is in, or "" if only its position tells."""
    in_pixels: bool = False
    """Whether x and y count columns and rows, from the outer corner of the first pixel."""
    crs: str | None = None
    """On a map, None means the scene's own."""
    grid: tuple[int, ...] | None = None
    """For a mask in pixels, its size."""
    known: Any = None
    """For a mask on a map, the shape within which it says what is a target and what is not."""
    of_itself: bool = False
    """Whether its file is also a scene, and so it is of no other."""
    finer: str = ""
    """Options that would read other columns of coordinates."""

    def rounding_m(self, crs: str) -> float:
        """Give the distance on the ground of the last decimal that any coordinate has."""
        values = shapely.get_coordinates(self.shapes)[:10_000]
        decimals = next((n for n in range(9) if np.allclose(values, values.round(n), 0, 2e-10)), 9)
        own = pyproj.CRS(self.crs or crs)
        unit = (
            sphere.METRES_PER_DEGREE
            if own.is_geographic
            else own.axis_info[0].unit_conversion_factor
        )
        return unit * 10.0**-decimals


def open_truth(path: Path, columns: Columns) -> Table:
    if path.suffix.lower() not in (*table_files.TEXT, ".xlsx", ""):
        return table_files.read_vector(path)

    def in_header(cells: Sequence[str]) -> Sequence[str] | None:
        if columns.x and columns.y:
            return columns.in_header(cells)
        return cells if any(_pair(cells, usual) for usual in (_PIXELS, _DEGREES, _MAP)) else None

    return table_files.read_table(path, in_header)


def read_marks(table: Table, columns: Columns, left_out: Tally) -> Marks:
    if bool(columns.x) != bool(columns.y):
        raise UsageError("--x and --y go together. Give both.")
    table = _only_targets(chosen_rows(table, columns.where, left_out, "target"), left_out)
    scene = find_column(table.frame.columns, _SCENES)
    scenes = table.texts(scene).to_numpy(str) if scene else np.full(len(table.frame), "")
    crs = typed_crs(columns.crs).to_wkt() if columns.crs else None
    if getattr(table.frame, "active_geometry_name", None) and not columns.x:
        marks = _of_shapes(table, scenes, crs)
    else:
        marks = _of_coordinates(table, columns, scene, scenes, crs)
    # Beside coordinates, a column of images or files may as well be of photos.
    if not (marks.in_pixels or _is_surely_scenes(scene)):
        marks = replace(marks, scenes=np.full(len(marks.scenes), ""))
    nowhere = shapely.is_missing(marks.shapes) | shapely.is_empty(marks.shapes)
    left_out.add("target", "with no position", nowhere.sum())
    return replace(marks, shapes=marks.shapes[~nowhere], scenes=marks.scenes[~nowhere])


def _is_surely_scenes(column: str | None) -> bool:
    return simplified(column).startswith("scene")


def _of_shapes(table: Table, scenes: np.ndarray, crs: str | None) -> Marks:
    """Several points in one feature are several targets. Several polygons are parts of one."""
    if not (crs := crs or (table.frame.crs and table.frame.crs.to_wkt())):
        raise InputError(f"{table.name} has no CRS. Give it with --labels-crs, like EPSG:4326.")
    parts = [
        own.geoms if isinstance(own, shapely.MultiPoint) else [own] for own in table.frame.geometry
    ]
    shapes = np.array([part for own in parts for part in own], object)
    return Marks(table.name, shapes, np.repeat(scenes, list(map(len, parts))), crs=crs)


def _of_coordinates(
    table: Table, columns: Columns, scene: str | None, scenes: np.ndarray, crs: str | None
) -> Marks:
    x, y = _position_columns(table, columns, prefer_pixels=bool(scene))
    east, north, in_pixels = numbers(table, x), numbers(table, y), bool(_pair([x, y], _PIXELS))
    both = np.nan_to_num([east, north])
    whole = not (both % 1).any() and both.max(initial=0) < _MOST_PIXELS
    bare = [simplified(x), simplified(y)] == ["x", "y"]
    if whole and bare and _is_surely_scenes(scene) and not crs:
        raise InputError(
            f"{table.name} has a scene and small whole numbers for x and y. If they are "
            "pixels, name them col and row. If not, give their --labels-crs."
        )
    if in_pixels:
        east, north = np.round(east) + 0.5, np.round(north) + 0.5
    elif not crs and (_pair([x, y], _DEGREES) or (np.abs(both) <= 180).all()):
        check_degrees(table, east, north, x, y)
        crs = "EPSG:4326"
    shapes = shapely.points(east, north)
    shapes[np.isnan(east + north)] = None
    other = _pair([name for name in table.frame.columns if name not in (x, y)], _MAP)
    finer = f"--x {quoted(other[0])} --y {quoted(other[1])}" if other else ""
    return Marks(table.name, shapes, scenes, in_pixels, crs, finer=finer)


def _only_targets(table: Table, left_out: Tally) -> Table:
    """Drop the rows that a label marks as no target. A label that is a name marks none."""
    if not (flag := find_column(table.frame.columns, _FLAGS)):
        return table
    words = table.texts(flag).str.casefold()
    clutter = words.isin(NO).to_numpy() | (try_numbers(table, flag)[0] <= 0)
    # Numbers that count the rows are ids, even if they begin at 0.
    if words.is_unique and len(words) > 3:
        return table
    left_out.add("row", f"that {flag} marks as no target", clutter.sum())
    return table.rows(~clutter)


def _position_columns(table: Table, columns: Columns, prefer_pixels: bool) -> tuple[str, str]:
    if columns.x and columns.y:
        return table.column(columns.x, "--x"), table.column(columns.y, "--y")
    names = list(table.frame.columns)
    # Without a scene, a row and a column beside coordinates are more likely a test lane's.
    kinds: Sequence[Any] = (_PIXELS, _DEGREES, _MAP) if prefer_pixels else (_DEGREES, _MAP, _PIXELS)
    if columns.crs and pyproj.CRS(columns.crs).is_projected:
        kinds = _MAP, _DEGREES, _PIXELS
    if found := next(filter(None, (_pair(names, usual) for usual in kinds)), None):
        return found
    raise InputError(
        f"{table.name} has neither coordinates nor row and col; it has "
        f"{listing(names, 30) or 'no columns'}. Name them with --x and --y."
    )


def _pair(names: Sequence[str], usual: tuple[Sequence[str], ...]) -> tuple[str, str] | None:
    """Find two columns by their names or, like ``Targets_Lon``, by all but their first words."""
    tails = {name: simplified(name).partition(" ")[2].replace(" ", "") for name in names}
    x, y = (
        find_column(names, own) or next((name for name in names if tails[name] in own), None)
        for own in usual
    )
    return (x, y) if x and y else None
