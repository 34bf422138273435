"""``geomir demo``"""

import contextlib
import shlex
from pathlib import Path
from typing import Annotated

import typer

from geomir.cli import options as shared
from geomir.cli.options import option
from geomir.cli.printing import summary
from geomir.errors import UsageError


def demo(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="[aod]", help="Which job to show.")] = "aod",
    seed: shared.Seed = 0,
    device: shared.Device = "auto",
    out: Annotated[Path, option("DIR", "Where to leave the files.")] = Path("demo"),
    overwrite: shared.Overwrite = False,
    quiet: shared.Quiet = False,
) -> None:
    """Simulate MODIS and AERONET files, and map them.

    Example: geomir demo --out demo
    """
    if name != "aod":
        raise UsageError(f"There is no demo named {name}. There is aod.")
    if seed < 0:
        raise UsageError("--seed must be at least 0.")
    from geomir.workflows import demo as steps

    with steps.demo_folder(out, overwrite=overwrite) as scratch, contextlib.chdir(scratch):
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
    summary(f"{out}: look at {out / steps.PICTURE}, or open {out / steps.MAP} in QGIS", [])
