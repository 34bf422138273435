"""The default model on the real aerosol bags, beside NASA's own retrieval.

python benchmarks/socal.py DATA
"""

import sys
from pathlib import Path

import geomir

folder = Path(sys.argv[1], "socal")
bags = geomir.bag_sites(folder / "aeronet", folder / "scenes")
print(geomir.evaluate(bags, compare=folder / "myd04_3k"))
