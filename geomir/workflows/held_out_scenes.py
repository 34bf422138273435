"""Judging models of chips as they will be used: on the whole of a scene that they never saw."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from geomir.bags import Bags, Tally
from geomir.errors import InputError, MismatchError
from geomir.labels import Columns
from geomir.models.base import BagModel
from geomir.progress import track
from geomir.readers.lone import find_scenes, lone
from geomir.sampling.chips import imaged
from geomir.sampling.cubes import SceneCube
from geomir.sampling.targets import halo_pixels
from geomir.spectral.peaks import PeakFinder, find_peaks
from geomir.spectral.rx import Ring
from geomir.units import Halo
from geomir.validation.detections import Curve, curve_table
from geomir.workflows import surveys
from geomir.workflows.scans import Scan


class Trained(NamedTuple):
    name: str
    cv: str
    repeat: int
    model: BagModel
    unseen: Sequence[str]
    """The scenes that it was not trained on."""


class HeldOutScenes:
    """Finds the scenes of some chips, and their truth, before any model is fitted."""

    def __init__(
        self,
        bags: Bags,
        scenes: Any,
        truth: Any,
        columns: Columns,
        halo: str | float | None,
        left_out: Tally,
    ) -> None:
        recipe = bags.recipe
        assert recipe
        assert recipe.spectra
        assert recipe.chipping
        self.bags, self.left_out, self.chipping = bags, left_out, recipe.chipping
        self.spectra, reach = (
            recipe.spectra,
            Halo.of(recipe.chipping.halo if halo is None else halo),
        )
        given = [] if scenes is None else find_scenes(scenes, recipe.reading, Tally())
        moved, found = {scene.name: scene for scene in given}, []
        for name in bags.table["scene"].unique():
            source = bags.scenes[name].source
            if name not in moved and (
                source is None or not getattr(source, "exists", lambda: True)()
            ):
                raise InputError(
                    f"Scoring takes the whole of the scene {name}, which "
                    + ("was an array" if source is None else f"is no longer at {source}")
                    + ". Say where the scenes are with --scenes."
                )
            found.append(moved.get(name) or lone(source, recipe.reading, name))
        self.scenes = surveys.Scenes(found, recipe.reading, None)
        if truth is not None:
            self.truths = self.scenes.truth(truth, columns, reach, left_out)
        else:
            self.truths = {
                own.name: surveys.Truth(
                    bags.scenes[own.name].targets, halo_pixels(reach, own.open())
                )
                for own in found
            }

    def scores(self, trained: Sequence[Trained], device: str | None) -> pd.DataFrame:
        """Count the targets that each model, and RX, finds at each number of false alarms."""
        by_scene: Mapping[str, list[Trained]] = defaultdict(list)
        for own in trained:
            for name in own.unseen:
                by_scene[name].append(own)
        ring, tables = self.chipping.window and Ring(*self.chipping.window), []
        for scene in track(self.scenes.found, "Scanning scenes", len(self.scenes.found)):
            cube, models = (
                SceneCube.of(scene.open(), self.spectra, "The set of bags"),
                by_scene[scene.name],
            )
            finders = [PeakFinder() for _ in models]
            with surveys.scanning(device) as scanner:
                scan = Scan(cube, self.bags.scenes[scene.name].background, scanner)
                self._require_unchanged(scene.name, scan)
                targets = imaged(self.truths[scene.name].targets, cube, scanner, self.left_out)
                for strip in scan.by_models([own.model for own in models]) if models else ():
                    for layer, finder in enumerate(finders):
                        finder.add(strip[..., layer])
                peaks = {
                    own[:3]: finder.peaks() for own, finder in zip(models, finders, strict=True)
                }
                anomalies = find_peaks(scan.by_rx(ring))
            for cv in dict.fromkeys(own.cv for own in trained):
                peaks[surveys.LOCAL_RX if ring else surveys.RX, cv, 0] = anomalies
            for (name, cv, repeat), listed in peaks.items():
                curve = Curve.of(listed, targets, self.truths[scene.name].halo)
                table = curve_table(scene.name, curve, scan.background.pixels, cube.pixel_area_m2)
                tables.append(pd.DataFrame({"model": name, "cv": cv, "repeat": repeat, **table}))
        return pd.concat(tables, ignore_index=True).dropna(axis=1, how="all")

    def _require_unchanged(self, name: str, scan: Scan) -> None:
        now, then = scan.scanner.background(scan.cube), scan.background
        if now.pixels != then.pixels or not np.allclose(now.mean, then.mean):
            raise MismatchError(
                f"{scan.cube.label} is not the {name} that the chips were cut from. "
                "Name that one with --scenes, or make the bags again."
            )
