"""The page of `--profile`, in Chromium."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import pipelines
import pytest
from browser import Browser
from pipelines import BOUND, MARKUP, Json, Pipeline

# Fixtures.
elfs, run = pipelines.elfs, pipelines.run


@pytest.fixture(scope="module")
def browser(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


def test_the_page_shows_a_launch_offline_and_answers_the_mouse(
    run: Callable[..., Json], browser: Browser, tmp_path: Path
) -> None:
    [launch] = run(BOUND["link"], "--profile p.html")["launches"]
    browser.open(tmp_path / "p.html")
    assert browser.texts("#verdict") == ["link" + launch["verdict"]["text"]]
    assert len(browser.texts("#map .tile")) == 4 and len(browser.texts("#roofline circle")) == 2
    assert len(browser.texts("#map .noc0")) == sum(link["port"] in ("x", "y") for link in launch["links"])
    assert browser.texts("#timeline .name") == [
        "TRISC0",
        "TRISC1",
        "NCRISC",
        "Unpack",
        "FPU",
        "SFPU",
        "Pack",
        "Buffer 0",
    ]
    assert browser.texts("#lines h4 + .line .place")[0].startswith(("noc.c:", "bottlenecks.c:", "math.c:"))
    browser.point("#map .tile", 2, click=True)
    assert browser.texts("#tile-title") == ["Tile 6,0 over time"]
    browser.point("#timeline canvas", 2)
    assert re.fullmatch(r"Cycle [\d,]+: NoC barrier", browser.texts("#tip")[0])
    assert browser.problems() == []


def test_a_kernels_name_stays_text(run: Callable[..., Json], browser: Browser, tmp_path: Path) -> None:
    run(Pipeline(rounds=2, name=MARKUP), "--profile p.html")
    assert "<!--" not in (tmp_path / "p.html").read_text()
    browser.open(tmp_path / "p.html")
    browser.point(".row")
    assert browser.texts(".row .name") == browser.texts("#tip") == [MARKUP]
    assert MARKUP in browser.texts("#title")[0] and MARKUP in browser.texts("#lines h4")[0]
    assert browser.evaluate("[document.images.length, 'hacked' in window]") == [0, False]
    assert browser.problems() == []


def test_the_page_draws_only_the_launches_in_sight(run: Callable[..., Json], browser: Browser, tmp_path: Path) -> None:
    run(Pipeline(rounds=2), "--profile p.html")
    page = tmp_path / "p.html"
    [summaries] = re.findall(r'id="summaries">(.*)</script>', page.read_text())
    [[first, _]] = json.loads(summaries)
    others = [[{**first, "index": index, "cycles": index, "kernels": [f"op{index}"]}, 0] for index in range(1, 10_000)]
    page.write_text(page.read_text().replace(summaries, json.dumps([[first, None], *others])))
    browser.open(page)
    assert browser.texts(".row .name")[:2] == ["op9999", "op9998"]
    assert browser.evaluate("document.querySelectorAll('*').length") < 1000
    browser.point("#filter", click=True)
    browser.call("Input.insertText", text="op777")
    assert len(browser.texts(".row")) == 11
    browser.point(".row", 10, click=True)
    assert browser.texts("#title")[0].startswith("#777 op777")
    browser.point("#missing button", click=True)
    assert browser.texts("#title")[0].startswith("#0 pipeline") and browser.texts("#map .tile")
    assert browser.problems() == []
