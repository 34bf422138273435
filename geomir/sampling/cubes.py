"""A scene as the cube of features that a recipe asks for, read window by window."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress

import numpy as np
import xarray as xr

from geomir import ragged
from geomir.bags import Quantity, Spectra, Tally
from geomir.errors import InputError, MismatchError, UsageError, listing
from geomir.readers.placing import Placement, placement_of
from geomir.readers.scene import Scene, masks_of, shape_of
from geomir.readers.stored import Band, read_together
from geomir.sampling import band_choice
from geomir.spectral import emissivity
from geomir.spectral.scanning import Strips, Window, live_bands, sample

_GROUND_KELVIN = 230, 360
"""What the ground can be. Radiance that is ten times too high or low falls outside."""
_UNITS = {0.01: "microflicks", 10.0: "µW/cm²/sr/nm", 0.001: "mW/m²/sr/µm", 1e4: "W/cm²/sr/µm"}
_SHORTEST_THERMAL_NM = 3000


@dataclass(frozen=True, eq=False)
class SceneCube:
    scene: Scene
    spectra: Spectra
    names: Sequence[str]
    """The scene's own names for the bands of `spectra`."""

    @classmethod
    def of(cls, scene: Scene, spectra: Spectra, wanted_by: str = "The model") -> "SceneCube":
        found = band_choice.counterparts(scene, spectra.bands, spectra.stored)
        names = list(filter(None, found))
        if len(set(names)) < len(found):
            lacking = [band.name for band, own in zip(spectra.bands, found, strict=True) if not own]
            raise _other_bands(scene, spectra.bands, wanted_by, lacking)
        cube = cls(scene, spectra, names)
        if dead := list(compress(names, ~cube.live())):
            raise MismatchError(
                f"{cube.label} has no data in {listing(dead, 4)}. {wanted_by} needs them. "
                "Make the bags without them, with --bands."
            )
        if spectra.emissivity:
            cube._check_temperature()
        return cube

    @property
    def label(self) -> str:
        return str(self.scene.attrs["name"])

    @cached_property
    def shape(self) -> tuple[int, int, int]:
        return *shape_of(self.scene), len(self.spectra.bins)

    @property
    def block(self) -> tuple[int, int]:
        return self.scene.encoding["block"]

    @cached_property
    def placement(self) -> Placement | None:
        return placement_of(self.scene)

    @property
    def pixel_area_m2(self) -> float:
        return self.placement.pixel_area_m2(self.shape) if self.placement else np.nan

    def __getitem__(self, window: Window) -> np.ndarray:
        """Give ``(row, column, feature)``. It lies band by band, as it was read."""
        rows, cols = (
            slice(*own.indices(n)[:2]) for own, n in zip(window, self.shape, strict=False)
        )
        planes = read_together(self._bands, rows, cols)
        if len(planes) > self.shape[2]:
            sizes = np.array(self.spectra.bins)
            planes = np.stack(
                [own.mean(axis=0) for own in np.split(planes, ragged.starts_of(sizes)[1:])]
            )
        if masks_of(self.scene):
            planes[:, self.scene.variables["mask"][rows, cols].values > 0] = np.nan
        pixels = np.moveaxis(planes, 0, 2)
        if self.spectra.emissivity:
            return emissivity.normalise(pixels, self._micrometres, self.spectra.emissivity)[0]
        return pixels

    def on_grid(self, strips: Strips, name: str) -> xr.DataArray:
        """Join strips of one value a pixel, with the scene's coordinates."""
        coords = self.scene.drop_vars("mask", errors="ignore").coords
        return xr.DataArray(np.concatenate(list(strips)), coords, ("y", "x"), name)

    def live(self) -> np.ndarray:
        """Find the bands that hold data. Thermal radiance is above zero."""
        pixels = self._sample
        return live_bands(
            np.where(pixels > 0, pixels, np.nan) if self.spectra.emissivity else pixels
        )

    @cached_property
    def _bands(self) -> list[Band]:
        return [self.scene.encoding["bands"][name] for name in self.names]

    @cached_property
    def _sample(self) -> np.ndarray:
        as_stored = {"bins": (1,) * len(self.names), "emissivity": None}
        return sample(replace(self, spectra=self.spectra.model_copy(update=as_stored)))

    @cached_property
    def _micrometres(self) -> np.ndarray:
        own = np.array([self.scene.variables[name].attrs["wavelength_nm"] for name in self.names])
        return ragged.means(own / 1000, np.array(self.spectra.bins))

    def _check_temperature(self) -> None:
        radiance = ragged.means(self._sample.T, np.array(self.spectra.bins)).T

        def kelvin(factor: float) -> float:
            implied = emissivity.normalise(radiance * factor, self._micrometres)[1]
            return float(np.nanmedian(implied)) if np.isfinite(implied).any() else np.nan

        low, high = _GROUND_KELVIN
        if not (kelvin(1) < low or kelvin(1) > high):
            return
        remedy = (
            "Bring it to that unit with --scale. Emissivity or temperature needs no --emissivity."
        )
        for factor, unit in _UNITS.items():
            if low <= kelvin(factor) <= high:
                scale = factor * self._bands[0].scale
                remedy = f"If it is in {unit}, --scale {scale:g} makes it {kelvin(factor):.0f} K."
        if (own := self._bands[0].scale) != 1 and low <= kelvin(1 / own) <= high:
            remedy = f"It was scaled by {own:g}, as its tags or the model said. Pass --scale 1."
        raise InputError(
            f"{self.label} implies a ground temperature of {kelvin(1):,.0f} K, so its radiance "
            f"is not in W/m²/sr/µm. {remedy}"
        )


