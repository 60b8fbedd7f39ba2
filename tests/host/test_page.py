"""The page of `--profile`, in Chromium."""

import itertools
import json
import math
import re
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import pipelines
import pytest
from browser import Browser
from conftest import RELEASE, host_environment, python
from page_data import read_blocks, replace_blocks
from pipelines import BOUND, MARKUP, Json, Pipeline

# Fixtures.
elfs, ring, run = pipelines.elfs, pipelines.ring, pipelines.run

Show = Callable[..., Json]


@pytest.fixture(scope="module")
def chromium(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Browser]:
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium: Browser) -> Iterator[Browser]:
    """No test may leave an exception, a complaint or a request to the network behind."""
    chromium.load("about:blank")
    chromium.resize(1400, 1000)
    chromium.use_scheme("light")
    yield chromium
    assert chromium.problems() == []


@pytest.fixture
def show(run: Callable[..., Json], browser: Browser, tmp_path: Path) -> Show:
    """Runs a pipeline, opens its page, and returns the statistics of its launch."""

    def show(job: Pipeline, **keywords: object) -> Json:
        [launch] = run(job, "--profile p.html", **keywords)["launches"]
        browser.open(tmp_path / "p.html")
        return launch

    return show


@pytest.fixture(scope="module")
def model(tmp_path_factory: pytest.TempPathFactory) -> tuple[Path, Json]:
    """The page and the statistics of regions.py: two regions, each with two matmuls and an addition."""
    folder = tmp_path_factory.mktemp("model")
    command = [RELEASE / "ttsim", "exec", "--profile", "p.html", "--stats", "s.json", "--", *python("regions.py")]
    subprocess.run(command, cwd=folder, env=host_environment(), capture_output=True, timeout=900, check=True)
    return folder / "p.html", json.loads((folder / "s.json").read_text())


def share(text: str) -> float:
    return float(text.rstrip("%")) / 100


def microseconds(cycles: float) -> str:
    return f"{cycles / 1350:.2f} µs"


def title(browser: Browser) -> str:
    return browser.texts("#title")[0]


def is_visible(browser: Browser, selector: str) -> bool:
    return all(browser.each(selector, "it.checkVisibility()"))


def test_the_page_shows_a_launch_offline_and_answers_the_mouse(show: Show, browser: Browser) -> None:
    launch = show(BOUND["link"])
    assert browser.texts("#verdict") == ["link" + launch["verdict"]["text"]] and not is_visible(browser, "#altered")
    assert len(browser.texts("#map .tile")) == 4 and len(browser.texts("#map polygon")) == len(launch["links"])
    rows = ["TRISC0", "TRISC1", "NCRISC", "Unpack", "FPU", "SFPU", "Pack", "Buffer 0"]
    assert browser.texts("#timeline .name") == rows
    assert browser.texts("#lines h4 + .line .place")[0].startswith(("noc.c:", "bottlenecks.c:", "math.c:"))
    browser.point("#map .tile", 2, click=True)
    assert browser.texts("#tile-title") == ["Tile 6,0 (NoC 7,2) over time"]
    browser.point("#timeline canvas", 2)
    assert re.fullmatch(r"Cycle [\d,]+: NoC barrier", browser.texts("#tip")[0])


