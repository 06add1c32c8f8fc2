import subprocess
import sys
from html.parser import HTMLParser

import pytest
from hypothesis import given
from PIL import Image

from seesay import Alignment, Caption, Failure, Hit, MatchResult, RegionCaption, SearchResult, SentenceHit, Snippet
from seesay.export import report
from tests.export.texts import any_text


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def of_class(self, name):
        return [attributes for _, attributes in self.tags if name in attributes.get("class", "").split()]


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    """Stored on its side: upright, it is 40 x 20."""
    path, exif = tmp_path_factory.mktemp("report") / 'a"<b>.jpg', Image.Exif()
    exif[274] = 6
    Image.new("RGB", (20, 40)).save(path, exif=exif)
    return str(path)


def every_kind(path, text):
    snippets = [Snippet(text, 0, 1, (10, 5, 30, 20), 0.5)]
    return [
        SearchResult(text, [Hit(path, 0.5, True, snippets)]),
        Alignment(path, text, 0.5, snippets),
        Caption(path, text, [RegionCaption((10, 5, 30, 20), 0.5, text)], [text]),
        MatchResult(path, [SentenceHit(text, 0.5)]),
    ]


@given(text=any_text)
def test_no_text_becomes_markup(photo, text):
    def markup(text):
        page = report.page([*every_kind(photo, text), Caption(f"gone/{text}", "", []), Failure(text, text)])
        return [(tag, list(attributes)) for tag, attributes in Parsed(page.encode().decode()).tags]

    assert markup(text) == markup("plain")


def test_each_result_shows_in_a_notebook_with_its_picture_inside(photo):
    for result in every_kind(photo, "some words"):
        html = result._repr_html_()
        assert [each["src"][:23] for _, each in Parsed(html).tags if "src" in each] == ["data:image/jpeg;base64,"]
        assert ">some words<" in html and ":root" not in html


def test_boxes_lie_on_the_upright_photo_in_the_colours_of_their_words(photo):
    part, whole = (10, 5, 30, 20), (0, 0, 40, 20)
    snippets = [Snippet("a", 0, 1, part, 1), Snippet("b", 2, 3, whole, 1), Snippet("c", 4, 5, part, 1)]
    page = Parsed(Alignment(photo, "a b c", 0.5, snippets)._repr_html_())
    assert [each["class"] for each in page.of_class("phrase")] == ["phrase hue0", "phrase hue1", "phrase hue0"]
    assert [each["class"] for each in page.of_class("box")] == ["box hue1 whole", "box hue0"]
    assert page.of_class("box")[1]["style"] == "left:25.00%;top:25.00%;width:50.00%;height:75.00%"


def test_a_report_stays_under_its_limit_and_says_what_it_leaves_out(photo, monkeypatch, caplog):
    monkeypatch.setattr(report, "MAX_PAGE_BYTES", 60_000)
    for results in ([Caption(photo, "犬" * 500, [])] * 1000, every_kind(photo, "犬" * 500)[:1] * 1000):
        page = report.page(results)
        shown = len(Parsed(page).of_class("card"))
        assert 40_000 < len(page.encode()) <= 60_000
        assert f"{1000 - shown} more not shown" in page and f"last {1000 - shown} entries" in caplog.text


def test_importing_seesay_imports_no_exporter():
    program = "import seesay, sys; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "seesay.results" in modules and not {"seesay.export", "PIL"} & set(modules.split())
