"""Photograph the web page in Chromium, with the public-domain and CC0 photos that come with scikit-image."""

import argparse
import io
import shutil
import tempfile
from importlib.resources import files
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, Page, expect, sync_playwright

from seesay import Seesay
from seesay.web.server import serving

# Each one's licence is in its docstring in skimage.data.
PUBLIC_DOMAIN = ("astronaut.png", "clock_motion.png", "hubble_deep_field.jpg", "rocket.jpg")
CC0 = ("brick.png", "camera.png", "chelsea.png", "coffee.png")
QUERY = "a smiling woman in an orange suit with a black helmet"
_DESKTOP, _PHONE, _MARGIN, _SCALE = (1290, 700), (370, 700), 20, 1.2
_MOST_BYTES = 200_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, nargs="?", default=Path(__file__).parents[1] / "docs" / "web.jpg")
    out = parser.parse_args().out
    if not (chromium := shutil.which("chromium")):
        parser.error("chromium is not on PATH")
    expect.set_options(timeout=120_000)
    with tempfile.TemporaryDirectory() as scratch, Seesay(index=Path(scratch) / "index") as app:
        (photos := Path(scratch) / "Pictures").mkdir()
        for name in PUBLIC_DOMAIN + CC0:
            shutil.copyfile(str(files("skimage") / "data" / name), photos / name)
        app.index(photos)
        with serving(app, photos, port=0) as url, sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium)
            shots = [_results(browser, url), _best_photo(browser, url)]
    _save(_side_by_side(shots), out)


def _search(browser: Browser, url: str, size: tuple[int, int], dark: bool) -> Page:
    page = browser.new_page(
        viewport={"width": size[0], "height": size[1]},
        device_scale_factor=_SCALE,
        color_scheme="dark" if dark else "light",
    )
    page.goto(f"{url}?q={QUERY}")
    expect(page.locator(".card .words:not(:empty)")).to_have_count(len(PUBLIC_DOMAIN + CC0))
    expect(page.locator("#progress")).to_be_hidden()
    return page


def _results(browser: Browser, url: str) -> Image.Image:
    return _shot(_search(browser, url, _DESKTOP, dark=False))


def _best_photo(browser: Browser, url: str) -> Image.Image:
    page = _search(browser, url, _PHONE, dark=True)
    page.locator(".card a").first.click()
    expect(page.locator("#viewer .skeleton")).to_have_count(0)
    page.locator("#facts").evaluate("line => line.textContent = line.textContent.split(' · ')[0]")  # A scratch path.
    page.locator("#aligned").scroll_into_view_if_needed()
    page.mouse.move(0, 0)
    return _shot(page)


def _shot(page: Page) -> Image.Image:
    page.wait_for_load_state("networkidle")
    return Image.open(io.BytesIO(page.screenshot(animations="disabled")))


def _side_by_side(shots: list[Image.Image]) -> Image.Image:
    size = (sum(shot.width + _MARGIN for shot in shots) + _MARGIN, shots[0].height + 2 * _MARGIN)
    sheet, left = Image.new("RGB", size, "#d9dbe0"), _MARGIN
    for shot in shots:
        sheet.paste(shot, (left, _MARGIN))
        left += shot.width + _MARGIN
    return sheet


def _save(picture: Image.Image, out: Path) -> None:
    for quality in range(88, 0, -4):
        picture.save(out, quality=quality, optimize=True, progressive=True)
        if out.stat().st_size < _MOST_BYTES:
            return


if __name__ == "__main__":
    main()
