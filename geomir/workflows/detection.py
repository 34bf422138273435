"""From scenes, and perhaps a model, to ranked places to inspect."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from geomir.bags import Chipping, Reading, Spectra, Tally
from geomir.errors import MismatchError, UsageError, counted, listing
from geomir.files import PathLike, output_path, refuse_existing, refuse_inputs, staged
from geomir.labels import Columns
from geomir.labels.conditions import conditions
from geomir.outputs import detections as written
from geomir.outputs.provenance import Provenance, of_model, provenance
from geomir.outputs.score_pictures import Thumbnail, draw_scene
from geomir.progress import track
from geomir.readers.lone import Lone
from geomir.readers.scene import masks_of
from geomir.sampling.chips import background_of, imaged, lon_lat
from geomir.sampling.cubes import SceneCube, choose_spectra
from geomir.sampling.engine import Piece, spread
from geomir.sampling.truth_files import truth_paths
from geomir.spectral.peaks import Peaks, find_peaks
from geomir.spectral.rx import Ring
from geomir.spectral.scanning import Strips
from geomir.units import Halo
from geomir.validation.detections import Curve, curve_table, found_at, targets_in
from geomir.workflows import surveys
from geomir.workflows.inputs import fitted_model
from geomir.workflows.scans import Scan

if TYPE_CHECKING:
    from geomir.models.base import BagModel

log = logging.getLogger("geomir")

_PLAIN = surveys.RX, surveys.LOCAL_RX
CAUTION = (
    "geomir has met no real mine data, and no detection does not mean clear ground: "
    "this ranks places to inspect, and cannot release land."
)


@dataclass(frozen=True, repr=False)
class Survey:
    detections: pd.DataFrame
    """The peaks of each scene, highest first."""
    scores: pd.DataFrame | None
    """With truth, the targets found in each scene at each number of false alarms."""
    rasters: dict[str, xr.DataArray | Path]
    """Each scene's scores: the file, if they were written."""
    left_out: Tally

    def lines(self) -> list[str]:
        lines = []
        if self.scores is not None:
            found, total = found_at(self.scores), targets_in(self.scores)
            levels = ", ".join(f"{number:,.0f} at {level}" for level, number in found.items())
            lines = [f"Of {counted(total, 'target')}, found {levels} false alarms a scene."]
            per_m2 = self.scores.query("false_alarms == 10").get("false_alarms_per_m2")
            if per_m2 is not None and per_m2.notna().all():
                lines.append(f"10 false alarms a scene are {1 / (1 / per_m2).mean():.2g} per m².")
        return [*lines, *self.left_out.lines(), CAUTION]

    def summary(self) -> str:
        return (
            f"{counted(len(self.detections), 'detection')} in {counted(len(self.rasters), 'scene')}"
        )

    def __repr__(self) -> str:
        return "\n".join([f"<Survey: {self.summary()}>", *self.lines()])

    def _repr_html_(self) -> str:
        lines = "<br>".join([f"<b>Survey</b>: {self.summary()}", *map(escape, self.lines())])
        return f"<p>{lines}</p>{self.detections.to_html(max_rows=10, index=False)}"


