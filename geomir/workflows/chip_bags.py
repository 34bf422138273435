"""From hyperspectral scenes and rough truth to bags."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from geomir import journal
from geomir.bags import Bags, Chipping, Origin, Quantity, Reading, Recipe, Tally
from geomir.bags.recipe import Masked, common_masks
from geomir.errors import MismatchError, UsageError
from geomir.files import PathLike
from geomir.labels import Columns
from geomir.labels.conditions import conditions
from geomir.models.packing import under, within
from geomir.progress import track
from geomir.readers.lone import Lone
from geomir.readers.scene import masks_of
from geomir.sampling import band_choice
from geomir.sampling.chips import Chipper, background_of, imaged
from geomir.sampling.cubes import SceneCube, choose_spectra
from geomir.sampling.engine import Piece, spread
from geomir.sampling.thinning import thinned
from geomir.spectral.peaks import find_peaks
from geomir.spectral.rx import Ring, rx_strips
from geomir.store import origins
from geomir.units import Halo
from geomir.workflows import bagging, surveys

log = logging.getLogger("geomir")


def bag_chips(
    truth: Any,
    scenes: Any = None,
    *,
    halo: str | float = surveys.USUAL_HALO,
    chip: int | None = None,
    prescreen: str = surveys.RX,
    window: surveys.Window = None,
    positives: str = "truth",
    negatives: int = 30,
    pixels: int | str = "all",
    min_pixels: int = 1,
    where: Mapping[str, Any] | None = None,
    x: str | None = None,
    y: str | None = None,
    labels_crs: str | None = None,
    source: str | None = None,
    bands: str | Sequence[str] | None = None,
    bin: int = 1,
    emissivity: bool = False,
    max_emissivity: float | None = None,
    nodata: float | None = None,
    scale: float | None = None,
    offset: float | None = None,
    raster_crs: str | None = None,
    seed: int = 0,
    device: str | None = None,
    out: PathLike | None = None,
    append: bool = False,
    overwrite: bool = False,
) -> Bags:
    """Cut a positive chip at each target, and negative ones at each scene's strongest anomalies.

    `truth` is points or polygons, a table of coordinates or of ``scene,row,col``, or masks.
    `scenes` are ENVI, GeoTIFF or MATLAB files, or a mapping of names to xarray objects or to
    ``(row, column, band)`` arrays.

    The other arguments are the options of ``geomir bag``.
    """
    size, reach = bagging.sample_size(pixels), Halo.of(halo)
    recipe = Recipe.from_options(kind="chips", pixels=size, min_pixels=min_pixels, seed=seed)
    options = Reading.from_options(nodata=nodata, scale=scale, offset=offset, crs=raster_crs)
    if chip is not None and chip % 2 == 0:
        raise UsageError(f"--chip {chip} has no middle pixel. Give an odd side.")
    destination, left_out = bagging.Destination.of(out, append=append, overwrite=overwrite), Tally()

    chosen = surveys.choose_scenes(scenes, source, options, truth, left_out)
    greatest = surveys.greatest_emissivity(emissivity, max_emissivity)
    spectra = choose_spectra(chosen.opened(), bands or chosen.bands, bin, greatest, left_out)
    ring = surveys.ring_of(prescreen, window, len(spectra.bins))
    columns = Columns(x=x, y=y, crs=labels_crs, where=conditions(where))
    truths = chosen.truth(truth, columns, reach, left_out)
    chipping = Chipping.from_options(
        chip=_side(chip, max(own.halo for own in truths.values()) if positives == "truth" else 0),
        halo=str(reach),
        window=ring and astuple(ring),
        positives=positives,
        negatives=negatives,
    )
    known = {"features": band_choice.features_of(spectra), "label": Quantity(name="target")}
    how = {"reading": chosen.reading, "spectra": spectra, "chipping": chipping}
    recipe = recipe.model_copy(update=known | how)
    earlier = destination.old.scenes if destination.old is not None else {}
    masks: list[Masked] = []

    def stream() -> Iterator[Bags]:
        any_positive = bool(earlier)
        notes, pieces = journal.current.get().of(recipe), []
        for scene in chosen.found:
            own = truths[scene.name]
            pieces.append(
                Piece((scene, own), notes.of(scene.stamp, scene.name, own.halo, *own.targets))
            )
        task = partial(_cut, recipe, ring, device)
        results = spread(task, pieces, one_by_one=True, here=chosen.are_here(device))
        for arrays, scene in zip(
            track(results, "Cutting chips", len(pieces)), chosen.found, strict=True
        ):
            bags = _as_bags(arrays, scene, recipe)
            left_out.absorb(Tally.from_json(arrays["left_out"]))
            masks.append((scene.name, tuple(arrays["masks"])))
            if scene.name in earlier:
                _require_same(scene.name, bags.scenes[scene.name], earlier[scene.name], out)
            any_positive |= bool(bags.labels.any())
            if len(bags):
                yield thinned(bags, left_out)
        if not any_positive:
            remedy = (
                "Raise --negatives, or use --positives truth."
                if positives == "peaks"
                else "Check the truth."
            )
            lines = [
                "No chip is positive, and bags of a single class teach nothing.",
                *left_out.lines(),
            ]
            raise MismatchError("\n".join([*lines, remedy]))

    def finished() -> Recipe:
        return recipe.model_copy(update={"masks": common_masks(masks)})

    return destination.receive(stream(), recipe, finished, left_out)


def _cut(
    recipe: Recipe, ring: Ring | None, device: str | None, scene: Lone, truth: surveys.Truth
) -> journal.Kept:
    assert recipe.spectra
    cube, left_out = SceneCube.of(scene.open(), recipe.spectra, "The first scene"), Tally()
    with surveys.scanning(device) as scanner:
        background = background_of(cube, scanner, left_out)
        origin = Origin(background, imaged(truth.targets, cube, scanner, left_out), None)
        peaks = find_peaks(rx_strips(cube, background, scanner, ring))
        bags = Chipper(recipe, scanner, left_out).bags(scene.name, cube, origin, peaks, truth.halo)
    table = {
        name: own.to_numpy(str if own.dtype == "str" else None) for name, own in bags.table.items()
    }
    listed, scenes = origins.encode(bags.scenes, Path())
    plain = {"listed": listed, "masks": masks_of(cube.scene), "left_out": left_out.to_json()}
    return under("pixel", bags.instance_arrays()) | under("table", table) | scenes | plain


def _as_bags(arrays: journal.Kept, scene: Lone, recipe: Recipe) -> Bags:
    (origin,) = origins.decode(arrays["listed"], arrays, Path()).values()
    pixels: dict[str, Any] = within("pixel", arrays)
    return Bags(
        table=pd.DataFrame(within("table", arrays)),
        feature_names=recipe.feature_names,
        recipe=recipe,
        scenes={scene.name: replace(origin, source=scene.origin)},
        **pixels,
    )


def _side(typed: int | None, halo: int) -> int:
    """A chip at the truth is sure to hold its target only if it spans the halo."""
    needed = 2 * halo + 1
    if typed is not None and typed < needed:
        log.warning(
            "The truth may be %d pixels off, so a chip of %d may miss its target. It takes %d.",
            *(halo, typed, needed),
        )
    return max(surveys.USUAL_CHIP, needed) if typed is None else typed


def _require_same(name: str, new: Origin, old: Origin, store: object) -> None:
    same = np.allclose(new.background.mean, old.background.mean)
    if not (same and np.array_equal(new.targets.points, old.targets.points)):
        raise MismatchError(
            f"{store} holds chips of {name} with other pixels or truth. "
            "Rename the scene, or make the store again with --overwrite."
        )
