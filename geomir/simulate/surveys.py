"""A simulated mine survey, written as a team would have it: ENVI scenes and GPS points."""

from dataclasses import dataclass, field
from pathlib import Path

import geopandas
import numpy as np
from rasterio import Affine

from geomir.errors import counted
from geomir.simulate.minefield import PIXEL_M, WAVELENGTHS_UM, Minefield

_CRS = "EPSG:32611"
_GPS_ERROR_PIXELS = 2


@dataclass(frozen=True)
class Study:
    """Writes ``scenes/`` with ``mines.geojson``, and one more scene in ``unseen/``."""

    ground: Minefield = field(default_factory=Minefield)
    scenes: int = 4

    def summary(self) -> str:
        mines = counted(self.ground.mines, "mine")
        return f"{self.scenes + 1} thermal scenes of {len(WAVELENGTHS_UM)} bands, each with {mines}"

    def write(self, folder: Path) -> None:
        rng = np.random.default_rng(self.ground.seed)
        points = []
        for number in range(self.scenes + 1):
            flight, turn = self.ground.flight(number), float(rng.integers(-30, 30))
            corner = 612_000.0 + 200 * number, 3_830_000.0
            own = folder / ("scenes" if number < self.scenes else "unseen")
            own.mkdir(parents=True, exist_ok=True)
            write_envi(own / f"line{number + 1}", flight.radiance, corner, turn)
            grid = (
                Affine.translation(*corner)
                * Affine.rotation(turn)
                * Affine.scale(PIXEL_M, -PIXEL_M)
            )
            error = rng.uniform(-_GPS_ERROR_PIXELS, _GPS_ERROR_PIXELS, flight.mines.shape)
            points.append(
                geopandas.points_from_xy(*(grid * (flight.mines + 0.5 + error).T[::-1]), crs=_CRS)
            )
        for name, own_points in {"mines": points[:-1], "unseen_mines": points[-1:]}.items():
            table = geopandas.GeoDataFrame(geometry=np.concatenate(own_points), crs=_CRS)
            table.assign(simulated=True).to_file(folder / f"{name}.geojson", RFC7946="YES")


def write_envi(path: Path, radiance: np.ndarray, corner: tuple[float, float], turn: float) -> None:
    lines, samples, bands = radiance.shape
    place = f"UTM, 1, 1, {corner[0]}, {corner[1]}, {PIXEL_M}, {PIXEL_M}, 11, North, WGS-84"
    entries = {
        "description": "{Simulated by geomir. Radiance in W/m2/sr/um.}",
        "samples": samples,
        "lines": lines,
        "bands": bands,
        "header offset": 0,
        "data type": 4,
        "interleave": "bil",
        "byte order": 0,
        "map info": f"{{{place}, rotation={turn}}}",
        "wavelength units": "Micrometers",
        "wavelength": "{" + ", ".join(f"{own:.4f}" for own in WAVELENGTHS_UM) + "}",
    }
    header = "".join(f"{key} = {value}\n" for key, value in entries.items())
    path.with_suffix(".hdr").write_text(f"ENVI\n{header}")
    np.ascontiguousarray(radiance.transpose(0, 2, 1), "<f4").tofile(path.with_suffix(".img"))
