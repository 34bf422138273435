"""From county polygons, a NASS download and MODIS composites to a yield map, in Python.

    python examples/yields.py                        on a small simulated study
    python examples/yields.py COUNTIES NASS RASTERS  on your own files

It writes into the folder `example`.
"""

import sys
from pathlib import Path

import geomir
from geomir.simulate.crops import Study
from geomir.simulate.farmland import Farmland

out = Path("example")

if len(sys.argv) == 4:
    counties, nass, rasters = sys.argv[1:]
    to_map = rasters
else:
    print("The data are simulated, and so are all the figures below.")
    Study(Farmland(), years=4, counties_across=8).write(out)
    counties, nass, rasters = out / "counties.gpkg", out / "nass.csv", out / "modis"
    to_map = out / "unseen"

# One bag for each county and year: 100 pixels, each with its NDVI from April to September.
bags = geomir.bag_zones(counties, rasters, labels=nass, bands="ndvi", season="04-01:09-30")
print(bags)

# Next year's map is of a year that the model never saw, so that is what to hold out.
print(
    geomir.evaluate(
        bags, ["attention", "aggregated"], settings={"intervals": "none"}, cv="year", folds=2
    )
)

model = geomir.train(bags, "attention")
yields = geomir.predict_map(
    model, to_map, zones=counties, salience=True, out=out / "yield.tif", overwrite=True
)
print(yields.nlargest(3, "prediction"))
