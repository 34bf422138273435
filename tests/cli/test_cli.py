import re
import shlex
import subprocess
import sys

import pytest

from geomir.cli import app

HEAVY = {"numpy", "pandas", "torch", "xarray", "rasterio", "sklearn", "zarr", "dask", "scipy"}


def modules_after(code, folder=None):
    report = "\nimport sys; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code + report], capture_output=True, cwd=folder, check=True
    )
    return set(done.stdout.decode().splitlines()[-1].split())


def test_help_loads_nothing_heavy():
    code = "from geomir.cli import app; app(['bag', '--help'], standalone_mode=False)"
    assert not modules_after(code) & HEAVY


def test_bagging_loads_no_torch(study):
    loaded = modules_after("import geomir; geomir.bag_sites('aeronet', 'granules')", study.folder)
    assert loaded & {"torch", "sklearn", "pyhdf"} == {"pyhdf"}


def test_a_command_says_what_it_made_what_it_left_out_and_what_comes_next(cli, study):
    line = "bag", "--sites", study.folder / "aeronet", study.folder / "granules", "--out", "my bags"
    done = cli(*line)
    made, *left_out, following = done.out.splitlines()
    assert made.startswith(f"Wrote my bags: {len(study.bags)} bags")
    assert left_out == study.bags.left_out.lines() != []
    assert following == "Next: geomir evaluate 'my bags'"
    assert "Reading rasters" in done.err
    assert cli(*line, "--overwrite", "--quiet").err == ""


@pytest.mark.parametrize(
    ("line", "code", "message"),
    [
        ("bag {0}/granules", 2, "--sites"),
        ("bag --sites nowhere {0}/granules", 1, "nowhere does not exist"),
        ("bag --sites {0}/granules {0}/aeronet", 1, "No AERONET file or table of points"),
        (
            "bag --sites {0}/aeronet {0}/granules --season 04-01:09-30",
            2,
            "--season does not go with --sites",
        ),
        ("bag --zones a.gpkg {0}/granules --season April", 2, "like 10-01:07-31"),
        ("bag --zones a.gpkg {0}/granules --mask-values 1", 2, "--mask."),
        ("bag --sites {0}/aeronet", 1, "No raster was named"),
        ("bag --sites {0}/aeronet {0}/granules --radius 20miles", 2, "like 20km"),
        ("bag --sites {0}/aeronet {0}/granules --radius 5000km", 2, "--radius"),
        ("bag --sites {0}/aeronet {0}/granules --window 30", 2, "like 30min"),
        ("bag --sites {0}/aeronet {0}/granules --pixels some", 2, "--pixels some"),
        ("bag --sites {0}/aeronet {0}/granules --bands b9", 1, "no band 'b9'"),
        ("bag --sites {0}/aeronet {0}/granules --where site", 2, "KEY=VALUE"),
        ("bag --sites {0}/aeronet {0}/granules --out {0}/aod.zarr", 1, "--overwrite"),
        ("train {0}/aod.zarr --model forest", 2, "noisy-or"),
        ("train {0}/aod.zarr --model attention --set step=3", 2, "steps"),
        ("train {0}/aod.zarr --model attention --set steps=many", 2, "steps=many"),
        ("train {0}/aod.zarr --device tpu", 2, "'cuda'"),
        ("train {0}/aeronet", 1, "is not a bag store"),
        ("evaluate {0}/aod.zarr --cv month", 2, "place, year, blocks, random"),
        ("evaluate {0}/aod.zarr --cv year", 1, "of one year, 2019"),
        ("predict {0}/aod.zarr {0}/aod.safetensors", 1, "is a folder, not a model"),
        ("predict {0}/aod.safetensors {0}/aod.zarr --out a.xlsx", 2, ".gpkg"),
        ("map {0}/aod.safetensors {0}/unseen --crs mars", 2, "EPSG:32611"),
        ("map {0}/aod.safetensors {0}/unseen --out map.png", 2, "end in .tif"),
        ("bag --sites {0}/aeronet {0}/granules --bands b1 --bands b3", 2, "with commas"),
        ("train {0}/aod.zarr --model mean --model boosted", 2, "--model is given more than once"),
        ("train {0}/aod.safetensors", 1, "is a model, where bags are needed"),
        ("train {0}/aod.zarr --out {0}/aeronet --overwrite", 1, "is not a model, so"),
        ("detect {0}/aod.safetensors {0}/unseen", 2, "give it with --model"),
        ("evaluate {0}/aod.zarr --cv blocks --block 100", 2, "A bare number is metres"),
        ("map {0}/aod.safetensors {0}/unseen --bbox -118,33,-119,35", 2, "Swap them"),
        ("demo --out {0} --overwrite", 1, "not a demo's"),
    ],
)
def test_a_mistake_gets_a_message_and_writes_nothing(cli, study, tmp_path, line, code, message):
    done = cli(*shlex.split(line.format(shlex.quote(str(study.folder)))))
    assert (done.code, done.out) == (code, "")
    assert message in done.err
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("name", [command.name for command in app.registered_commands])
def test_every_help_has_an_example_of_options_that_exist(cli, name):
    shown = cli(name, "--help").out
    examples = re.findall(rf"geomir {name} .*", shown.partition("Example")[2].partition("\n\n")[0])
    assert examples
    assert set(re.findall(r"--[\w-]+", " ".join(examples))) <= set(
        re.findall(r"^  (--[\w-]+)", shown, re.M)
    )


def test_the_shell_completes_commands_and_options(cli, monkeypatch):
    monkeypatch.setenv("_GEOMIR_COMPLETE", "complete_bash")
    for typed, completed in (("geomir ev", "evaluate"), ("geomir bag --rad", "--radius")):
        monkeypatch.setenv("COMP_WORDS", typed)
        monkeypatch.setenv("COMP_CWORD", str(typed.count(" ")))
        assert cli().out.split() == [completed]


def test_the_next_command_trains_the_model_that_was_evaluated(cli, study):
    done = cli("evaluate", study.folder / "aod.zarr", "--model", "mean", "--set", "intervals=none")
    assert done.out.endswith("aod.zarr --model mean --set intervals=none\n")