def test_the_page_opens_with_totals_that_agree_with_the_statistics(model: tuple[Path, Json], browser: Browser) -> None:
    page, stats = model
    browser.open(page)
    launches = stats["launches"]
    matmuls = sum(it["cycles"] for it in launches if it["op"]["name"].startswith("Matmul"))
    gaps = [it["gap"]["cycles"] for it in launches if it["gap"] and it["gap"]["cause"] == "dispatch"]
    total = sum(it["cycles"] for it in launches) + sum(gaps)
    assert is_visible(browser, "#totals-view") and not is_visible(browser, "#launch-view")
    assert browser.texts("#run-figures b")[0] == microseconds(total)

    ops, lines, regions = map(browser.table, ["by-op", "by-line", "by-region"])
    assert (ops[0]["Op"], ops[0]["Launches"]) == ("Matmul\n64x64 bf16, 64x64 bf16", "4")
    assert ops[0]["Line"].startswith("regions.py:13") and lines[0]["Line"].startswith("regions.py:13 in step")
    for table in [ops, lines]:
        assert [table[0]["Time"], table[-1]["Time"]] == [microseconds(matmuls), microseconds(sum(gaps))]
        assert next(iter(table[-1].values())).startswith("Gaps between ops")
        assert sum(share(row["Share"]) for row in table) == pytest.approx(1, abs=0.02)
    expected = [(region["name"], microseconds(region["cycles"])) for region in stats["regions"]]
    assert [(row["Region"], row["Device, each"]) for row in regions] == expected and len(expected) == 2

    browser.point("#by-line a", 1, click=True)
    assert len(browser.texts(".row")) == 2 and "ttnn.add at regions.py:14" in browser.texts("#origin")[0]
    assert "64x64 · BFLOAT16 · TILE · DRAM" in browser.texts("#op-facts dd")[0]
    browser.point("#home a", click=True)
    assert len(browser.texts(".row")) == 6 and is_visible(browser, "#totals-view")


def test_the_runs_timeline_zooms_and_leads_to_a_launch(model: tuple[Path, Json], browser: Browser) -> None:
    page, stats = model
    browser.open(page)
    assert browser.texts("#run-timeline .lane a") == [region["name"] for region in stats["regions"]]
    browser.point("#run-timeline .strip", click=True, across=0.99)
    assert title(browser).startswith("#5 ")
    browser.back()
    browser.drag("#run-timeline .strip", 0.01, 0.05)
    assert browser.texts("#run-timeline .lane a") == ["token 1"]
    browser.point("#run-timeline .strip", click=True, across=0.99)
    assert title(browser).startswith("#0 ")
    browser.back()
    browser.point("#by-region a", 1, click=True)
    assert sorted(browser.texts(".row > .note:nth-child(2)")) == ["#3", "#4", "#5"]
    assert browser.texts("#run-timeline .lane a") == [stats["regions"][1]["name"]]


def test_the_view_outlasts_a_reload_going_back_and_another_launch(model: tuple[Path, Json], browser: Browser) -> None:
    def view() -> list[object]:
        return [title(browser)[:2], browser.texts("#tile-title")[0][:8], *browser.each("#filter, #tiles", "it.value")]

    browser.open(model[0])
    browser.choose("order", "index")
    browser.point(".row", 1, click=True)
    browser.point("#map .tile", 3, click=True)
    browser.choose("tiles", "pack")
    browser.type("filter", "bmm")
    assert view() == ["#1", "Tile 1,1", "bmm", "pack"]
    browser.point(".row", 2, click=True)
    assert view() == ["#3", "Tile 1,1", "bmm", "pack"]
    browser.back()
    assert view() == ["#1", "Tile 1,1", "bmm", "pack"]
    browser.open(browser.evaluate("location.href"))
    assert view() == ["#1", "Tile 1,1", "bmm", "pack"] and len(browser.texts(".row")) == 4

    browser.open(model[0].as_uri() + "#launch=1&tile=9,9&tiles=constructor&order=?")
    assert "does not run on tile 9,9" in browser.texts("#tile-note")[0]
    browser.open(model[0].as_uri() + "#launch=77&span=9,x")
    assert browser.texts("#notice") == ["The page has no launch 77."] and is_visible(browser, "#run-timeline")


def test_the_filter_finds_a_launch_by_its_number(model: tuple[Path, Json], browser: Browser) -> None:
    browser.open(model[0])
    browser.type("filter", "#4")
    assert browser.texts(".row > .note:nth-child(2)") == ["#4"]
    # The shapes of all have a 4 too.
    browser.type("filter", "4")
    browser.press("Enter")
    assert len(browser.texts(".row")) == 6 and title(browser).startswith("#4 ")


