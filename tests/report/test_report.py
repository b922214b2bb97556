"""The page, offline and served, in headless Chromium."""

import shutil

import pytest
import torch

from onmt_ext import Translator
from onmt_ext.report import recorder
from tests.serving import serving
from tests.support import RNNSEARCH, random_model, translate

HOSTILE = '<script>window.ran=1</script><img src=x onerror="window.ran=1">'


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    assert not errors and page.evaluate("window.ran") is None
    page.close()


@pytest.fixture
def swayed(tmp_path):
    """For its one token the word decoder prefers 狗, and the phonetic decoder 猫."""
    checkpoint, _ = random_model(
        tmp_path, [("犬猫", "狗猫")], 0.0, **RNNSEARCH, phonetic_decoder=True
    )
    vocabs, weights = checkpoint.vocabs, checkpoint.weights
    for name, vocab, odds in (
        ("generator.bias", vocabs.target, {"狗": 0.6, "猫": 0.4}),
        ("phonetic.generator.bias", vocabs.pinyin, {"gou3": 0.1, "mao1": 0.9}),
    ):
        weights[name].fill(-50)
        weights[name][vocab(list(odds))] = torch.tensor([*odds.values()]).log()
    checkpoint.save(tmp_path / "model.pt")
    return tmp_path / "model.pt"


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_the_offline_report(page, phonetic_model, tmp_path):
    report, requests = tmp_path / "out.html", []
    assert translate(phonetic_model, ["犬女海", "", HOSTILE], "-report", report)[0] == "狗她海"
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    assert requests == [report.as_uri()] and page.locator("script, img").count() == 0

    first, hostile = page.locator("article").all()
    assert texts(first, ".source:lang(ja) rt") == ["犬", "女", "水"]
    assert texts(first, ".target:lang(zh-Hans) ruby") == ["狗gǒu", "她tā", "海hǎi"]
    for side, is_beneath in ((".source", True), (".target", False)):
        base, gloss = (
            first.locator(f"{side} {tag}").first.bounding_box() for tag in ("ruby", "rt")
        )
        assert (gloss["y"] > base["y"]) == is_beneath
    assert first.locator(".n-best tr").count() == 1 + 5
    assert [table.locator("td").count() for table in first.locator(".maps table").all()] == [12, 12]
    assert "line 3" in texts(hostile, "h2")[0]
    assert texts(hostile, ".source")[0].replace("艸", "").startswith("<竹script>竹")


def test_it_shows_what_the_phonetic_decoder_changed(page, swayed, tmp_path):
    translate(swayed, ["犬"], "-max_length", 1, "-report", tmp_path / "out.html")
    page.goto((tmp_path / "out.html").as_uri())
    assert (texts(page, "del"), texts(page, "ins")) == (["狗"], ["猫"])
    # log 0.4, log 0.9, and their sum at α = 0.5 over a length of 2.
    assert texts(page, ".n-best td")[:4] == ["猫", "-0.48", "-0.92", "-0.11"]


def test_the_served_page(page, swayed, radical_model):
    models = Translator.load(swayed, max_length=1), Translator.load(radical_model)
    with serving(*models, max_text=100) as port:
        page.goto(f"http://127.0.0.1:{port}/")
        page.get_by_role("textbox").fill("犬")
        page.get_by_role("textbox").press("Enter")
        page.locator(".target", has_text="猫").wait_for()
        page.get_by_role("slider").fill("0")
        page.locator(".target", has_text="狗").wait_for()

        page.get_by_role("textbox").fill(HOSTILE)
        page.get_by_role("combobox").select_option("1")
        page.locator(".source", has_text="<").wait_for()
        assert page.locator("main script, main img, input:visible").count() == 0
        page.get_by_role("textbox").fill("犬" * 101)
        page.get_by_role("button").click()
        page.get_by_text("has 101 characters").wait_for()


def test_a_long_input_is_translated_whole_and_reported_in_part(
    radical_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(recorder, "_MOST_LINES", 2)
    assert translate(radical_model, ["犬"] * 3, "-report", tmp_path / "out.html") == ["狗"] * 3
    html = (tmp_path / "out.html").read_text(encoding="utf-8")
    assert html.count("<article>") == 2 and "first 2 of 3 lines" in html


@pytest.mark.parametrize("suffix", [".pt", ".in", ".out"])
def test_the_report_replaces_no_other_file_of_the_run(radical_model, suffix):
    with pytest.raises(SystemExit, match=r"also an input|two files"):
        translate(radical_model, ["犬"], "-report", radical_model.with_suffix(suffix))
