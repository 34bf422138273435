import os
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import geomir
from geomir.models import GatedAttention

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on the PATH.")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


def opened(browser, path, width):
    """Open a page offline, and insist that it asks for nothing and complains of nothing."""
    page, events = browser.new_page(offline=True, viewport={"width": width, "height": 800}), []
    for event in ("console", "pageerror", "dialog", "request"):
        page.on(event, events.append)
    page.goto(path.as_uri())
    assert [own for own in events if getattr(own, "url", "") != path.as_uri()] == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    return page


def test_a_report_of_regression_works_offline_and_names_stay_text(browser, study, tmp_path):
    bags = study.bags.load()
    names = dict(zip(sorted(set(bags.places)), [SCRIPT, "=1+1", "$\\x$"], strict=False))
    places = bags.table["place"].replace(names)
    bags = replace(
        bags, table=bags.table.assign(place=places, bag_id=places + bags.table["bag_id"])
    )
    geomir.evaluate(bags, GatedAttention(width=8, epochs=2), folds=2, out=tmp_path)
    for width in (1280, 360):
        page = opened(browser, tmp_path / "report.html", width)
        assert page.locator("script").count() == 0
        assert page.get_by_role("cell", name=SCRIPT).count() == 1
    titles = " ".join(page.locator("figcaption b").all_inner_texts())
    for topic in (
        "observed",
        "by place",
        "size of the label",
        "Coverage",
        "Features",
        "Learning",
        "Salience",
    ):
        assert topic in titles
    assert "within_envelope" in page.locator("th").all_inner_texts()
    assert not pd.read_csv(tmp_path / "predictions.csv")["bag_id"].str.startswith("=").any()


def test_a_report_of_detectors_holds_the_roc_and_signatures(browser, hsi, tmp_path):
    scenes = sorted(hsi.glob("scenes/abu-airport-[123].mat"))
    bags = geomir.bag_chips(hsi / "truth-airport.csv", scenes, positives="peaks", negatives=60)
    result = geomir.evaluate(bags, "wdw", out=tmp_path)
    assert "flatter" not in repr(result)
    page = opened(browser, tmp_path / "report.html", 360)
    assert {"ROC.", "Targets found.", "Signatures."} < set(
        page.locator("figcaption b").all_inner_texts()
    )
