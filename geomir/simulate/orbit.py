"""How MODIS sees the ground: a mirror sweeps ten detectors across an orbit 705 km up."""

from dataclasses import dataclass

import numpy as np

from geomir import sphere
from geomir.readers import angles
from geomir.readers.modis.products import ROWS_PER_SCAN

FRAMES = 1354
SCANS = 203
SCAN_S = 1.4771

_HEIGHT_KM = 705.0
_EARTH_KM = sphere.EARTH_RADIUS_M / 1000
_HEADING = np.radians(-12)


@dataclass(frozen=True)
class Swath:
    """Positions and angles in degrees for each 1 km pixel, and the time of each scan."""

    lon: np.ndarray
    lat: np.ndarray
    sza: np.ndarray
    saa: np.ndarray
    vza: np.ndarray
    vaa: np.ndarray
    scan_times: np.ndarray


def swath(
    lon: float,
    lat: float,
    time: np.datetime64,
    *,
    offset_km: float = 0.0,
    side_km: float | None = None,
) -> Swath:
    """Fly past a place at `time`, with it `offset_km` to the right of the track.

    The result is a whole granule, or a subset of about `side_km` square around the place.
    """
    up, east = sphere.to_vectors(lon, lat), sphere.to_vectors(lon + 90, 0.0)
    ahead = np.cos(_HEADING) * np.cross(up, east) + np.sin(_HEADING) * east
    nadir = _turn(up, np.cross(ahead, up), -offset_km / _EARTH_KM)
    right = np.cross(ahead, nadir)

    scans = SCANS if side_km is None else int(side_km // ROWS_PER_SCAN)
    from_middle = np.arange(scans) - (scans - 1) / 2
    travelled = (from_middle * ROWS_PER_SCAN / _EARTH_KM)[:, None, None, None]
    under, forward = _turn(nadir, ahead, travelled), _turn(ahead, -nadir, travelled)
    detector = ((np.arange(ROWS_PER_SCAN) - 4.5) / _HEIGHT_KM)[:, None, None]
    sight = _turn(
        _turn(-under, right, _mirror_angles(offset_km, side_km)[:, None]), forward, detector
    )

    satellite = under * (1 + _HEIGHT_KM / _EARTH_KM)
    along = np.einsum("...i,...i", sight, satellite)
    distance = -along - np.sqrt(along**2 - (1 + _HEIGHT_KM / _EARTH_KM) ** 2 + 1)
    ground = (satellite + sight * distance[..., None]).reshape(scans * ROWS_PER_SCAN, -1, 3)
    # Rounded as the files will hold them, so that the truth can be looked up from a bag's pixels.
    lons, lats = (degrees.astype(np.float32).astype(float) for degrees in sphere.to_degrees(ground))
    times = time + (from_middle * SCAN_S * 1000).astype("timedelta64[ms]")
    sun = angles.sun_direction(np.repeat(times, ROWS_PER_SCAN))[:, None]
    sza, saa = angles.seen_from(lons, lats, sun)
    vza, vaa = angles.seen_from(lons, lats, -sight.reshape(ground.shape))
    return Swath(lons, lats, sza, saa, vza, vaa, times)


def _turn(start: np.ndarray, towards: np.ndarray, angle: np.ndarray | float) -> np.ndarray:
    return start * np.cos(angle) + towards * np.sin(angle)


def _mirror_angles(offset_km: float, side_km: float | None) -> np.ndarray:
    mirror = (np.arange(FRAMES) - (FRAMES - 1) / 2) / _HEIGHT_KM
    if side_km is None:
        return mirror
    across_km = _EARTH_KM * (np.arcsin((1 + _HEIGHT_KM / _EARTH_KM) * np.sin(mirror)) - mirror)
    kept = mirror[np.abs(across_km - offset_km) <= side_km / 2]
    return kept[: len(kept) // 5 * 5]
