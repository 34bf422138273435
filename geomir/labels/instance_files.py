"""The files that ready-made bags come in: tables, and the arrays of benchmarks."""

from pathlib import Path

import numpy as np
import pandas as pd
import scipy.io

from geomir.errors import InputError, blaming, listing
from geomir.files import PathLike, as_list, find_files
from geomir.labels import keyed, table_files
from geomir.labels.tables import Table, find_column, simplified

KEYS = ("bagid", "bag", "bagname", *keyed.KEYS)


def open_instances(given: PathLike | pd.DataFrame, key: str, name: str) -> Table:
    if isinstance(given, pd.DataFrame):
        return table_files.from_frame(given, name)
    path, *others = find_files(as_list(given))
    if others:
        raise InputError(f"{listing(as_list(given))} is {len(others) + 1} files. Name one table.")
    if path.suffix.lower() == ".npz":
        return _of_arrays(path)
    if path.suffix.lower() == ".mat":
        return _of_matrix(_matlab_matrix(path), path)
    usual = [simplified(key).replace(" ", "")] if key else KEYS
    if (matrix := table_files.read_matrix(path)) is not None:
        return _of_matrix(matrix, path)
    return table_files.read_table(
        path, lambda cells: cells if len(cells) > 1 and find_column(cells, usual) else None
    )


def _of_arrays(path: Path) -> Table:
    """Read ``X(instance, feature)``, each row's ``bag``, and each bag's ``y``."""
    remedy = (
        "Save the arrays X (instance, feature), bag (one for each instance) and y (one for each "
        "bag) with numpy.savez."
    )
    with blaming(path, remedy), np.load(path, allow_pickle=False) as arrays:
        table_files.require_small_zip(path)
        features, (bags, owner) = arrays["X"], np.unique(arrays["bag"], return_inverse=True)
        frame = pd.DataFrame(features, columns=[f"x{n}" for n in range(features.shape[1])])
        about = {"bag": bags[owner]}
        if "y" in arrays:
            about["label"] = arrays["y"].reshape(len(bags))[owner]
        return table_files.from_frame(frame.assign(**about), str(path))


def _matlab_matrix(path: Path) -> np.ndarray:
    with blaming(path, "Save it again, with -v7 and not -v7.3."):
        found = [own for own in scipy.io.loadmat(path).values() if np.ndim(own) == 2]
    if len(found := [own for own in found if own.dtype.kind in "fiu" and own.shape[1] > 2]) != 1:
        raise InputError(f"{path} does not hold one matrix of bag id, features and label.")
    return found[0]


def _of_matrix(matrix: np.ndarray, path: Path) -> Table:
    """Name the columns of the layout that regression benchmarks come in."""
    names = ["bag", *(f"x{n}" for n in range(matrix.shape[1] - 2)), "label"]
    frame = pd.DataFrame(matrix.astype(float), columns=names)
    return table_files.from_frame(frame.assign(bag=frame["bag"].map("{:.15g}".format)), str(path))
