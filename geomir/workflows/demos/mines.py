"""The mine demo. The truth is GPS points up to two pixels off, and clutter outshines the mines."""

import shutil
from pathlib import Path

from geomir.simulate.minefield import Minefield
from geomir.simulate.surveys import Study
from geomir.validation.detections import found_at, targets_in
from geomir.workflows.demos import PICTURE
from geomir.workflows.detection import detect

BAGS, MODEL, TRUTH, MAP = (
    "mines.zarr",
    "mines.safetensors",
    "unseen_mines.geojson",
    "detections/line5.tif",
)
COMMANDS = (
    f"bag --truth mines.geojson scenes --emissivity --halo 0.45m --out {BAGS}",
    f"evaluate {BAGS} --model auto --model noisy-or --model mi-rvm --model wdw --out evaluation",
    f"train {BAGS} --out {MODEL}",
    f"detect unseen --model {MODEL} --truth {TRUTH} --out detections",
)


def simulate(folder: Path, seed: int = 0) -> Study:
    study = Study(Minefield(seed=seed))
    study.write(folder)
    return study


def compare_with_truth(folder: Path, study: Study) -> list[str]:
    """Show the unseen scene, and say what RX alone finds in it."""
    shutil.copy((folder / MAP).with_suffix(".png"), folder / PICTURE)
    scores = detect(folder / "unseen", emissivity=True, truth=folder / TRUTH, halo="0.45m").scores
    assert scores is not None
    return [
        f"In that scene, RX alone finds {found_at(scores)[10]:g} of the {targets_in(scores)} "
        "simulated mines at 10 false alarms."
    ]