def test_the_map_the_list_and_the_verdict_agree_on_wormholes_channels(show: Show, browser: Browser) -> None:
    launch = show(BOUND["dram"], arch="wormhole")
    first, second = (it["busy_cycles"] / launch["cycles"] for it in launch["dram"][:2])
    channels = browser.table("dram")
    assert [it["Load"] for it in channels] == [f"{(first + second) / 2:.0%}", *5 * ["0%"]]
    assert channels[0]["Controllers"] == f"{first:.0%}, 0%" and "controller 0 of channel 0" in launch["verdict"]["text"]
    for nth, label in enumerate(browser.each("#map .channel", "it.nextSibling.textContent")[:6]):
        browser.point("#map .channel", nth)
        assert browser.texts("#tip")[0].endswith(f", {channels[int(label[1:])]['Load']} busy")


def test_work_that_is_left_at_a_launchs_end_is_no_load(show: Show, browser: Browser) -> None:
    launch = show(Pipeline(tiles="0-3,0", rounds=4, depth=1, fidelity=1, writes=1))
    channel, peak = launch["dram"][0], 47.1 * 1.35
    # Serving all that it has taken would need more than the launch's cycles.
    assert channel["written_bytes"] / 47.1 > launch["cycles"] and channel["written_bytes"] == 16 * 16384
    assert 0.5 * launch["cycles"] < channel["busy_cycles"] < launch["cycles"]
    assert channel["gb_per_s"] == pytest.approx(peak * channel["busy_cycles"] / launch["cycles"], rel=0.02)
    assert max(link["flits"] for link in launch["links"]) <= launch["cycles"]
    assert browser.table("dram")[0]["Load"] == f"{channel['busy_cycles'] / launch['cycles']:.0%}"


def test_a_page_of_other_timings_says_so(show: Show, browser: Browser) -> None:
    show(Pipeline(rounds=2, options="--set dram.bytes_per_kilocycle=94200 --jitter 18446744073709551615"))
    [text] = browser.texts("#altered")
    assert is_visible(browser, "#altered") and text.startswith("Differs from the real chip")
    assert "dram.bytes_per_kilocycle is 94,200, not 47,100" in text and "--jitter 18446744073709551615" in text
    assert "DRAM, 1,017 GB/s" in browser.texts("#roofline text")


def test_the_roofline_draws_a_launch_at_its_values_or_not_at_all(show: Show, browser: Browser) -> None:
    def read_axes() -> list[float]:
        """The values at the dot, by the first two marks of each axis."""
        labels = browser.each("#roofline text", "[it.textContent, it.getAttribute('transform')]")
        marks = [(float(text), re.findall(r"[\d.]+", at)) for text, at in labels if re.fullmatch(r"[\d.e-]+", text)]
        across = [(value, float(x)) for value, (x, y, _) in marks if y == marks[0][1][1]]
        up = [(value, float(y) - 3) for value, (_, y, _) in marks[len(across) :]]
        [dot] = browser.each("#roofline circle", "[it.cx.baseVal.value, it.cy.baseVal.value]")
        return [a[0] * 10 ** ((at - a[1]) / (b[1] - a[1])) for (a, b, *_), at in zip([across, up], dot, strict=True)]

    def math_cycles(launch: Json) -> int:
        return sum(tile["busy"]["fpu"] + tile["busy"]["sfpu"] for tile in launch["tiles"])

    # Far below the axes that suit a whole chip.
    launch = show(Pipeline(rounds=1, depth=1, fidelity=1, pause=100_000))
    expected = [math_cycles(launch) / launch["dram_read_bytes"], math_cycles(launch) / launch["cycles"]]
    assert read_axes() == pytest.approx(expected, rel=0.01) and expected[1] < 0.01

    launch = show(BOUND["link"])
    [dot], [column] = browser.boxes("#roofline circle"), browser.boxes("#roofline rect")
    assert column["left"] < dot["left"] < column["right"] and "no DRAM traffic" in browser.texts("#roofline-note")[0]
    assert read_axes()[1] == pytest.approx(math_cycles(launch) / launch["cycles"], rel=0.01)

    assert math_cycles(show(Pipeline(rounds=0))) < 100
    page = Path(browser.evaluate("location.pathname"))
    [row] = read_blocks(page)["launches"]
    replace_blocks(page, launches=[{**row, "timing": {**row["timing"], "math_cycles": 0}}])
    browser.open(page)
    assert browser.texts("#roofline circle") == [] and "no math" in browser.texts("#roofline-note")[0]


