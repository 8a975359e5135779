import shutil
import zipfile

import pytest
from playwright.sync_api import sync_playwright

from tdodif.config.base import merge
from tdodif.jobs import SweepJob
from tests.support import lacking, mean_score, rows, run_here, snakemake

HOSTILE = "<script>document.title='run'</script> $x^$"


def test_the_page_in_a_browser(moved):
    folder, settings = moved
    chromium = shutil.which("chromium") or lacking("needs chromium")
    settings = {**settings, "test": {HOSTILE: settings["test"]["fog"]}}
    snakemake(folder, settings, "round2/report.html")
    before, after = (mean_score(folder / f"round{n}/eval.csv", HOSTILE) for n in (0, 2))
    alone = shutil.copy(folder / "round2/report.html", folder.parent)

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=chromium, args=quiet).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.set_viewport_size({"width": 400, "height": 800})
        page.goto(f"file://{alone}")
        assert page.title() == "tdodif: round 2"
        verdict = page.inner_text(".verdict")
        assert HOSTILE in verdict
        assert f"from {before:.1f} to {after:.1f}" in verdict
        assert page.locator("#signals tr").count() == 4
        drawn = page.evaluate(
            "[...document.images].filter(i => i.naturalWidth).map(i => i.parentNode.id)"
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
    assert requests == [f"file://{alone}"]
    expected = "scores changes shares labels-0 labels-1 labels-2 predictions steps quality"
    expected += " confusions features losses time"
    assert drawn == expected.split()
    signals = rows(folder / "round2/signals.csv")
    assert all(0 < float(row["agreement"]) <= 100 for row in signals)

    snakemake(folder, settings, "round2/report.html", "--report", folder / "all.zip")
    carried = {name.rpartition("/")[2] for name in zipfile.ZipFile(folder / "all.zip").namelist()}
    assert {f"{name}.png" for name in drawn} <= carried


def test_a_sweep_gives_the_mean_and_deviation_over_seeds(moved, monkeypatch):
    folder, settings = moved
    monkeypatch.chdir(folder)
    sweep = {"variants": {"=control": {"train": {"steps": 0}}}, "seeds": [0, 1]}
    run_here(merge(settings, {"sweep": sweep}), SweepJob, n=1)
    first, second = (
        mean_score(folder / f"variants/=control-seed{s}/round1/eval.csv") for s in "01"
    )
    last = rows(folder / "round1/sweep.csv")[-1]
    assert (last["variant"], last["round"], last["seeds"]) == ("'=control", "1", "2")
    assert float(last["miou"]) == pytest.approx((first + second) / 2)
    assert float(last["miou_std"]) == pytest.approx(abs(first - second) / 2**0.5)
    assert (folder / "round1/sweep.png").stat().st_size > 5000
