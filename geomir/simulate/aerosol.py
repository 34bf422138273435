"""A whole simulated aerosol study: a summer of granules over a network of sun photometers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from geomir import sphere
from geomir.errors import counted
from geomir.progress import track
from geomir.readers.modis.products import GRANULE_S
from geomir.simulate import orbit
from geomir.simulate.granules import write_granule
from geomir.simulate.photometers import CHANNELS_NM, write_aeronet
from geomir.simulate.world import World

FIRST_DAY = np.datetime64("2019-06-01")

_DAYS_APART = 3
_SPACING_KM = 46.0
_PHOTOMETER_ERROR = 0.008


@dataclass(frozen=True)
class Study:
    """One Aqua overpass every third day, and one more that no photometer saw."""

    world: World
    overpasses: int = 36
    sites_across: int = 6

    @property
    def days(self) -> range:
        return range(0, self.overpasses * _DAYS_APART, _DAYS_APART)

    @property
    def unseen_day(self) -> int:
        return self.days.stop

    def summary(self) -> str:
        sites = counted(self.sites_across**2, "sun photometer")
        return f"{counted(self.overpasses + 1, 'MODIS granule')} and {sites}"

    def write(self, folder: Path) -> None:
        """Fill ``granules/``, ``aeronet/`` and ``unseen/``."""
        for name in ("granules", "aeronet", "unseen"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        for day in track([*self.days, self.unseen_day], "Simulating", self.overpasses + 1):
            self._write_granule(folder / ("granules" if day in self.days else "unseen"), day)
        self._write_photometers(folder / "aeronet")

    def _overpass(self, day: int) -> tuple[np.datetime64, float]:
        """Give the granule's start, and how far the track lies from the middle of the region."""
        offset_km = np.random.default_rng([self.world.seed, day, 1]).uniform(-650, 650)
        hours = 13.5 - self.world.lon / 15 + offset_km / 1250
        return FIRST_DAY + np.timedelta64(day * 1440 + round(hours * 12) * 5, "m"), offset_km

    def _write_granule(self, folder: Path, day: int) -> None:
        world, (start, offset_km) = self.world, self._overpass(day)
        side_km = (self.sites_across + 1.5) * _SPACING_KM
        middle = start + np.timedelta64(GRANULE_S // 2, "s")
        swath = orbit.swath(world.lon, world.lat, middle, offset_km=offset_km, side_km=side_km)
        cloudy = world.clouds(day, swath.lon, swath.lat)[1]
        write_granule(folder, swath, world.reflectance(day, swath), cloudy, start)

    def _write_photometers(self, folder: Path) -> None:
        world, rng = self.world, np.random.default_rng([self.world.seed, 2])
        steps = np.mgrid[: self.sites_across, : self.sites_across].reshape(2, -1)
        km = (steps - (self.sites_across - 1) / 2) * _SPACING_KM + rng.uniform(
            -2.5, 2.5, steps.shape
        )
        north, east = km * 1000 / sphere.METRES_PER_DEGREE
        lon, lat = world.lon + east / np.cos(np.radians(world.lat + north)), world.lat + north
        minutes = np.arange(-90, 91, 15).astype("timedelta64[m]")
        times = np.array([self._overpass(day)[0] + minutes for day in self.days], "datetime64[s]")
        aod, slope, overcast = np.array(
            [
                (world.aod(d, lon, lat), world.angstrom(d, lon, lat), world.clouds(d, lon, lat)[1])
                for d in self.days
            ]
        ).transpose(1, 2, 0)
        for n in range(len(lon)):
            spectra = aod[n, :, None] * (np.array(CHANNELS_NM) / 550) ** -slope[n, :, None]
            depths = spectra[:, None] + rng.normal(
                0, _PHOTOMETER_ERROR, (*times.shape, len(CHANNELS_NM))
            )
            depths[rng.random(depths.shape) < 0.02] = np.nan
            read = rng.random(times.shape) < np.where(overcast[n], 0.1, 0.85)[:, None]
            write_aeronet(
                folder, f"Simulated_{n + 1:02}", lon[n], lat[n], times[read], depths[read]
            )