def test_the_source_lines_of_a_kernel_add_up_to_its_cycles(show: Show, browser: Browser) -> None:
    def kernels() -> dict[str, list[int]]:
        found = browser.each("#lines > div", "[...it.querySelectorAll('h4, .note')].map(it => it.textContent)")
        return {name.split()[0].lower(): [int(it.replace(",", "")) for it in rows] for name, *rows in found}

    cycles = {core["core"]: core["cycles"] for core in show(Pipeline(rounds=2))["tiles"][0]["cores"]}
    assert {core: sum(rows) for core, rows in kernels().items()} == cycles
    assert max(map(len, kernels().values())) == 11
    browser.point("#lines button", click=True)
    assert {core: sum(rows) for core, rows in kernels().items()} == cycles
    assert max(map(len, kernels().values())) > 13


def test_the_map_shows_which_tiles_wait_and_names_them_by_its_axes(show: Show, browser: Browser) -> None:
    launch = show(replace(BOUND["dram"], tiles="5-8,1-2", rounds=4))
    waits = [max(it["causes"].get("noc_barrier", 0) for it in tile["cores"]) for tile in launch["tiles"]]
    expected = [100 * wait / launch["cycles"] for wait in waits]
    assert list(map(int, browser.texts("#map .value"))) == pytest.approx(expected, abs=1)
    assert "a core waits on the NoC" in browser.texts("#map-legend")[0]
    browser.choose("tiles", "semaphore")
    assert browser.texts("#map .value") == 8 * ["0"]

    def mark(kind: str, axis: str) -> str:
        labels = browser.each(f"#map .{kind}", f"[+it.getAttribute('{axis}'), it.textContent]")
        [centre] = browser.each("#map .shown", f"+it.getAttribute('{axis}') + it.getAttribute('width') / 2")
        return dict(labels)[centre]

    for nth in [0, 7]:
        browser.point("#map .tile", nth, click=True)
        name = f"Tile {mark('column', 'x')},{mark('tile-row', 'y')} (NoC {mark('noc-x', 'x')},{mark('noc-y', 'y')})"
        assert browser.texts("#tile-title") == [f"{name} over time"]
        assert name == "Tile {},{} (NoC {},{})".format(*launch["tiles"][nth]["tile"], *launch["tiles"][nth]["place"])


@pytest.mark.parametrize(
    ("job", "port"), [(BOUND["link"], "x"), (Pipeline(tiles="4,0", rounds=4, distance=4), "injection")]
)
def test_the_busiest_link_is_drawn_and_marked(show: Show, browser: Browser, tmp_path: Path, job, port: str) -> None:
    launch = show(job)
    # On one path all links are as busy, so the one to be found is given a further flit.
    detail = read_blocks(tmp_path / "p.html")["detail-0"]
    link = max((it for it in detail["links"] if it[2] == port), key=lambda it: it[3])
    assert link[3] == max(it["flits"] for it in launch["links"])
    link[3] += 1
    replace_blocks(tmp_path / "p.html", **{"detail-0": detail})
    browser.open(tmp_path / "p.html")
    first = browser.table("busiest")[0]
    assert (first["Flits"], first["Load"]) == (f"{link[3]:,}", f"{launch['hottest_link']:.0%}")
    assert first["Link"].endswith("({},{})".format(*link[1]))
    [ring] = browser.boxes("#map .busiest")
    inside = [it for it in browser.boxes(f"#map .{port}") if ring["left"] < it["left"] < it["right"] < ring["right"]]
    assert any(ring["top"] < it["top"] < it["bottom"] < ring["bottom"] for it in inside)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_a_busier_link_stands_out_more(show: Show, browser: Browser, scheme: str) -> None:
    browser.use_scheme(scheme)
    show(BOUND["link"])
    # Each link's colour as it is painted on the card, and then the card's.
    paint = """(look => {
        const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
        pen.fillStyle = getComputedStyle(it.closest("section")).backgroundColor;
        pen.fillRect(0, 0, 1, 1);
        const card = [...pen.getImageData(0, 0, 1, 1).data];
        Object.assign(pen, { fillStyle: look.fill, globalAlpha: look.opacity }).fillRect(0, 0, 1, 1);
        return [[...pen.getImageData(0, 0, 1, 1).data], card];
    })(getComputedStyle(it))"""
    painted = browser.each("#map polygon", paint)
    links = read_blocks(Path(browser.evaluate("location.pathname")))["detail-0"]["links"]
    distances = {link[3]: math.dist(*colours) for link, colours in zip(links, painted, strict=True)}
    in_order = [distances[flits] for flits in sorted(distances) if flits > 1000]
    assert len(in_order) >= 4 and all(less <= more + 2 for less, more in itertools.pairwise(in_order))
    assert in_order[-1] > 200 and (painted[0][1][0] < 100) == (scheme == "dark")


