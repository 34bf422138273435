"""Every command and code block in the manual runs, on a small simulated study."""

import re
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path

import pandas as pd
import psutil
import pytest
import rioxarray  # noqa: F401
import yaml
from support import sites_at, write_houses
from support_photos import write_encoder
from support_web import Aeronet, Earthdata, Nass, Stac

import geomir
from geomir.models import MODELS, auto, loop, model_class
from geomir.sampling import workers
from geomir.workflows import photo_bags

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(sh|python|yaml|csv)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


RUN_HERE = [page for page in PAGES if blocks(page) and page.name != "extending.md"]


def hurry(monkeypatch, epochs):
    """Skill is tested elsewhere."""
    train = loop.Course.__call__

    def briefly(course, pupils):
        return train(replace(course, schedule=replace(course.schedule, epochs=epochs)), pupils)

    monkeypatch.setattr(loop.Course, "__call__", briefly)


def serve(server, folder, monkeypatch):
    """Offer the simulated studies as the services would, and point the catalog at them."""
    nasa, stac, yields = (
        Earthdata(server),
        Stac(server),
        pd.read_csv(folder / "nass.csv", dtype=str),
    )
    for path in (folder / "granules").iterdir():
        start = pd.to_datetime(path.name.split(".A")[1][:12], format="%Y%j.%H%M")
        nasa.add(path.name, path.read_bytes(), start)
    for path in (folder / "modis").iterdir():
        day = pd.to_datetime(path.name.split(".A")[1][:7], format="%Y%j")
        nasa.add(path.name, path.read_bytes(), day, version="061")
        if day.month == 7:
            geomir.open_scene(path)["nir"].drop_vars("mask").rio.to_raster(folder / "nir.tif")
            stac.add(path.stem, f"{day:%F}", [-180, -90, 180, 90], {"nir": folder / "nir.tif"})
    names = {"Year": "year", "Geo Level": "agg_level_desc", "Data Item": "short_desc"}
    Nass(server, yields.rename(columns=names).assign(source_desc="SURVEY"))
    server.routes["/counties.gpkg"] = (folder / "counties.gpkg").read_bytes()
    entries = {
        "aeronet": {"remote": Aeronet(server, (folder / "aeronet").iterdir()).remote},
        "counties": {"uri": "data/counties/*", "remote": {"url": f"{server.url}/counties.gpkg"}},
        "modis_land_cloud": {"remote": stac.remote | {"assets": ["nir"]}},
    }
    (folder / "data_catalog.yaml").write_text(yaml.safe_dump(entries))
    monkeypatch.setenv("EARTHDATA_TOKEN", Earthdata.TOKEN)
    monkeypatch.setenv("NASS_API_KEY", Nass.KEY)


@pytest.fixture
def in_background():
    started = []
    yield lambda *words: started.append(psutil.Popen([sys.executable, "-m", *words]))
    for process in started:
        for own in (*process.children(recursive=True), process):
            with suppress(psutil.NoSuchProcess):
                own.kill()
        process.wait()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("page", RUN_HERE, ids=lambda page: page.name)