def detect(
    scenes: Any = None,
    model: "BagModel | PathLike" = surveys.RX,
    *,
    prescreen: str | None = None,
    window: surveys.Window = None,
    top: int = 100,
    truth: Any = None,
    halo: str | float | None = None,
    where: Mapping[str, Any] | None = None,
    x: str | None = None,
    y: str | None = None,
    labels_crs: str | None = None,
    source: str | None = None,
    bands: str | Sequence[str] | None = None,
    bin: int | None = None,
    emissivity: bool = False,
    max_emissivity: float | None = None,
    nodata: float | None = None,
    scale: float | None = None,
    offset: float | None = None,
    raster_crs: str | None = None,
    device: str | None = None,
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Survey:
    """Score every pixel of some scenes, and list each scene's `top` peaks.

    `model` is a model of chips, ``"rx"`` or ``"local-rx"``. With `prescreen`, only chips at RX's
    `top` peaks are scored. With `truth`, targets found are counted against false alarms. `out` is
    a folder for the rasters, pictures and tables.

    The other arguments are the options of ``geomir detect``.
    """
    if top < 1:
        raise UsageError("--top must be at least 1.")
    if truth is None and (halo is not None or where or x or y or labels_crs):
        raise UsageError(
            "--halo, --where, --x, --y and --labels-crs are about --truth. Give that too."
        )
    model = model.lower() if isinstance(model, str) and model.lower() in _PLAIN else model
    estimator = None if model in _PLAIN else _detector(model, device)
    recipe, left_out = estimator.recipe_ if estimator else None, Tally()
    spectra, chipping = (recipe.spectra, recipe.chipping) if recipe else (None, None)
    greatest = surveys.greatest_emissivity(emissivity, max_emissivity)
    if spectra and (bands or bin or max_emissivity or (emissivity and not spectra.emissivity)):
        raise UsageError(
            "The model repeats its own --bands, --bin and --emissivity. Leave them out."
        )
    surveys.ring_of(
        surveys.LOCAL_RX if model == surveys.LOCAL_RX else prescreen or surveys.RX, window, 0
    )
    options = Reading.from_options(nodata=nodata, scale=scale, offset=offset, crs=raster_crs)
    recorded = recipe.replayed_reading if recipe else None
    chosen = surveys.choose_scenes(scenes, source, options, truth, left_out, recorded)
    folder = output_path(out)
    if folder:
        _protect(folder, chosen, truth, overwrite)

    # Whatever is wrong with any scene is refused before the others have taken their time.
    own_bands = bands or chosen.bands, 1 if bin is None else bin, greatest, left_out
    plans = []
    for scene in chosen.opened():
        plans.append(SceneCube.of(scene, spectra or choose_spectra([scene], *own_bands)).spectra)
        if recipe:
            recipe.require_masks(masks_of(scene), scene.attrs["name"])
    truths = {}
    if truth is not None:
        columns = Columns(x=x, y=y, crs=labels_crs, where=conditions(where))
        usual = chipping.halo if chipping else surveys.USUAL_HALO
        truths = chosen.truth(truth, columns, Halo.of(usual if halo is None else halo), left_out)

        if estimator and (seen := set(truths) & set(estimator.training_.get("scenes", ()))):
            log.warning(
                "The model was trained on %s, so its score flatters.", listing(sorted(seen), 3)
            )

    typed = {"prescreen": prescreen, "window": window, "halo": halo, "bands": bands, "bin": bin}
    how = {key: str(own) for key, own in typed.items() if own is not None}
    how |= chosen.reading.model_dump(mode="json", exclude_none=True)
    how |= {"max_emissivity": str(greatest)} if greatest else {}
    made_by = (
        of_model(estimator, options=how)
        if estimator
        else provenance(model, None, None, options=how)
    )

    with ExitStack() as stack:
        stale = written.tables_in(folder) if folder else []
        scratch = folder and stack.enter_context(staged(folder, overwrite=overwrite, retire=stale))
        job = _Job(
            estimator or str(model), chipping, prescreen, window, top, device, scratch, made_by
        )
        pieces = [
            Piece((scene, plan, truths.get(scene.name)))
            for scene, plan in zip(chosen.found, plans, strict=True)
        ]
        results = spread(job, pieces, one_by_one=True, here=chosen.are_here(device))
        listed, curves, arrays, tallies = zip(*track(results, "Scanning", len(plans)), strict=True)
        for own in tallies:
            left_out.absorb(own)
        detections = pd.concat(listed, ignore_index=True)
        scores = pd.concat(curves, ignore_index=True).dropna(axis=1, how="all") if truths else None
        if scratch:
            written.write_tables(scratch, detections, scores, made_by)
    rasters = {
        scene.name: folder / f"{scene.name}.tif" if folder else array
        for scene, array in zip(chosen.found, arrays, strict=True)
    }
    return Survey(detections, scores, rasters, left_out)


class _Result(NamedTuple):
    detections: pd.DataFrame
    curve: pd.DataFrame | None
    raster: xr.DataArray | None
    left_out: Tally


@dataclass(frozen=True)
class _Job:
    """What is done to each scene."""

    model: "BagModel | str"
    chipping: Chipping | None
    prescreen: str | None
    window: surveys.Window
    top: int
    device: str | None
    folder: Path | None
    made_by: Provenance

    def __call__(self, scene: Lone, spectra: Spectra, truth: surveys.Truth | None) -> _Result:
        cube, left_out = SceneCube.of(scene.open(), spectra), Tally()
        with surveys.scanning(self.device) as scanner:
            scan = Scan(cube, background_of(cube, scanner, left_out), scanner)
            return self._survey(scene.name, scan, truth, left_out)

    def _survey(
        self, name: str, scan: Scan, truth: surveys.Truth | None, left_out: Tally
    ) -> _Result:
        cube, scores = scan.cube, self._scores(scan, left_out)
        thumbnail, raster = Thumbnail(cube.shape), None
        if self.folder:
            strips = written.write_scores(scores, cube, self.folder / f"{name}.tif", self.made_by)
            peaks = find_peaks(thumbnail.watch(strips))
        else:
            raster = cube.on_grid(scores, "score")
            peaks = find_peaks([raster.values])
        unlisted = max(0, len(peaks.row) - self.top)
        left_out.add("peak", f"below the --top {self.top} of a scene", unlisted)
        listed, targets, table = _listed(name, cube, peaks.take(slice(self.top))), None, None
        if truth:
            targets = imaged(truth.targets, cube, scan.scanner, left_out)
            curve = Curve.of(peaks, targets, truth.halo)
            listed["hit"] = curve.hits[: self.top].astype(int)
            table = curve_table(name, curve, scan.background.pixels, cube.pixel_area_m2)
        if self.folder:
            band, values = scan.imagery()
            imagery, by = (
                (band, Thumbnail(cube.shape).of(values)),
                getattr(self.model, "name", self.model),
            )
            draw_scene(
                self.folder / f"{name}.png",
                imagery,
                thumbnail,
                listed,
                targets,
                f"{name}, by {by}",
                self.made_by,
            )
        return _Result(listed, table, raster, left_out)

    def _scores(self, scan: Scan, left_out: Tally) -> Strips:
        if self.prescreen:
            radius = (self.chipping.chip if self.chipping else surveys.USUAL_CHIP) // 2
            scan = scan.prescreened(self._ring(self.prescreen, scan), self.top, radius)
            assert scan.areas is not None
            unseen = max(0, scan.background.pixels - len(scan.areas))
            left_out.add("pixel", "outside the prescreen's areas", unseen)
        if isinstance(self.model, str):
            return scan.by_rx(self._ring(self.model, scan))
        return (strip[..., 0] for strip in scan.by_models([self.model]))

    def _ring(self, kind: str, scan: Scan) -> Ring | None:
        window = self.window or (self.chipping.window if self.chipping else None)
        return surveys.ring_of(
            kind, window if kind == surveys.LOCAL_RX else None, scan.cube.shape[2]
        )


def _detector(model: "BagModel | PathLike", device: str | None) -> "BagModel":
    estimator = fitted_model(model, device)
    if not (estimator.recipe_ and estimator.recipe_.kind == "chips"):
        raise MismatchError(
            "detect needs a model of chips, from geomir bag --truth. Other models go with "
            "geomir map or geomir predict."
        )
    return estimator


def _protect(folder: Path, chosen: surveys.Scenes, truth: Any, overwrite: bool) -> None:
    own = [folder / f"{scene.name}{end}" for scene in chosen.found for end in (".tif", ".png")]
    outputs = [*own, *(folder / name for name in written.TABLES)]
    inputs = [scene.origin for scene in chosen.found if isinstance(scene.origin, Path)]
    inputs += [] if truth is None else truth_paths(truth)
    refuse_inputs(outputs, inputs)
    refuse_existing(outputs, overwrite)


def _listed(name: str, cube: SceneCube, peaks: Peaks) -> pd.DataFrame:
    ranks = np.arange(len(peaks.row)) + 1
    table = pd.DataFrame(
        {"scene": name, "rank": ranks, "score": peaks.score, "row": peaks.row, "col": peaks.col}
    )
    if cube.placement:
        table["x"], table["y"] = cube.placement.centres(peaks.row, peaks.col)
    lon, lat = lon_lat(cube, peaks.row, peaks.col)
    return table if np.isnan(lon).all() else table.assign(lon=lon, lat=lat)
