"""report.html in a real browser, and report.md through a real Markdown parser."""

import contextlib
import shutil
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from rtlevolve.report.run import NewBest, Rejection
from support.runs import NARROW, SHARE, SHIFT, UNIT, make_run

HOSTILE = '</script><img src="x.png" onerror="document.title=1"><b>{{ 7*7 }}'
SIGNAL = "\\</script><b>net "
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def hostile_run(**fields):
    source = UNIT.replace("a * 2;", f"a * 2; // {HOSTILE}\n    wire {SIGNAL} = s; // {'long' * 99}")
    return make_run(
        {"rtl/<b>unit.v": source},
        rejections=(Rejection("reply", HOSTILE, "llm", f"the reply was {HOSTILE}"),) * 3,
        progress=(NewBest(2, 3, 128), NewBest(5, 9, 100)),
        command=("rtlevolve", "optimize", "rtl/<b>unit.v"),
        notes=(HOSTILE,),
        **fields,
    )


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folders = {name: tmp_path_factory.mktemp(name) for name in ("gain", "none")}
    with contextlib.chdir(folders["gain"]):
        changes = [SHARE, ("Room", "Space", "A passenger"), (*SHIFT[:2], HOSTILE, HOSTILE, HOSTILE)]
        hostile_run(changes=changes, points=[[SHARE], [SHARE, SHIFT, NARROW]])
    with contextlib.chdir(folders["none"]):
        hostile_run(changes=[], candidates=3)
    return {name: folder / "run" for name, folder in folders.items()}


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET, timeout=120_000)


@pytest.fixture
def page(browser):
    """Fails the test on any console message, script error, or request beyond the file itself."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda r: r.url.endswith("/report.html") or faults.append(r.url))
    yield page
    page.close()
    assert faults == []


def test_the_figures_are_on_top_and_foreign_text_shows_as_text(page, runs):
    page.goto((runs["gain"] / "report.html").as_uri())
    cards = page.locator(".card strong").all_inner_texts()
    assert cards == ["-21.7%", "+27.8%", "-21.7%", "Equivalent"]
    assert page.locator("#patch-2 h3").inner_text() == f"2. {HOSTILE}"
    added = page.locator("#patch-2 .changed .new code").inner_text()
    assert added == f"    assign scaled = a << 1; // {HOSTILE}"
    assert "".join(page.locator("#patch-2 .new .w").all_inner_texts()) == "<<1"
    assert SIGNAL in page.locator("#patch-2").inner_text()
    page.locator("summary", has_text="at reply").click()
    assert page.get_by_text(f"the reply was {HOSTILE}").is_visible()
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    fates = page.locator("#lineage td:last-child").all_inner_texts()
    assert fates == ["patch 1", "dropped", "patch 2"]


def test_a_point_or_a_shading_can_be_chosen(page, runs):
    page.goto((runs["gain"] / "report.html").as_uri())
    command = page.locator(".choice:visible .command")
    assert command.all_inner_texts() == ["rtlevolve apply run"]
    page.locator('svg [data-selects="point-2"] circle').first.click()
    assert command.all_inner_texts() == ["rtlevolve apply run --point 2"]
    shares = page.locator(".shaded:visible .share:not(:empty)")
    assert shares.all_inner_texts() == ["7.2%", "14.5%", "5.8%"]
    page.get_by_role("button", name="Energy after").press("Enter")
    assert shares.all_inner_texts() == ["5.8%"]


@pytest.mark.parametrize("run", ["gain", "none"])
def test_it_fits_a_phone_and_follows_the_colour_scheme(page, runs, run):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto((runs[run] / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    reds = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        colour = page.evaluate("getComputedStyle(document.body).backgroundColor")
        reds.append(int(colour.removeprefix("rgb(").partition(",")[0]))
    assert reds[0] > 200 > 50 > reds[1]


def test_with_no_gain_it_shows_where_the_cost_is_and_what_to_try(page, runs):
    page.goto((runs["none"] / "report.html").as_uri())
    assert page.locator("h1").inner_text() == "unit: no gain found"
    assert page.get_by_text("try a stronger model").is_visible()
    assert page.get_by_text(f"the reply was {HOSTILE}").is_visible()
    assert page.locator(".shaded:visible .share:not(:empty)").count() == 3


def test_markdown_keeps_foreign_text_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = f"{HOSTILE} ![x](y) @team *a* | `b``<b>` c"
    source = UNIT.replace("a * 2;", "a * 2; /*\n```\n<img>*/")
    make_run({"unit.v": source}, [(*SHIFT[:2], words, words)])
    html = MarkdownIt("commonmark").enable("table").render(Path("run/report.md").read_text())
    assert html.count("&lt;/script&gt;") == 2
    assert "<code>b</code>" in html
    assert "<td>area (µm²)</td>" in html
    assert not any(markup in html for markup in ("<img", "<b>", "<a ", "<em>", "@team"))


def test_markdown_fits_a_comment_however_long_the_diff(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_run(changes=[SHARE, ("a * 2", "a << 1" + " // wide\n" * 9000, "Long")])
    text = Path("run/report.md").read_text()
    assert len(text) < 65_536
    assert "+    assign picked = a + (s ? b : c);" in text
    assert "too long for a comment: see `patches/0002-long.patch`" in text


@pytest.mark.parametrize(
    ("stopped", "advice"),
    [("time", "The search had more to try"), ("replayed", "Try another rewrite")],
)
def test_only_a_search_is_told_to_search_longer(tmp_path, monkeypatch, stopped, advice):
    monkeypatch.chdir(tmp_path)
    make_run(changes=[], stopped=stopped)
    assert f"What to try:\n\n- {advice}" in Path("run/report.md").read_text()
