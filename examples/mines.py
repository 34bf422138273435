"""From thermal scenes and rough GPS points to a ranked list of places to inspect, in Python.

    python examples/mines.py                          on a small simulated survey
    python examples/mines.py TRUTH SCENES NEW_SCENES  on your own files

It writes into the folder `example`.
"""

import sys
from pathlib import Path

import geomir
from geomir.simulate.surveys import Study

out = Path("example")

if len(sys.argv) == 4:
    truth, scenes, new_scenes = sys.argv[1:]
else:
    print("The data are simulated, and so are all the figures below.")
    Study(scenes=3).write(out)
    truth, scenes, new_scenes = out / "mines.geojson", out / "scenes", out / "unseen"

# A positive chip at each GPS point, and negative ones at the anomalies that are not mines.
bags = geomir.bag_chips(truth, scenes, emissivity=True, halo="0.45m")
print(bags)

# Each scene in turn is held out, and searched whole.
print(geomir.evaluate(bags, ["auto", "wdw"]))

model = geomir.train(bags)
survey = geomir.detect(new_scenes, model, out=out / "detections", overwrite=True)
print(survey)
print(survey.detections.head())
