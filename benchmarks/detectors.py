"""Every detector on the real airport scenes, through the command line.

    python benchmarks/detectors.py DATA [MODEL...]

DATA holds ``scenes/abu-airport-*.mat`` and ``implants-airport.csv``. Each scene in turn is held
out, and the figure is targets found at 10 false alarms a scene.
"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io
from scipy import ndimage

import geomir
from geomir.cli import run

AIRPORTS = [f"abu-airport-{number}" for number in (1, 2, 3)]
MODELS = ["auto", "mi-ace", "mi-smf", "wdw", "noisy-or", "mi-rvm", "diverse-density", "rsf-mil"]
MODELS += ["attention"]
SOURCE = "abu-airport-3", 80, 57
"""The pixel whose spectrum is implanted."""


def command(*words: object) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        try:
            run([*map(str, words), "--overwrite", "--quiet"])
        except SystemExit as stop:
            if stop.code:
                raise


def load(data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    arrays = scipy.io.loadmat(data / "scenes" / f"{name}.mat")
    return arrays["data"], arrays["map"]


def shifted_points(masks: dict[str, np.ndarray], seed: int) -> pd.DataFrame:
    """Give each object's centroid, moved by up to 2 rows and columns."""
    rng, tables = np.random.default_rng(seed), []
    for name, mask in masks.items():
        objects, count = ndimage.label(mask, np.ones((3, 3)))
        centres = np.round(ndimage.center_of_mass(mask, objects, range(1, count + 1))).astype(int)
        moved = np.clip(centres + rng.integers(-2, 3, (count, 2)), 0, np.array(mask.shape) - 1)
        tables.append(pd.DataFrame(moved, columns=["row", "col"]).assign(scene=name))
    return pd.concat(tables)


def save(folder: Path, scenes: dict[str, tuple[np.ndarray, np.ndarray]]) -> Path:
    folder.mkdir()
    for name, (cube, mask) in scenes.items():
        scipy.io.savemat(folder / f"{name}.mat", {"data": cube, "map": mask})
    return folder


def implanted(data: Path, folder: Path) -> pd.DataFrame:
    """Mix a tenth of one spectrum into 45 single pixels, and give their shifted truth."""
    table, scenes = pd.read_csv(data / "implants-airport.csv"), {}
    spectrum = load(data, SOURCE[0])[0][SOURCE[1:]]
    for name, own in table.groupby("scene"):
        cube = load(data, name)[0].astype(np.float32)
        mask, at = np.zeros(cube.shape[:2], np.uint8), (own["row"], own["col"])
        cube[at], mask[at] = 0.9 * cube[at] + 0.1 * spectrum, 1
        scenes[name] = cube, mask
    save(folder, scenes)
    return table[["scene"]].assign(row=table["truth_row"], col=table["truth_col"])


def found(scenes: Path, points: pd.DataFrame, models: list[str], clean: bool = False) -> pd.Series:
    """Train on the points, and score against the masks in the scenes' own files."""
    truth, bags, out = (scenes.parent / name for name in ("points.csv", "bags.zarr", "evaluation"))
    points.to_csv(truth, index=False)
    command("bag", "--truth", truth, scenes, "--out", bags)
    if clean:
        # The implanted spectrum's own pixel lies in a negative chip. No command drops one bag.
        chips = geomir.open_bags(bags)
        near = (chips.table[["row", "col"]] - list(SOURCE[1:])).abs().max(axis=1) <= 3
        dirty = near & (chips.table["scene"] == SOURCE[0]) & (chips.labels == 0)
        assert dirty.any()
        metrics = geomir.evaluate(chips[~dirty], models, truth=scenes).metrics
    else:
        command(
            "evaluate", bags, *(f"--model={own}" for own in models), "--truth", scenes, "--out", out
        )
        metrics = pd.read_csv(out / "metrics.csv")
    return metrics.set_index("model")["found_at_10"].dropna()


def over_seeds(folder: Path, scenes: dict, models: list[str], seeds: int = 10) -> pd.DataFrame:
    masks = {name: mask for name, (_, mask) in scenes.items()}
    save(folder, scenes)
    return pd.DataFrame(
        [found(folder, shifted_points(masks, seed), models) for seed in range(seeds)]
    )


def main(data: Path, models: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        aircraft = over_seeds(folder / "air", {name: load(data, name) for name in AIRPORTS}, models)
        cube, mask = load(data, "hydice")
        halves = {"north": (cube[:40], mask[:40]), "south": (cube[40:], mask[40:])}
        points = implanted(data, folder / "implants")
        table = {
            "aircraft of 31": aircraft.mean(),
            "least": aircraft.min(),
            "most": aircraft.max(),
            "clean implants of 45": found(folder / "implants", points, models, clean=True),
            "dirty": found(folder / "implants", points, models),
            "HYDICE of 10": over_seeds(folder / "hydice", halves, models).mean(),
        }
    print(pd.DataFrame(table).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or MODELS)