def choose_spectra(
    scenes: Iterable[Scene],
    bands: str | Sequence[str] | None,
    bin_size: int,
    greatest_emissivity: float | None,
    left_out: Tally,
) -> Spectra:
    """Take the bands that were asked for, less those that are bad or dead in any of the scenes."""
    if bin_size < 1 or not 0 < (1 if greatest_emissivity is None else greatest_emissivity) <= 1:
        raise UsageError("--bin must be at least 1, and --max-emissivity above 0 and at most 1.")
    remaining = iter(scenes)
    first = next(remaining)
    chosen, stored = band_choice.trimmed(first, bands), len(band_choice.stored_bands(first))
    left_out.add("band", "listed as bad", stored - len(first.data_vars))
    left_out.add("band", "not chosen by --bands", len(first.data_vars) - len(chosen))
    if greatest_emissivity and any((b.wavelength_nm or 0) < _SHORTEST_THERMAL_NM for b in chosen):
        raise MismatchError(
            f"--emissivity needs thermal bands with wavelengths, and {first.attrs['name']} has "
            f"{band_choice.summary(chosen)}. Leave it out, or choose some like --bands 8-12um."
        )

    def spectra_of(bands: Sequence[Quantity]) -> Spectra:
        bins = band_choice.bins_of(first, bands, bin_size)
        return Spectra(bands=tuple(bands), stored=stored, bins=bins, emissivity=greatest_emissivity)

    for scene in chain([first], remaining):
        found = band_choice.counterparts(scene, chosen, stored)
        bad = set(band_choice.stored_bands(scene)) - set(scene.data_vars)
        absent = [band.name for band, own in zip(chosen, found, strict=True) if not own]
        if lacking := [name for name in absent if name not in bad]:
            whole = band_choice.bands_of(first)
            raise _other_bands(scene, whole, str(first.attrs["name"]), lacking)
        left_out.add("band", "listed as bad", len(absent))
        if chosen := list(compress(chosen, found)):
            live = SceneCube(scene, spectra_of(chosen), list(filter(None, found))).live()
            left_out.add_named("band", "with no data", (b.name for b in compress(chosen, ~live)))
            chosen = list(compress(chosen, live))
        if not chosen:
            lines = [f"{scene.attrs['name']} leaves no usable band.", *left_out.lines()]
            raise InputError("\n".join(lines))
    return spectra_of(chosen)


def _other_bands(
    scene: Scene, wanted: Sequence[Quantity], wanted_by: str, lacking: Sequence[str]
) -> MismatchError:
    return MismatchError(
        f"The bands of {scene.attrs['name']} differ: it has "
        f"{band_choice.summary(band_choice.bands_of(scene))}. {wanted_by} has "
        f"{band_choice.summary(wanted)}"
        + (f", with {listing(lacking, 3)}" if 0 < len(lacking) < len(wanted) else "")
        + ". Name only scenes of one sensor and processing"
        + (", or make the bags with --bands that all have." if wanted[0].wavelength_nm else ".")
    )
