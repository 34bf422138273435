"""PNG pictures of maps."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import geopandas
import matplotlib
import numpy as np
import pyproj
import shapely
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import FuncFormatter, MaxNLocator

from geomir import sphere
from geomir.outputs.provenance import Provenance, as_tags
from geomir.readers.scene import crs_of, extent_of, step_of

MOST_CELLS_ACROSS = 1500
_MOST_HATCHED_ACROSS = 700
_MOST_BORDERS = 5000
STYLE: Any = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.facecolor": "0.92",
    "hatch.linewidth": 0.5,
}


def draw_map(
    path: Path,
    layers: xr.Dataset,
    *,
    imagery: np.ndarray,
    panels: Mapping[str, np.ndarray],
    title: str,
    label: str,
    made_by: Provenance,
    unfamiliar: np.ndarray | None = None,
    borders: geopandas.GeoSeries | None = None,
) -> None:
    """Draw the imagery, and beside it some arrays on the map's grid that share one colour scale."""
    known = np.concatenate([values[~np.isnan(values)] for values in panels.values()])
    low, high = np.quantile(known, [0.005, 0.995]) if len(known) else (0, 1)
    with _figure(path, layers, 1 + len(panels), title, made_by) as (first, *others):
        _show(first, layers, imagery, "Imagery")
        for axes, (name, values) in zip(others, panels.items(), strict=True):
            colours = _show(axes, layers, values, name, vmin=low, vmax=high)
            if unfamiliar is not None and (unfamiliar >= 0.5).any():
                _hatch(axes, layers, unfamiliar >= 0.5)
                axes.set_title(f"{name}, hatched where unfamiliar")
            if borders is not None and len(borders) <= _MOST_BORDERS:
                _outline(axes, layers, borders)
        first.figure.colorbar(colours, ax=others, label=label, shrink=0.8)


def draw_salience(
    path: Path, layers: xr.Dataset, values: np.ndarray, title: str, made_by: Provenance
) -> None:
    """Draw an image of salience that spans a map's extent."""
    high = max(2.0, float(np.quantile(np.nan_to_num(values), 0.99)))
    with _figure(path, layers, 1, title, made_by) as (axes,):
        colours = _show(axes, layers, values, "Salience", vmin=0, vmax=high, cmap="magma")
        axes.figure.colorbar(colours, label="A pixel's weight, where 1 is an equal share")


@contextmanager
def _figure(
    path: Path, layers: xr.Dataset, panels: int, title: str, made_by: Provenance
) -> Iterator[list[Axes]]:
    """Yield panels side by side, or one above another for a wide map, and then save them."""
    left, right, bottom, top = extent_of(layers)
    crs = pyproj.CRS(crs_of(layers) or "")
    aspect = 1 / max(np.cos(np.radians((bottom + top) / 2)), 0.2) if crs.is_geographic else 1
    shape = np.clip(aspect * (top - bottom) / (right - left), 0.25, 1.6)
    rows, cols = (panels, 1) if shape < 0.65 else (1, panels)
    width = 8.5 if cols == 1 else 4.4
    with matplotlib.rc_context(STYLE):
        figure = Figure(
            (width * cols + 1.5, (width * shape + 0.4) * rows + 0.7), layout="compressed"
        )
        every = list(figure.subplots(rows, cols, sharex=True, sharey=True, squeeze=False).flat)
        yield every
        for axes in every:
            axes.set(xlim=(left, right), ylim=(bottom, top), aspect=aspect)
            axes.grid(color="white", alpha=0.35, linewidth=0.5)
            _label_axes(axes, crs)
        figure.suptitle(title)
        figure.savefig(path, dpi=110, metadata=as_tags(made_by))


def _show(axes: Axes, layers: xr.Dataset, values: np.ndarray, name: str, **style: Any) -> AxesImage:
    stride = -(-max(values.shape) // MOST_CELLS_ACROSS)
    axes.set_title(name)
    thinned = values[::stride, ::stride]
    return axes.imshow(thinned, extent=extent_of(layers), interpolation="nearest", **style)


def _hatch(axes: Axes, layers: xr.Dataset, marked: np.ndarray) -> None:
    left, right, bottom, top = extent_of(layers)
    stride = -(-max(marked.shape) // _MOST_HATCHED_ACROSS)
    padded = np.pad(marked[::stride, ::stride], 1).astype(float)
    x, y = (
        start + (end - start) * (np.arange(size) - 0.5) / (size - 2)
        for start, end, size in ((left, right, padded.shape[1]), (top, bottom, padded.shape[0]))
    )
    axes.contourf(x, y, padded, [0.5, 1.5], colors=[(1, 1, 1, 0.3)], hatches=["////"])


def _outline(axes: Axes, layers: xr.Dataset, borders: geopandas.GeoSeries) -> None:
    shapes = borders.to_crs(crs_of(layers)).simplify(abs(step_of(layers, "x")) / 3).to_numpy()
    points, ring = shapely.get_coordinates(
        shapely.get_rings(shapely.get_parts(shapes)), return_index=True
    )
    lines = np.split(points, np.flatnonzero(np.diff(ring)) + 1)
    width = 0.6 if len(borders) < 300 else 0.15
    axes.add_collection(LineCollection(lines, colors="white", linewidths=width, alpha=0.7))


def _label_axes(axes: Axes, crs: pyproj.CRS) -> None:
    def degrees(value: float, sides: str) -> str:
        return f"{abs(round(value, 6)):g}°{sides[bool(value < 0)]}"

    if crs.is_geographic:
        east = FuncFormatter(lambda x, _: degrees(float(sphere.wrap(np.array(x))), "EW"))
        north = FuncFormatter(lambda y, _: degrees(y, "NS"))
    else:
        km = crs.axis_info[0].unit_conversion_factor / 1000
        east = north = FuncFormatter(lambda value, _: f"{value * km:.10g}")
        axes.set_ylabel("km")
        axes.set_xlabel(f"km, {crs.name}"[:60])
    for axis, formatter in ((axes.xaxis, east), (axes.yaxis, north)):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(formatter)
