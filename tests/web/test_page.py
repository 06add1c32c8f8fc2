import re

import pytest
from playwright.sync_api import expect

from tests import toys
from tests.web.conftest import ready_server
from tests.web.library import COUNT, MARKUP, OLD

SENTENCE = "a red block and a blue block"
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True, "is_mobile": True}
LIT = re.compile(r"\blit\b")


def on_photo(target, frame, size):
    """Where an element lies, in the photo's pixels, and how many of those a pixel of the screen is."""
    inner, outer = target.bounding_box(), frame.locator("img").bounding_box()
    scale = size[0] / outer["width"]
    assert size[1] / outer["height"] == pytest.approx(scale, rel=0.01)
    x, y = inner["x"] - outer["x"], inner["y"] - outer["y"]
    return pytest.approx([scale * edge for edge in (x, y, x + inner["width"], y + inner["height"])], abs=scale)


def css(target, name):
    return target.evaluate("(target, name) => getComputedStyle(target)[name]", name)


def test_browsing_scrolling_filtering_and_going_back(open_page):
    page = open_page(viewport={"width": 500, "height": 400})
    cards = page.locator(".card a")
    expect(cards).to_have_count(30)
    expect(cards.first.locator("img")).to_have_attribute("alt", re.compile(r"^A .* block\.$"))
    cards.last.scroll_into_view_if_needed()
    expect(cards).to_have_count(COUNT)
    page.get_by_label("From", exact=True).fill("2020-01-01")
    expect(cards).to_have_count(COUNT - OLD)
    page.get_by_label("Folder").select_option(label=f"old ({OLD})")
    expect(page.locator("#notice")).to_contain_text("Nothing here")
    page.go_back()
    expect(cards).to_have_count(COUNT - OLD)
    expect(page.get_by_label("Folder")).to_have_value("")
    page.keyboard.press("/")
    page.get_by_role("searchbox").fill(SENTENCE)
    expect(page.locator("#heading")).to_have_text(SENTENCE)
    assert page.url.endswith("/?q=a+red+block+and+a+blue+block&after=2020-01-01")
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("")
    page.go_forward()
    expect(page.get_by_role("searchbox")).to_have_value(SENTENCE)


@pytest.mark.parametrize("device", [{}, PHONE], ids=["desktop", "phone"])
def test_boxes_sit_on_their_pixels_in_their_words_colours(open_page, client, device):
    address = f"?q={SENTENCE}&after=2020"
    hits, page = client.get(f"/api/search{address}").json()["results"], open_page(f"/{address}", **device)
    expect(page.locator(".card a")).to_have_count(len(hits))
    phrases = page.locator("#heading .phrase").all()
    colours = {phrase.text_content(): css(phrase, "backgroundColor") for phrase in phrases}
    assert len(set(colours.values())) == len(colours) > 1
    for hit, card in zip(hits, page.locator(".card").all(), strict=True):
        assert card.locator(".badge").count() == hit["weak"]
        for snippet, box in zip(hit["snippets"], card.locator(".box").all(), strict=True):
            assert snippet["box"] == on_photo(box, card, hit["size"])
            fitting = [colours[snippet["text"]]] if snippet["text"] in colours else colours.values()
            assert css(box, "borderTopColor") in fitting
    assert page.evaluate("document.documentElement.scrollWidth <= document.documentElement.clientWidth")


def test_a_photos_phrases_and_boxes_light_each_other(open_page, served, client):
    photo = served.photos["tall.png"]
    answer = client.get(f"/api/photos/{photo['id']}/caption?regions=true").json()
    page = open_page(f"/?photo={photo['id']}")
    expect(page.locator("#stage img")).to_have_attribute("alt", answer["caption"])
    rows = page.locator("#regions li")
    expect(rows).to_have_text([region["caption"] for region in answer["regions"]])
    rows.first.hover()
    assert answer["regions"][0]["box"] == on_photo(page.locator("#stage .lit"), page.locator("#stage"), photo["size"])
    smallest = page.locator("#stage .box").first
    smallest.hover()
    expect(page.locator("#regions .lit")).to_have_text(smallest.text_content())

    page.get_by_label("Align a sentence").fill(SENTENCE)
    slider, phrases = page.get_by_role("slider"), page.locator("#aligned .phrase")
    slider.press("Home")
    expect(phrases).to_have_text(SENTENCE.split())
    slider.press("End")
    expect(phrases).to_have_text([SENTENCE])
    phrases.focus()
    expect(page.locator("#stage .box:visible")).to_have_class(LIT)


def test_a_dragged_box_is_captioned_and_searched_for(open_page, served):
    page = open_page(f"/?photo={served.photos['scan.tiff']['id']}")
    image = page.locator("#stage img").bounding_box()
    for across, down, press in ((0.4, 0.9, page.mouse.down), (0.1, 0.2, page.mouse.up)):
        page.mouse.move(image["x"] + across * image["width"], image["y"] + down * image["height"], steps=2)
        press()
    expect(page.locator("#area-caption")).to_contain_text("block")
    page.get_by_role("button", name="Find things like this").click()
    expect(page.locator("#heading")).to_have_text("Things like")
    assert "box=30%2C40%2C120%2C180" in page.url
    expect(page.locator(".card").first.locator(".box")).to_have_count(1)
    page.go_back()
    expect(page.locator("#name")).to_have_text("scan.tiff")


