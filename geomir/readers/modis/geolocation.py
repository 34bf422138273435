"""Where each 1 km pixel lies and how it was lit and seen, from every point or from tie points."""

from functools import cached_property

import numpy as np

from geomir import sphere
from geomir.errors import InputError
from geomir.readers import angles
from geomir.readers.hdf4 import Hdf4File
from geomir.readers.modis import products


class EveryPoint:
    """Geolocation as MOD03 holds it. The 500 m product has the same, without the angles."""

    def __init__(self, file: Hdf4File) -> None:
        self.file = file
        self.has_angles = all(name in file.shapes for name in products.ANGLE_DATASETS)

    def position(self, rows: np.ndarray, cols: np.ndarray) -> dict[str, np.ndarray]:
        lon, lat = self._planes
        return _without_fill(lon[rows, cols], lat[rows, cols])

    def angles(self, rows: np.ndarray, cols: np.ndarray) -> list[np.ndarray]:
        """Give the sun's zenith and azimuth, then the satellite's."""
        return [
            _degrees(self.file, name, self.file.pick(name, rows, cols)[0])
            for name in products.ANGLE_DATASETS
        ]

    @cached_property
    def _planes(self) -> tuple[np.ndarray, np.ndarray]:
        return self.file.read("Longitude"), self.file.read("Latitude")


class TiePoints:
    """Geolocation interpolated from every fifth pixel, as the 1 km product holds it."""

    def __init__(self, file: Hdf4File, shape: tuple[int, int]) -> None:
        self.file, self.shape = file, shape
        self.has_angles = all(name in file.shapes for name in products.ANGLE_DATASETS)
        rows, cols = file.shapes["Latitude"]
        whole_scans = rows * products.TIE_STEP == shape[0] and not shape[0] % products.ROWS_PER_SCAN
        if not whole_scans or cols < 2 or abs(cols - shape[1] / products.TIE_STEP) > 1:
            raise InputError(
                f"{file.path} has {rows} x {cols} tie points, which do not fit its "
                f"{shape[0]} x {shape[1]} pixels. Order it again as whole scans."
            )

    def position(self, rows: np.ndarray, cols: np.ndarray) -> dict[str, np.ndarray]:
        lon, lat = sphere.to_degrees(self._interpolate(self._places, rows, cols))
        return {"lon": lon, "lat": lat}

    def angles(self, rows: np.ndarray, cols: np.ndarray) -> list[np.ndarray]:
        """Give the sun's zenith and azimuth, then the satellite's."""
        both = self._interpolate(self._directions, rows, cols)
        return [*angles.from_direction(both[:, :3]), *angles.from_direction(both[:, 3:])]

    @cached_property
    def _places(self) -> np.ndarray:
        return sphere.to_vectors(
            **_without_fill(self.file.read("Longitude"), self.file.read("Latitude"))
        )

    @cached_property
    def _directions(self) -> np.ndarray:
        sza, saa, vza, vaa = (
            _degrees(self.file, name, self.file.read(name)) for name in products.ANGLE_DATASETS
        )
        return np.concatenate([angles.to_direction(sza, saa), angles.to_direction(vza, vaa)], -1)

    @cached_property
    def _first_frames(self) -> list[np.ndarray]:
        """Give the column at which each row of pixels, and of tie points, starts in the swath."""
        if products.FIRST_FRAMES[0] not in self.file.shapes:
            return [np.zeros(self.shape[0]), np.zeros(self.shape[0] // products.TIE_STEP)]
        return [self.file.read(name).astype(float) for name in products.FIRST_FRAMES]

    def _interpolate(self, ties: np.ndarray, rows: np.ndarray, cols: np.ndarray) -> np.ndarray:
        """Interpolate vectors within each scan. Scans overlap, so none borrows from the next."""
        first_pixel, first_tie = self._first_frames
        scan, detector = np.divmod(rows, products.ROWS_PER_SCAN)
        across = (first_pixel[rows] + cols - products.TIE_FIRST) / products.TIE_STEP
        width = ties.shape[1]
        ties = ties.reshape(-1, ties.shape[-1])

        def on_tie_row(row: np.ndarray) -> np.ndarray:
            column = across - first_tie[row]
            left = np.clip(column.astype(int), 0, width - 2)
            near, far = (ties.take(row * width + left + step, axis=0) for step in (0, 1))
            return near + (far - near) * (column - left)[:, None]

        upper, lower = on_tie_row(2 * scan), on_tie_row(2 * scan + 1)
        along = (detector - products.TIE_FIRST) / products.TIE_STEP
        along[first_pixel[rows] < 0] = np.nan
        return upper + (lower - upper) * along[:, None]


def _without_fill(lon: np.ndarray, lat: np.ndarray) -> dict[str, np.ndarray]:
    known = (np.abs(lon) <= 180) & (np.abs(lat) <= 90)
    return {"lon": np.where(known, lon, np.nan), "lat": np.where(known, lat, np.nan)}


def _degrees(file: Hdf4File, name: str, stored: np.ndarray) -> np.ndarray:
    degrees = stored * np.float32(file.attributes(name).get("scale_factor", 0.01))
    return np.where(np.abs(degrees) <= 180.001, degrees, np.nan)
