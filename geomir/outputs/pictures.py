"""PNG pictures of maps."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pyproj
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from geomir import sphere
from geomir.readers.scene import crs_of

_MOST_CELLS_ACROSS = 1500
_STYLE: Any = {"text.parse_math": False, "font.size": 9, "axes.facecolor": "0.92"}


def extent_of(layers: xr.Dataset) -> tuple[float, float, float, float]:
    """Give a map's left, right, bottom and top edges."""
    half, x, y = layers.attrs["cell_size"] / 2, layers["x"].values, layers["y"].values
    return x[0] - half, x[-1] + half, y[-1] - half, y[0] + half


def draw_map(
    path: Path,
    layers: xr.Dataset,
    *,
    imagery: np.ndarray,
    panels: Mapping[str, np.ndarray],
    title: str,
    label: str,
) -> None:
    """Draw the imagery, and beside it some arrays on the map's grid that share one colour scale."""
    left, right, bottom, top = extent = extent_of(layers)
    crs = pyproj.CRS(crs_of(layers) or "")
    aspect = 1 / max(np.cos(np.radians((bottom + top) / 2)), 0.2) if crs.is_geographic else 1
    height = 4.2 * np.clip(aspect * (top - bottom) / (right - left), 0.3, 1.6)
    stride = -(-max(layers.sizes["x"], layers.sizes["y"]) // _MOST_CELLS_ACROSS)
    shown = {name: values[::stride, ::stride] for name, values in panels.items()}
    known = np.concatenate([values[~np.isnan(values)] for values in shown.values()])
    low, high = np.quantile(known, [0.005, 0.995]) if len(known) else (0, 1)
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(4.2 * (1 + len(shown)) + 1.5, height + 1.1), layout="compressed")
        first, *others = figure.subplots(1, 1 + len(shown), sharex=True, sharey=True)
        first.imshow(imagery, extent=extent, aspect=aspect)
        first.set_title("Imagery")
        for axes, (name, values) in zip(others, shown.items(), strict=True):
            colours = axes.imshow(
                values, extent=extent, aspect=aspect, vmin=low, vmax=high, interpolation="nearest"
            )
            axes.set_title(name)
        _label_axes(first, crs)
        for axes in (first, *others):
            axes.grid(color="white", alpha=0.35, linewidth=0.5)
        figure.colorbar(colours, ax=others[-1], label=label)
        figure.suptitle(title)
        figure.savefig(path, dpi=110)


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
