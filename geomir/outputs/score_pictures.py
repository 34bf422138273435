"""Pictures of detection: a scene's scores, targets found against false alarms, and signatures."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator

from geomir import ragged
from geomir.bags import Targets
from geomir.outputs.pictures import STYLE
from geomir.outputs.provenance import Provenance, as_tags
from geomir.spectral.scanning import Strips
from geomir.validation.detections import found_at, targets_in

_MOST_ACROSS = 700
_NUMBERED = 20


class Thumbnail:
    """A small copy of an image that goes by in strips. Each cell keeps its highest pixel."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape[:2]
        self.step = -(-max(self.shape) // _MOST_ACROSS)
        self.cells = np.full([-(-side // self.step) for side in self.shape], np.nan, np.float32)

    def watch(self, strips: Strips) -> Strips:
        top = 0
        for strip in strips:
            cells = np.arange(top, top + len(strip)) // self.step
            firsts = ragged.runs(cells)[0]
            highest = np.stack([np.fmax.reduce(own) for own in np.split(strip, firsts[1:])])
            highest = np.fmax.reduceat(highest, np.arange(0, self.shape[1], self.step), axis=1)
            self.cells[cells[firsts]] = np.fmax(self.cells[cells[firsts]], highest)
            top += len(strip)
            yield strip

    def of(self, strips: Strips) -> "Thumbnail":
        for _ in self.watch(strips):
            pass
        return self

    def show(self, axes: Axes, quantiles: tuple[float, float], colours: str) -> AxesImage:
        known = self.cells[~np.isnan(self.cells)]
        low, high = np.quantile(known, quantiles) if len(known) else (0, 1)
        bottom, right = (side * self.step - 0.5 for side in self.cells.shape)
        extent = -0.5, right, bottom, -0.5
        return axes.imshow(
            self.cells, colours, vmin=low, vmax=high, extent=extent, interpolation="nearest"
        )


def draw_scene(
    path: Path,
    imagery: tuple[str, Thumbnail],
    scores: Thumbnail,
    detections: pd.DataFrame,
    targets: Targets | None,
    title: str,
    made_by: Provenance,
) -> None:
    """Draw a band with the first detections and any truth, and beside it the scores."""
    tall = float(np.clip(scores.shape[0] / scores.shape[1], 0.2, 2.2))
    rows, cols = (2, 1) if tall < 0.6 else (1, 2)
    width = 10 if cols == 1 else 5.2 / max(1, tall**0.5)
    size = width * cols + 1.6, (width * tall + 0.5) * rows + 0.9
    with _figure(path, rows, cols, size, title, made_by) as (left, right):
        imagery[1].show(left, (0.01, 0.99), "gray")
        colours = scores.show(right, (0.25, 0.9995), "magma")
        right.figure.colorbar(colours, ax=right, label="score", shrink=0.8)
        if targets is not None and targets.number:
            middles = ragged.means(targets.points, np.bincount(targets.target))
            left.plot(*middles.T[::-1], "+", color="cyan", markersize=6, label="truth")
        first = detections.head(_NUMBERED)
        label = f"the first {len(first)} detections"
        left.plot(
            first["col"],
            first["row"],
            "o",
            color="gold",
            fillstyle="none",
            markersize=10,
            label=label,
        )
        for own in first.itertuples():
            left.annotate(
                own.rank,
                (own.col, own.row),
                (5, 4),
                textcoords="offset points",
                color="gold",
                fontsize=8,
            )
        left.figure.legend(
            loc="outside lower center", ncols=2, facecolor="0.35", labelcolor="white"
        )
        left.set(title=imagery[0], xlabel="column", ylabel="row")
        right.set(title="Score", xlabel="column")


def draw_curves(
    path: Path, scores: pd.DataFrame, roc: Mapping[str, np.ndarray], made_by: Provenance
) -> None:
    """Draw targets found in whole held-out scenes and, if it is given, the ROC over chips."""
    panels = 1 + bool(roc)
    with _figure(path, 1, panels, (6 * panels, 4.4), "Scenes held out", made_by) as (axes, *others):
        levels, colours = np.arange(101), {}
        for model, own in scores.groupby("model", sort=False):
            (line,) = axes.step(
                levels, list(found_at(own, levels).values()), where="post", label=model
            )
            colours[model] = line.get_color()
        total = targets_in(scores)
        axes.set_xscale("symlog", linthresh=5)
        axes.set_xticks([0, 1, 2, 5, 10, 30, 100], ["0", "1", "2", "5", "10", "30", "100"])
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(xlabel="False alarms a scene", ylabel=f"Targets found, of {total}")
        axes.set(xlim=(0, 100), ylim=(0, total * 1.03))
        axes.legend()
        for model, (false, true) in roc.items():
            others[0].plot(false, true, color=colours[model])
            others[0].set(
                xlabel="Share of negative chips", ylabel="Share of positive chips", title="ROC"
            )


def draw_signatures(path: Path, signatures: pd.DataFrame, unit: str, made_by: Provenance) -> None:
    """Draw one panel for each model, against wavelength if the bands have one."""
    models = dict(iter(signatures.groupby("model", sort=False)))
    size = 8, 0.9 + 1.9 * len(models)
    with _figure(
        path, len(models), 1, size, "What each model learned, from all the bags", made_by
    ) as panels:
        for axes, (model, table) in zip(panels, models.items(), strict=True):
            for name, own in table.groupby("curve", sort=False):
                along, label = _axis(own)
                if str(name).startswith("weight"):
                    kept = (own["value"] != 0).to_numpy()
                    axes.stem(along[kept], own["value"][kept], markerfmt=".", basefmt=" ")
                    axes.set(title=f"{model}: {kept.sum()} of {len(own)} kept", ylabel="weight")
                else:
                    axes.plot(*_broken_at_gaps(along, own["value"].to_numpy()))
                    axes.set(title=str(model), ylabel=f"Target less background\n{unit}".strip())
            axes.axhline(0, color="0.5", linewidth=0.6)
        axes.set_xlabel(label)


def _axis(curve: pd.DataFrame) -> tuple[np.ndarray, str]:
    if curve["wavelength_nm"].isna().any():
        return np.arange(1.0, len(curve) + 1), "Feature number"
    return curve["wavelength_nm"].to_numpy(float) / 1000, "Wavelength (µm)"


def _broken_at_gaps(along: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    steps = np.abs(np.diff(along, prepend=along[0]))
    gaps = np.flatnonzero(steps > 3 * np.median(steps))
    return [np.insert(own, gaps, np.nan) for own in (along, values)]


@contextmanager
def _figure(
    path: Path, rows: int, cols: int, size: tuple[float, float], title: str, made_by: Provenance
) -> Iterator[list[Axes]]:
    with matplotlib.rc_context(STYLE):
        figure = Figure(size, layout="constrained")
        yield list(figure.subplots(rows, cols, sharex=cols == 1, squeeze=False).flat)
        figure.suptitle(title)
        figure.savefig(path, dpi=110, metadata=as_tags(made_by))