def test_a_page_runs_from_top_to_bottom(
    page, cli, study, farm, survey, server, in_background, tmp_path, monkeypatch
):
    hurry(monkeypatch, epochs=1)
    monkeypatch.setattr(auto, "_FOR_NUMBERS", auto._FOR_NUMBERS[:1])
    made_earlier = ["aod.*"] if page.name == "README.md" else []
    skip = shutil.ignore_patterns("corn.*", "unseen", *made_earlier)
    for folder in (study.folder, farm.folder):
        shutil.copytree(folder, tmp_path, ignore=skip, dirs_exist_ok=True)
    shutil.copytree(study.folder / "unseen", tmp_path / "unseen")
    shutil.copytree(farm.folder / "unseen", tmp_path / "this_year")
    shutil.copytree(survey.folder / "scenes", tmp_path / "scenes")
    shutil.copytree(survey.folder / "unseen", tmp_path / "new_scenes")
    shutil.copy(survey.folder / "mines.geojson", tmp_path)
    shutil.copy(survey.folder / "unseen_mines.geojson", tmp_path / "dug_up.geojson")
    write_houses(tmp_path)
    if page.name == "fetching.md":
        serve(server, tmp_path, monkeypatch)
    monkeypatch.setattr(photo_bags, "USUAL_ENCODER", write_encoder(tmp_path / "encoder"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    monkeypatch.setattr(workers, "_CONNECT_S", 60)
    for language, code in blocks(page):
        code = code.replace("8786", port)
        if language == "csv":
            (tmp_path / "instances.csv").write_text(code)
        elif language == "yaml":
            (tmp_path / "data_catalog.yaml").write_text(code)
        elif language == "python":
            exec(code, {})
        else:
            for program, *words in map(shlex.split, code.splitlines()):
                if program == "dask":
                    in_background(program, *words[:-1])
                    continue
                done = cli(*words)
                assert (program, done.code) == ("geomir", 0), done.err


def test_a_reader_and_a_model_each_take_one_file_and_one_line(tmp_path):
    page = ROOT / "docs/extending.md"
    shutil.copytree(ROOT / "geomir", tmp_path / "geomir")
    files = re.findall(r"Save it as `(.*?)`", text := page.read_text("utf-8"))
    lines = re.findall(r"Add `(.*?)` to .* `(geomir/.*?)`", text)
    for name, (_, code), (line, listed) in zip(files, blocks(page), lines, strict=True):
        (tmp_path / name).write_text(code)
        old = (tmp_path / listed).read_text("utf-8")
        (tmp_path / listed).write_text(re.sub('(    "(matlab|wdw)")', rf"{line}\1", old), "utf-8")

    header = "ncols 30\nnrows 1\nxllcorner 0\nyllcorner 0\ncellsize 1\n"
    (tmp_path / "a.asc").write_text(header + " ".join(map(str, range(30))))
    sites_at(*((n + 0.5, 0.5) for n in range(30))).to_csv(tmp_path / "sites.csv", index=False)
    script = """
import geomir
bags = geomir.bag_sites("sites.csv", "a.asc", raster_crs="EPSG:4326", min_pixels=1)
geomir.train(bags, "median-ridge", settings={"alpha": "1e-9"}, out="model")
print(*geomir.predict("model", bags)["prediction"])
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert list(map(float, printed.split())) == pytest.approx(range(1, 31), abs=1e-4)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^):#]+)[)#]", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("name", MODELS)
def test_every_model_and_setting_is_documented(name):
    page = "".join((ROOT / f"docs/{own}.md").read_text("utf-8") for own in ("models", "detectors"))
    words = [name, *(field.name for field in fields(model_class(name)))]
    assert [word for word in words if not re.search(f"`(--)?{word}`", page)] == []


@pytest.mark.parametrize(
    ("name", "said", "picture"),
    [
        ("aerosol", "is cut: attention", "map.png"),
        ("yields", "is cut: attention", "yield.png"),
        ("counties", "is cut: midrr", "yield.png"),
        ("mines", "auto finds", "detections/line4.png"),
    ],
)
def test_an_example_makes_its_picture(tmp_path, monkeypatch, capsys, name, said, picture):
    hurry(monkeypatch, epochs=10)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [name])
    runpy.run_path(str(ROOT / f"examples/{name}.py"))
    assert said in capsys.readouterr().out
    assert (tmp_path / "example" / picture).exists()


def test_the_example_of_houses_makes_its_report(mil, tmp_path, monkeypatch, capsys):
    for path in [*mil.glob("houses/[12]?_*.jpg"), mil / "houses/HousesInfo.txt"]:
        shutil.copy(path, tmp_path)
    hurry(monkeypatch, epochs=1)
    monkeypatch.setattr(photo_bags, "USUAL_ENCODER", write_encoder(tmp_path / "encoder"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["houses", "."])
    runpy.run_path(str(ROOT / "examples/houses.py"))
    assert "20 bags, 80 photos" in capsys.readouterr().out
    assert "Deciding photos" in (tmp_path / "example/report.html").read_text("utf-8")
