"""Which of a hyperspectral scene's bands are used, and which of another scene's are the same."""

import re
from collections.abc import Sequence

import numpy as np

from geomir.bags import Quantity, Spectra
from geomir.errors import MismatchError, UsageError, counted, listing
from geomir.readers.scene import Scene
from geomir.readers.wavelengths import name_of, nanometres

_RANGE = re.compile(r"(\d*\.?\d+) ?([a-zµμ]*) ?[-:] ?(\d*\.?\d+) ?([a-zµμ]*)")
_UNITS = ("nm", "um", "µm", "μm")
_SHIFT = 0.3
"""The share of the gap to the next band by which a band's centre may differ between scenes."""


def bands_of(scene: Scene) -> list[Quantity]:
    return [
        Quantity(name=str(name), wavelength_nm=scene.variables[name].attrs.get("wavelength_nm"))
        for name in scene.data_vars
    ]


def stored_bands(scene: Scene) -> list[str]:
    """List the names of all of a file's bands, with those that it calls bad."""
    return list(scene.encoding["bands"])


def trimmed(scene: Scene, typed: str | Sequence[str] | None) -> list[Quantity]:
    """Choose by names, ranges of wavelength like ``8-11.5um``, or numbers from 1 like ``5-60``."""
    bands, stored, wanted = bands_of(scene), stored_bands(scene), set()
    if typed is None:
        return bands
    for word in typed.split(",") if isinstance(typed, str) else map(str, typed):
        word = word.strip().casefold()
        found = {name for name in stored if name.casefold() == word}
        if not found and (match := _RANGE.fullmatch(f"{word}-{word}" if word.isdigit() else word)):
            found = _in_range(scene, *match.groups())
        if not found:
            raise MismatchError(
                f"{scene.attrs['name']} has no band {word!r} for --bands. It has {summary(bands)}. "
                "Give names, wavelengths like 8-11.5um, or band numbers like 5-60."
            )
        wanted |= found
    return [band for band in bands if band.name in wanted]


def _in_range(scene: Scene, low: str, low_unit: str, high: str, high_unit: str) -> set[str]:
    if not (low_unit or high_unit):
        stored = stored_bands(scene)
        sound = low.isdigit() and high.isdigit() and 0 < int(low) <= int(high) <= len(stored)
        return set(stored[int(low) - 1 : int(high)]) if sound else set()
    units = low_unit or high_unit, high_unit or low_unit
    if not set(units) <= set(_UNITS):
        raise UsageError(f"--bands takes wavelengths in nm or um, not {listing(set(units))}.")
    ends = [float(n) * nanometres([1], unit)[0] for n, unit in zip((low, high), units, strict=True)]  # type: ignore[index]
    return {
        band.name
        for band in bands_of(scene)
        if min(ends) - 0.01 <= (band.wavelength_nm or -1) <= max(ends) + 0.01
    }


def bins_of(scene: Scene, bands: Sequence[Quantity], size: int) -> tuple[int, ...]:
    """Group neighbours by `size`. A bin ends early at a gap, so it never spans one."""
    position = {name: number for number, name in enumerate(stored_bands(scene))}
    sizes: list[int] = []
    for before, band in zip([None, *bands], bands, strict=False):
        if before and sizes[-1] < size and position[band.name] == position[before.name] + 1:
            sizes[-1] += 1
        else:
            sizes.append(1)
    return tuple(sizes)


def features_of(spectra: Spectra) -> tuple[Quantity, ...]:
    features, unit = [], "apparent emissivity" if spectra.emissivity else ""
    for end, size in zip(np.cumsum(spectra.bins), spectra.bins, strict=True):
        own = spectra.bands[end - size : end]
        name, nm = own[0].name, own[0].wavelength_nm
        if size > 1:
            nm = nm and float(np.mean([band.wavelength_nm or nm for band in own]))
            name = name_of(nm) if nm else f"{name}..{own[-1].name}"
        features.append(Quantity(name=name, unit=unit, wavelength_nm=nm))
    return tuple(features)


def counterparts(scene: Scene, wanted: Sequence[Quantity], stored: int) -> list[str | None]:
    """Find the scene's own name for each band: by wavelength if both have one, or else by name."""
    own = bands_of(scene)
    centres = np.array([band.wavelength_nm or np.nan for band in own])
    if np.isnan(centres).any() or not all(band.wavelength_nm for band in wanted):
        numbered = all(re.fullmatch(r"band_\d+", band.name) for band in wanted)
        # Band 100 of 205 is not band 100 of 207.
        alike = not numbered or len(stored_bands(scene)) == stored
        return [band.name if alike and band.name in scene.data_vars else None for band in wanted]
    found: list[str | None] = []
    for band in wanted:
        nm = band.wavelength_nm or 0
        if band.name in scene.data_vars:
            found.append(band.name)
            continue
        nearest, *others = np.argsort(np.abs(centres - nm))[:3]
        gap = min([0.02 * nm, *np.abs(centres[others] - centres[nearest])])
        found.append(own[nearest].name if abs(centres[nearest] - nm) <= _SHIFT * gap else None)
    return found


def summary(bands: Sequence[Quantity]) -> str:
    centres = [band.wavelength_nm for band in bands if band.wavelength_nm]
    if centres:
        return f"{counted(len(bands), 'band')} from {min(centres):.5g} to {max(centres):.5g} nm"
    return (
        f"{counted(len(bands), 'band')} with no wavelengths ({listing((b.name for b in bands), 2)})"
    )
