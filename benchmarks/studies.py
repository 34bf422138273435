"""The bags that the accuracy benchmarks share."""

import tempfile
from pathlib import Path

import geomir
from geomir.simulate.aerosol import Study
from geomir.simulate.world import World


def corn(data: Path, **options: str) -> geomir.Bags:
    """Give the real US corn yields of 2014 and 2015, with monthly NDVI."""
    zones, labels = data / "counties/cb_2018_us_county_5m.zip", data / "nass/county_corn_yield.csv"
    return geomir.bag_zones(zones, data / "ndvi", labels=labels, min_pixels=5, **options)


def aerosol(seed: int) -> geomir.Bags:
    """Simulate 25 sun photometers under 24 overpasses."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        Study(World(seed=seed), overpasses=24, sites_across=5).write(folder)
        return geomir.bag_sites(folder / "aeronet", folder / "granules")