def test_it_works_by_keyboard(open_page, served):
    page = open_page("/?after=2020")
    press = page.keyboard.press
    links = page.locator(".card a")
    links.first.focus()
    press("Enter")
    press("ArrowRight")
    assert page.url.endswith(links.nth(1).get_attribute("href"))
    press("Escape")
    expect(links.nth(1)).to_be_focused()
    assert "photo=" not in page.url

    page.goto(f"/?photo={served.photos['scan.tiff']['id']}")
    page.get_by_role("button", name="Add a box").focus()
    for key in ("Enter", "ArrowLeft", "Shift+ArrowDown", "Enter"):
        press(key)
    expect(page).to_have_url(re.compile("box=84%2C60%2C204%2C144$"))


def test_a_box_is_resized_by_touch(open_page, served):
    page = open_page(f"/?photo={served.photos['scan.tiff']['id']}", **PHONE)
    page.get_by_role("button", name="Add a box").tap()
    corner, finger = page.locator('[data-corner="23"]').bounding_box(), page.context.new_cdp_session(page)
    for kind, shift in (("touchStart", 18), ("touchMove", 60), ("touchMove", 125), ("touchEnd", 125)):
        points = [{"x": corner["x"] + shift, "y": corner["y"] + shift}] * (kind != "touchEnd")
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(page.locator("#area-caption")).to_contain_text("block")
    assert on_photo(page.locator(".area"), page.locator("#stage"), (300, 200)) == [90, 60, 300, 200]


def test_a_dropped_photo_is_captioned_and_searched_by(open_page, served):
    page = open_page()
    drop = """bytes => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "mine.jpg"));
        dispatchEvent(new DragEvent("drop", { dataTransfer }));
    }"""
    page.evaluate(drop, list(b"no photo"))
    expect(page.locator("#toast")).to_contain_text("mine.jpg: not a photo")
    page.evaluate(drop, list((served.folder / "wide.jpg").read_bytes()))
    expect(page.locator("#caption")).to_contain_text("block")
    page.get_by_role("button", name="Find similar photos").click()
    expect(page.locator(".card a").first).to_have_attribute("href", re.compile(served.photos["wide.jpg"]["id"]))


def test_names_and_queries_stay_text(open_page, served):
    page = open_page(f"/?q=😀 <b>red</b> block&photo={served.photos[MARKUP]['id']}")
    expect(page.locator("#name")).to_have_text(MARKUP)
    expect(page.locator("#aligned")).to_have_text("😀 <b>red</b> block")
    expect(page.locator("#heading .phrase").last).to_contain_text("block")
    expect(page.locator("#heading")).to_have_text("😀 <b>red</b> block")
    expect(page.locator("b, img[src=x]")).to_have_count(0)


def test_a_late_answer_never_replaces_a_newer_one_and_errors_can_be_retried(open_page):
    page, held = open_page("/?after=2020"), []
    page.route("**/api/search?q=slow*", lambda route: held.append(route))
    search = page.get_by_role("searchbox")
    with page.expect_request("**/api/search?q=slow*"):
        search.fill("slow")
    expect(page.locator("#count")).to_have_text("Loading…")
    with page.expect_event("requestfailed", lambda request: "slow" in request.url):
        search.fill("quick")
    expect(page.locator("#heading .phrase")).to_have_text("quick")
    held[0].fulfill(json={"query": "slow", "results": [], "more": False})
    expect(page.locator("#heading")).to_have_text("quick")

    page.route("**/api/search?q=lost*", lambda route: route.abort(), times=1)
    search.fill("lost")
    expect(page.locator("#notice")).to_contain_text("seesay is not answering")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".card a")).to_have_count(COUNT - OLD)


def test_indexing_progress_is_shown_until_it_ends(open_page, client):
    page = open_page("/docs")
    expect(page.locator("h2", has_text="GET /api/search")).to_be_visible()
    indexing = client.get("/api/status").json() | {"state": "indexing", "done": 5, "total": 20, "report": None}
    page.route("**/api/status", lambda route: route.fulfill(json=indexing))
    page.goto("/?after=2020")
    expect(page.locator("#progress-text")).to_have_text("Indexing: 5 of 20 photos")
    page.unroute("**/api/status")
    expect(page.locator("#progress")).to_be_hidden()
    expect(page.locator("#skipped")).to_contain_text("1 file could not be indexed")


def test_new_photos_appear_when_the_page_comes_to_the_front(open_page, app, photos):
    with ready_server(app, photos) as client:
        page = open_page(str(client.base_url))
        expect(page.locator(".card a")).to_have_count(3)
        toys.draw_scene(photos / "new.jpg", "red", "green")
        page.evaluate("() => void setInterval(() => dispatchEvent(new Event('focus')), 500)")
        expect(page.locator(".card a")).to_have_count(4)
