"""Gathering every pixel of many zones, against exactextract, rasterstats and bare decoding.

Run with `make benchmark`, or name some parts: `python benchmarks/zones.py kansas growth`.
The rasters are simulated int16 NDVI on MODIS's sinusoidal grid, tiled and compressed. The counties
are real, and are looked for in GEOMIR_TEST_DATA or ../shared/data. Peers get the zones already in
the rasters' CRS, and all sides must give the same values.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import rasterstats
import shapely
from exactextract import exact_extract
from scipy import ndimage
from timing import best_of, report

import geomir
from geomir.readers.modis.land import SINUSOIDAL

DATA = Path(os.environ.get("GEOMIR_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
PIXEL_M = 231.656358
DATES = 24
STRATEGIES = "feature-sequential", "raster-sequential"


def write_rasters(
    folder: Path, zones: geopandas.GeoDataFrame, pixel_m: float, compress: str
) -> list[Path]:
    west, south, east, north = zones.total_bounds
    width, height = int((east - west) / pixel_m) + 2, int((north - south) / pixel_m) + 2
    grid = rasterio.Affine(pixel_m, 0, west - 7, 0, -pixel_m, north + 7)
    rng = np.random.default_rng(0)
    patches = ndimage.zoom(rng.normal(5000, 1200, (height // 16 + 1, width // 16 + 1)), 16, order=1)
    scene = (patches[:height, :width] + rng.normal(0, 300, (height, width))).astype("int16")
    folder.mkdir()
    paths = [folder / f"ndvi_doy2020{1 + 8 * date:03}.tif" for date in range(DATES)]
    for date, path in enumerate(paths):
        about = (width, height, 1, SINUSOIDAL, grid, "int16", -3000)
        with rasterio.open(path, "w", "GTiff", *about, tiled=True, compress=compress) as raster:
            raster.write(scene + date, 1)
    return paths


def decode(paths: list[Path]) -> None:
    for path in paths:
        with rasterio.open(path) as raster:
            raster.read()


def with_exactextract(zones: geopandas.GeoDataFrame, paths: list[Path], strategy: str) -> list:
    """Give each zone's (date, pixel) values. It goes by area, so those half covered are taken."""
    rasters = list(map(str, paths))
    found = exact_extract(
        rasters, zones[["geometry"]], "values(min_coverage_frac=0.5)", strategy=strategy
    )
    return [[own for _, own in sorted(zone["properties"].items())] for zone in found]


def with_rasterstats(zones: geopandas.GeoDataFrame, paths: list[Path]) -> list:
    each = [rasterstats.zonal_stats(zones, path, stats="count", raster_out=True) for path in paths]
    return [
        [date["mini_raster_array"].compressed() for date in zone]
        for zone in zip(*each, strict=True)
    ]


def compare(
    name: str, zones: geopandas.GeoDataFrame, paths: list[Path], *, sparing: int = 1
) -> None:
    """Time every side. rasterstats takes a zone at a time, so it can be timed on every nth."""
    ours = partial(geomir.bag_zones, zones, paths, key="key", pixels="all")
    ours_s, floor_s = best_of(3, ours), best_of(3, partial(decode, paths))
    report(name, ours_s, "decoding", floor_s, f"{ours_s / floor_s:.2f}x the time")
    bags = ours()

    jobs = [partial(with_exactextract, zones, paths, strategy) for strategy in STRATEGIES]
    peer_s, fastest = min((best_of(1, job), n) for n, job in enumerate(jobs))
    peer_s = min(peer_s, best_of(2 if peer_s < 30 else 0, jobs[fastest]))
    last_date = np.concatenate([zone[-1] for zone in jobs[fastest]()])
    if not np.isclose(last_date.mean(), bags.features[:, -1].mean(dtype=float), rtol=0.002):
        sys.exit("exactextract found other values.")
    report("", ours_s, "exactextract", peer_s, f"{peer_s / ours_s:.1f}x as fast")

    some, own, found = zones[::sparing], dict(zip(bags.table["zone"], bags, strict=True)), []
    peer_s = sparing * best_of(1, lambda: found.extend(with_rasterstats(some, paths)))
    for key, values in zip(some["key"], found, strict=True):
        if len(values[0]) and not np.array_equal(own[key].T, values):
            sys.exit(f"rasterstats found other values in {key}.")
    report("", ours_s, "rasterstats", peer_s, f"{peer_s / ours_s:.1f}x as fast")


def counties(name: str) -> geopandas.GeoDataFrame:
    zones = geopandas.read_file(DATA / "yield/counties" / name)
    zones = zones[~zones["STATEFP"].isin(["02", "15", "60", "66", "69", "72", "78"])]
    return zones.assign(key=zones["GEOID"]).to_crs(SINUSOIDAL)


def kansas(folder: Path) -> None:
    zones = counties("kansas_counties.gpkg")
    for compress in ("lzw", "deflate"):
        paths = write_rasters(folder / compress, zones, PIXEL_M, compress)
        compare(f"105 Kansas counties, {compress}", zones, paths)


def nation(folder: Path) -> None:
    zones = counties("cb_2018_us_county_5m.zip")
    paths = write_rasters(folder / "nation", zones, 4 * PIXEL_M, "lzw")
    compare(f"{len(zones):,} counties at 1 km, lzw", zones, paths, sparing=20)


def fields(folder: Path) -> None:
    rng = np.random.default_rng(0)
    x, y = (np.mgrid[:400, :250].reshape(2, -1) + rng.random((2, 100_000)) / 5) * 1300
    shapes = shapely.buffer(
        shapely.points(x - 8.5e6, y + 4.2e6), rng.uniform(300, 500, len(x)), quad_segs=2
    )
    zones = geopandas.GeoDataFrame(
        {"key": np.arange(len(x)).astype(str)}, geometry=shapes, crs=SINUSOIDAL
    )
    compare(
        "100,000 fields, lzw",
        zones,
        write_rasters(folder / "fields", zones, PIXEL_M, "lzw"),
        sparing=400,
    )


def growth(folder: Path) -> None:
    """Run the whole command, with 100 pixels a bag, on rasters of 1 and 10 times the pixels."""
    zones = counties("kansas_counties.gpkg")
    zones.to_file(folder / "zones.gpkg")
    # A process of its own is started for each, since peak memory only ever rises.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, "
        "capture_output=True); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    for times in (1, 10):
        rasters = folder / f"times{times}"
        paths = write_rasters(rasters, zones, PIXEL_M / np.sqrt(times), "lzw")
        command = [
            "-m",
            "geomir",
            "bag",
            "--zones",
            folder / "zones.gpkg",
            rasters,
            "--out",
            f"{rasters}.zarr",
        ]
        peaks: list[bytes] = []
        run = partial(
            subprocess.check_output, [sys.executable, "-c", measure, sys.executable, *command]
        )
        seconds = best_of(1, lambda run=run, peaks=peaks: peaks.append(run()))
        peak = f"peak {int(peaks[0]) / 1024:.0f} MiB"
        report(
            f"the command, {times} times the pixels",
            seconds,
            "decoding",
            best_of(1, partial(decode, paths)),
            peak,
        )


def main() -> None:
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (kansas, nation, fields, growth)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
