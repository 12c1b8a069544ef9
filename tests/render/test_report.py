import base64
import gzip
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl
import pytest

import pifa
from tests.helpers import DEMO_PATH, simulate_counts, write_tone_manifest

MARKUP = '</script><img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (executable_path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path)


@pytest.fixture
def open_page(browser):
    """Yield a function that loads a page. Any console error, dialog or non-local request fails the test."""
    page = browser.new_page()
    violations = []
    page.on("console", lambda message: message.type == "error" and violations.append(message.text))
    for event in ("pageerror", "dialog"):
        page.on(event, lambda payload: violations.append(payload))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or violations.append(request.url))

    def load_page(path):
        page.goto(Path(path).absolute().as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield load_page
    page.close()
    assert violations == []


def build_table_with_markup():
    table = pifa.score(DEMO_PATH).utterances.select("id", "system", "speaker", "accent", "ref", "hyp")
    return table.with_columns(
        pl.col("system").replace("whisper-tiny", MARKUP),
        pl.col("accent").replace("scottish", "=<b>&_$|"),
        pl.col("hyp") + " " + MARKUP,
    )


def test_explorer_filters_paginates_and_searches(open_page):
    pifa.demo()
    assert Path("pifa-demo.html").stat().st_size < 2_000_000
    page = open_page("pifa-demo.html")
    assert "synthetic" in page.inner_text(".answer")
    assert page.locator("svg").count() > 10
    page.select_option("[name=system]", "whisper-base")
    page.select_option("[name='level:accent']", "scottish")
    assert page.inner_text("#count").startswith("108 of the 432")
    utterances = pifa.score(DEMO_PATH).utterances.filter(system="whisper-base", accent="scottish")
    first_card = page.locator("article").first
    assert f"whisper-base: {utterances['errors'].max()} wrong" in first_card.inner_text()
    assert first_card.locator(".heard > div").first.locator(".S, .D, .I").count() == utterances["errors"].max()
    assert first_card.locator(".heard > div").count() == 3
    page.focus("#more")
    page.keyboard.press("Enter")
    assert page.locator("article").count() == 30
    page.fill("#search", utterances["id"][0])
    assert page.locator("article").count() == 1
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_filters_are_stored_in_the_url_and_linked_from_cells_and_bars(open_page):
    pifa.analyze(DEMO_PATH, factors="accent", report="r.html")
    page = open_page("r.html")
    page.locator("table", has_text="scottish").first.locator("tr", has_text="scottish").locator("td.n a").last.click()
    page.wait_for_function("document.getElementById('count').textContent.startsWith('108 ')")
    linked_list_text = page.inner_text("#list")
    system = page.input_value("[name=system]")
    page.select_option("[name=system]", index=0)
    assert page.inner_text("#list") != linked_list_text
    page.go_back()
    page.wait_for_function("name => document.querySelector('[name=system]').value === name", arg=system)
    assert page.inner_text("#list") == linked_list_text
    page = open_page("r.html")
    page.locator(".linked").last.dispatch_event("click")
    assert "system=" in page.url


def test_search_matches_whole_words_and_collapsed_insertions_expand(open_page):
    table = {
        "ref": ["a bad day", "a badge", "I DON'T know", "yes"],
        "hyp": ["a bad day", "a badge", "i don't", "yes" + " no" * 99],
    }
    pifa.score(table, report="r.html")
    page = open_page("r.html")
    page.get_by_role("button", name="83 more").click()
    assert page.locator("article").first.locator(".I").count() == 99
    for word in ("Bad", "don’t"):
        page.fill("#search", word)
        assert page.locator("article").count() == 1
        assert page.locator("mark").count() == 2


def test_tables_sort_and_download_with_numeric_columns_and_escaped_formulas(open_page):
    pifa.score(
        build_table_with_markup().with_columns(pl.col("system").replace("whisper-base", "=1+1")), report="r.html"
    )
    page = open_page("r.html")
    page.locator("th", has_text="WER").first.click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").first.click()
    table = pl.read_csv(download.value.path())
    assert table["WER"].dtype == pl.Float64
    assert table["WER"].is_sorted(descending=True)
    assert "'=1+1" in table["system"]


def test_report_renders_failed_gate_banner_and_recording_timeline(open_page):
    rows = [
        {
            "call": index // 4,
            "speaker": index // 2,
            "ref": f"a b w{index}x",
            "hyp_old": f"a b w{index}x",
            "hyp_new": "a",
        }
        for index in range(40)
    ]
    pifa.compare(pl.DataFrame(rows), baseline="old", fail_on_regression=True, report="r.html")
    page = open_page("r.html")
    assert page.inner_text(".banner.failed").startswith("Gate FAILED")
    assert page.locator("tr.failed").count() == 1
    page.get_by_text("whole recording").first.click()
    page.wait_for_selector(".lane")
    assert (page.locator(".lane").count(), page.locator(".lane a").count()) == (2, 4)


@pytest.mark.parametrize("command", [pifa.score, pifa.analyze, pifa.compare])
def test_html_markup_is_escaped(open_page, command):
    result = command(build_table_with_markup(), normalize="none", report="report.html")
    page = open_page("report.html")
    assert page.locator("img").count() == 0
    assert MARKUP in page.inner_text("#tables")
    assert "</script><img" in page.inner_text("#list")
    assert "<img" not in result._repr_html_()


def test_exports_escape_markup_and_have_valid_signatures():
    result = pifa.analyze(
        build_table_with_markup(), factors="accent", export=["t.md", "t.tex", "t.xlsx", "t.csv", "c.svg"]
    )
    assert r"=\<b\>\&\_\$\|" in Path("t.md").read_text("utf-8")
    assert r"=\textless{}b\textgreater{}\&\_\$\textbar{}" in Path("t.tex").read_text("utf-8")
    workbook = ZipFile("t.xlsx")
    assert not any(b"<f>" in workbook.read(name) for name in workbook.namelist())
    assert "'=<b>&_$|" in pl.read_csv("t-levels.csv")["level"]
    assert "=<b>&_$|" in ElementTree.parse("c-by-accent-whisper-base.svg").getroot().itertext()
    for suffix, magic_bytes in ((".png", b"\x89PNG"), (".pdf", b"%PDF")):
        result.plot().save(f"one{suffix}")
        assert Path(f"one{suffix}").read_bytes().startswith(magic_bytes)


def test_no_text_omits_transcripts_ids_and_speakers():
    table = pl.read_csv(DEMO_PATH).with_columns(pl.col("ref") + " zanzibar")
    table.select("id", hyp="hyp_whisper-base").slice(3).write_csv("hyp.csv")
    for command in (pifa.score, pifa.analyze, pifa.compare):
        command(table.to_dict(as_series=False), hyp="hyp.csv", report="r.html", export=["r.md", "r.csv"], no_text=True)
    for path in Path().glob("r[.-]*"):
        assert "zanzibar" not in path.read_text("utf-8")
        assert 'id="examples"' not in path.read_text("utf-8")
        assert "voice0" not in path.read_text("utf-8")


@pytest.mark.parametrize("embed_audio", [False, True])
def test_audio_loads_and_report_contains_no_absolute_path(open_page, embed_audio, tmp_path):
    table = pl.read_csv(write_tone_manifest()).with_columns(hyp=pl.lit("a"), audio=f"{tmp_path}/" + pl.col("audio"))
    table.drop("id").write_csv("d.csv")
    pifa.score(tmp_path / "d.csv", report=tmp_path / "r.html", embed_audio=embed_audio)
    html = Path("r.html").read_text("utf-8")
    assert str(tmp_path.parent) not in html
    payload = gzip.decompress(base64.b64decode(re.search('text/plain">(.*?)<', html)[1])).decode()
    assert str(tmp_path.parent) not in payload
    assert ("data:audio" in payload) == embed_audio
    assert "pifa score d.csv" in html
    duration_script = (
        "a => new Promise(resolve => { a.onloadedmetadata = () => resolve(a.duration); a.preload = 'auto'; a.load(); })"
    )
    assert open_page("r.html").locator("audio").first.evaluate(duration_script) == pytest.approx(1, abs=0.2)


def test_classic_report_contains_table_4_and_assumption_checks():
    pifa.analyze(DEMO_PATH, factors="accent,pitch", method="classic", report="r.html")
    html = Path("r.html").read_text("utf-8")
    assert "Table 4" in html
    assert "shapiro-wilk" in html


def test_no_text_applies_to_write_report_and_duplicate_text_columns():
    table = pl.DataFrame({"ref": ["open zanzibar", "close it"] * 9, "hyp": "it", "room": ["car"] * 9 + ["hall"] * 9})
    table = table.with_columns(command="ref", model=pl.lit("/home/me/old.nemo"))
    pifa.analyze(table, no_text=True).write_report("r.html")
    assert not any(private_text in Path("r.html").read_text("utf-8") for private_text in ("zanzibar", "/home"))


@pytest.mark.parametrize("command", [pifa.analyze, pifa.compare, pifa.design])
@pytest.mark.parametrize("has_speakers", [True, False])
def test_no_text_omits_speaker_identifying_levels(command, has_speakers):
    table = simulate_counts(speaker_count=8).with_columns(caller=pl.format("Caller {}", "speaker"))
    table = pl.concat(table.with_columns(system=pl.lit(system)) for system in "ab").drop(
        [] if has_speakers else "speaker"
    )
    options = {"order": "caller=Caller 1", "where": "caller!=Caller 3", "merge": "caller:Caller 9=Caller 2"}
    command(table, factors="caller,accent", no_text=True, report="r.html", export=["r.csv", "r.md"], **options)
    assert "accent0" in Path("r.html").read_text("utf-8")
    assert [path.name for path in Path().glob("r[.-]*") if "Caller" in path.read_text("utf-8")] == []