def test_key_figures_need_no_tooltip_and_a_tooltip_goes_with_its_subject(show: Show, browser: Browser) -> None:
    launch = show(BOUND["dram"])
    browser.point("#map .tile", click=True)
    tile, text = launch["tiles"][0], browser.evaluate("document.body.innerText")
    [reader] = [core for core in tile["cores"] if core["core"] == "ncrisc"]
    [link] = [it for it in launch["links"] if (it["place"], it["port"]) == (tile["place"], "ejection")]
    figures = [
        f"NoC barrier: {reader['causes']['noc_barrier']:,}",
        f"{reader['cycles']:,} cycles",
        f"{link['flits']:,}",
    ]
    figures += [f"peak {tile['buffers'][0]['peak']} of 16", "1.6 MB", "dram 100%"]
    assert [figure for figure in figures if figure not in text] == []

    scroll = "document.querySelector('main').scrollBy(0, 30)"
    for change in [browser.back, lambda: browser.choose("links", "stalls"), lambda: browser.evaluate(scroll)]:
        browser.point("#map .tile", 1)
        assert is_visible(browser, "#tip")
        change()
        browser.settle()
        assert not is_visible(browser, "#tip")


def test_a_narrow_window_has_readable_timelines(model: tuple[Path, Json], browser: Browser) -> None:
    browser.resize(380, 800)
    for address, timeline in [("", "#run-timeline"), ("#launch=0", "#timeline")]:
        browser.open(model[0].as_uri() + address)
        assert min(box["width"] for box in browser.boxes(f"{timeline} canvas")) > 330
        marks = browser.boxes(f"{timeline} .axis span")
        assert len(marks) >= 2 and all(left["right"] < right["left"] for left, right in itertools.pairwise(marks))
        assert browser.evaluate("document.documentElement.scrollWidth") <= 380


def test_a_users_text_stays_text(show: Show, model: tuple[Path, Json], browser: Browser, tmp_path: Path) -> None:
    def is_unharmed() -> bool:
        return browser.evaluate("[document.images.length, 'hacked' in window]") == [0, False]

    show(Pipeline(rounds=2, name=MARKUP))
    assert "<!--" not in (tmp_path / "p.html").read_text()
    browser.point(".row")
    assert browser.texts(".row .name") == browser.texts("#tip") == [MARKUP]
    assert MARKUP in title(browser) and MARKUP in browser.texts("#lines h4")[0] and is_unharmed()

    page, text = tmp_path / "model.html", json.dumps(read_blocks(model[0]))
    page.write_text(model[0].read_text())
    for word in ["token 1", "Matmul", "regions.py", "step", "BFLOAT16"]:
        text = text.replace(word, json.dumps(MARKUP)[1:-1])
    replace_blocks(page, **json.loads(text))
    for table in ["by-region", "by-op", "by-line"]:
        browser.open(page)
        assert MARKUP in browser.texts(f"#{table} a")[0] and is_unharmed()
        browser.evaluate(f"document.querySelector('#{table} a').click()")
        browser.settle()
        assert MARKUP in browser.texts("#group")[0] and len(browser.texts(".row")) in (3, 4) and is_unharmed()


