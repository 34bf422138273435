"""From MODIS granules and AERONET files to an aerosol map, in Python.

    python examples/aerosol.py                        on a small simulated study
    python examples/aerosol.py AERONET_DIR MODIS_DIR  on your own files

It writes into the folder `example`.
"""

import sys
from pathlib import Path

import geomir
from geomir.simulate.aerosol import Study
from geomir.simulate.world import World

out = Path("example")

if len(sys.argv) == 3:
    labels, granules, to_map = sys.argv[1], sys.argv[2], sys.argv[2]
else:
    print("The data are simulated, and so are all the figures below.")
    Study(World(), overpasses=16, sites_across=4).write(out)
    labels, granules, to_map = out / "aeronet", out / "granules", out / "unseen"

# One bag for each overpass of each photometer: 100 clear pixels within 20 km, and the AOD then.
bags = geomir.bag_sites(labels, granules, radius="20km", out=out / "aod.zarr", overwrite=True)
print(bags)

# Whole sites are held out, and the mean and location alone are always among the rows.
print(geomir.evaluate(bags, ["attention", "aggregated"], settings={"intervals": "none"}, folds=3))

model = geomir.train(bags, "attention", out=out / "aod.safetensors", overwrite=True)
salience = model.salience(bags[:1])
print(f"The first bag's most trusted pixel has {salience.max():.1%} of its weight.")

aod = geomir.predict_map(model, to_map, composite="mean", out=out / "map.tif", overwrite=True)
print(f"Mean AOD on the map: {aod['prediction'].mean():.3f}. Look at {out / 'map.png'}.")
