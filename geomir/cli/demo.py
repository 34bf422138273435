"""``geomir demo``"""

import contextlib
import shlex
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from geomir.cli import options as shared
from geomir.cli.options import option
from geomir.cli.printing import summary
from geomir.errors import UsageError, listing

_DEMOS = {"aod": "aerosol", "yield": "crops", "mines": "mines"}


def demo(
    context: typer.Context,
    name: Annotated[
        str, typer.Argument(metavar="[aod|yield|mines]", help="Which job to show.")
    ] = "aod",
    seed: shared.Seed = 0,
    device: shared.Device = "auto",
    out: Annotated[Path, option("DIR", "Where to leave the files.")] = Path("demo"),
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Simulate imagery and labels, and map them.

    Example: geomir demo yield --out demo
    """
    if name not in _DEMOS:
        raise UsageError(f"There is no demo named {name}. There are {listing(_DEMOS)}.")
    if seed < 0:
        raise UsageError("--seed must be at least 0.")
    from geomir.workflows import demos

    steps = import_module(f"{demos.__name__}.{_DEMOS[name]}")
    with demos.demo_folder(out, overwrite=overwrite) as scratch, contextlib.chdir(scratch):
        study = steps.simulate(Path(), seed)
        print(f"Simulated {study.summary()}. Every figure below is of simulated data.")
        for line in steps.COMMANDS:
            words = shlex.split(line)
            words += ["--device", device] * (device != "auto" and words[0] != "bag")
            print(f"\n$ geomir {shlex.join(words)}", flush=True)
            root = context.find_root().command
            if stopped := root.main(words + ["--quiet"] * quiet, "geomir", standalone_mode=False):
                raise typer.Exit(stopped)
        findings = steps.compare_with_truth(Path(), study)
    print("", *findings, sep="\n")
    summary(f"{out}: look at {out / demos.PICTURE}, or open {out / steps.MAP} in QGIS", [])
