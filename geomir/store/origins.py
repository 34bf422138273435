"""The part of a store of chips that describes their scenes."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from geomir.bags import Origin, Targets
from geomir.spectral import Background

GROUP = "scenes"
ARRAYS = {
    "mean": ("scene", "feature"),
    "scatter": ("scene", "feature", "other_feature"),
    "truth": ("truth_pixel", "scene_target_row_col"),
}


def encode(scenes: Mapping[str, Origin], store: Path) -> tuple[list[Any], dict[str, np.ndarray]]:
    """Give the scenes' attributes and arrays."""
    listed, origins = [], list(scenes.values())
    for name, origin in scenes.items():
        path = origin.source.resolve() if isinstance(origin.source, Path) else None
        # Both ways to a scene are kept, so the store may move with its scenes or without them.
        paths = [os.path.relpath(path, store)] if path and path.anchor == store.anchor else []
        paths += [str(path)] if path else []
        listed.append({"name": name, "pixels": origin.background.pixels, "paths": paths})
    truth = [
        np.column_stack([np.full(len(own.targets.row), n), *own.targets])
        for n, own in enumerate(origins)
    ]
    return listed, {
        "mean": np.stack([own.background.mean for own in origins]),
        "scatter": np.stack([own.background.scatter for own in origins]),
        "truth": np.concatenate(truth, dtype=np.int64),
    }


def decode(listed: list[Any], arrays: Mapping[str, np.ndarray], store: Path) -> dict[str, Origin]:
    scenes, truth = {}, arrays["truth"]
    for n, about in enumerate(listed):
        paths = [Path(os.path.normpath(store.resolve() / path)) for path in about["paths"]]
        scenes[about["name"]] = Origin(
            Background(about["pixels"], arrays["mean"][n], arrays["scatter"][n]),
            Targets(*truth[truth[:, 0] == n, 1:].T),
            next(filter(Path.exists, paths), paths[-1] if paths else None),
        )
    return scenes