def test_a_long_run_draws_only_what_is_in_sight(model: tuple[Path, Json], browser: Browser, tmp_path: Path) -> None:
    page, blocks, count = tmp_path / "p.html", read_blocks(model[0]), 20_000
    page.write_text(model[0].read_text())
    first, totals = min(blocks["launches"], key=lambda it: it["index"]), blocks["run"]
    timings = [{**first["timing"], "offset": 50_000 * nth, "cycles": nth, "like": 0} for nth in range(count)]
    rows = [{**first, "index": nth, "name": f"op{nth}", "timing": timing} for nth, timing in enumerate(timings)]
    totals |= {"cycles": 50_000 * count, "ops": [{**totals["ops"][0], "name": row["name"]} for row in rows]}
    totals["all"] |= {"launches": count, "timed": count}
    totals["passes"] = [{"name": "layer", "depth": 0, "offset": 50_000 * nth, "cycles": 9000} for nth in range(count)]
    replace_blocks(page, launches=rows, run=totals)
    browser.open(page)
    assert [name.split()[0] for name in browser.texts(".row .name")[:2]] == ["op19999", "op19998"]
    assert browser.table("by-op")[12]["Op"] == "19,988 more"
    assert browser.evaluate("document.querySelectorAll('*').length") < 2000
    browser.type("filter", "op777")
    assert len(browser.texts(".row")) == 11
    browser.point(".row", 10, click=True)
    assert title(browser).startswith("#777 op777")
    browser.point("#missing button", click=True)
    assert title(browser).startswith("#0 op0") and browser.texts("#map .tile")
    assert browser.evaluate("document.querySelectorAll('*').length") < 4000


def test_the_page_shows_a_mesh_with_its_changed_links_and_each_chips_own_map(
    ring: Callable[[str], Json], browser: Browser, tmp_path: Path
) -> None:
    # The ring leaves out the link that is down.
    parts = ring("--board t3k --profile p.html --stats-detail --link 0-2,gbit=5 --link 0:15,down=0")["launches"]
    browser.open(tmp_path / "p.html")
    altered = browser.texts("#altered")[0]
    assert "link 0:6–2:6 carries 5 Gbit/s" in altered and "link 0:15–1:15 is down from cycle 0" in altered
    assert [len(browser.texts(f"#mesh {kind}")) for kind in ["path", "path.changed", ".down"]] == [40, 4, 1]
    boxes = browser.boxes("#mesh rect")
    assert [len({box[axis] for box in boxes}) for axis in "xy"] == [4, 2]
    assert [row["Cycles"] for row in browser.table("chips")] == [f"{part['cycles']:,}" for part in parts]
    assert browser.texts("#map-title") == [f"Chip {max(parts, key=lambda part: part['cycles'])['chip']}"]

    # Only the links that were slowed are busy for long.
    loads = dict(browser.each("#mesh path", "[parseFloat(it.style.strokeWidth), it.classList.contains('changed')]"))
    assert loads[max(loads)]

    # Chips 0 and 1 have other rows fused off, so their first tiles are in different places.
    assert parts[0]["tiles"][0]["place"] != parts[1]["tiles"][0]["place"]
    for part in parts[:2]:
        name = f"Chip {part['chip']}"
        browser.point("#mesh rect", browser.texts("#mesh .number").index(name), click=True)
        assert browser.texts("#map-title") == [name]
        assert browser.texts("#verdict") == [part["verdict"]["kind"] + part["verdict"]["text"]]
        x, y = part["tiles"][0]["place"]
        browser.point("#map .tile")
        assert browser.texts("#tip")[0].startswith(f"Tile 0,0 (NoC {x},{y})")
        rows = browser.each("#map .tile-row", "[it.textContent, it.getAttribute('y')]")
        assert rows[0] == ["0", browser.each("#map .noc-y", "it.getAttribute('y')")[y]]
    browser.open(browser.evaluate("location.href"))
    assert browser.texts("#map-title") == ["Chip 1"] and browser.evaluate("location.hash") == "#chip=1"
