"""Choose a font that has the glyphs for a text."""

import logging
from contextlib import suppress
from functools import cache, lru_cache

from PIL import ImageFont

from seesay.data.words import has_chinese

log = logging.getLogger(__name__)

Font = ImageFont.FreeTypeFont

# Pillow looks these up in the system's font folders. Its own font has little beyond ASCII.
_SYSTEM_FONTS = (
    *("NotoSans-Regular.ttf", "DejaVuSans.ttf", "segoeui.ttf", "Arial Unicode.ttf", "Helvetica.ttc"),
    *("NotoSansCJK-Regular.ttc", "wqy-microhei.ttc", "wqy-zenhei.ttc", "DroidSansFallbackFull.ttf"),
    *("msyh.ttc", "YuGothM.ttc", "malgun.ttf", "Hiragino Sans GB.ttc", "AppleSDGothicNeo.ttc"),
    *("NotoSansDevanagari-Regular.ttf", "NotoSansThai-Regular.ttf", "Nirmala.ttf", "LeelawUI.ttf"),
    "FreeSerif.ttf",
)
_SIMPLIFIED_CHINESE_FACES = {"NotoSansCJK-Regular.ttc": 2}  # Its first face has the Japanese forms.
_PROBE_SIZE = 16
_NOT_A_CHARACTER = "\uffff"


def font_for(text: str, size: int) -> Font:
    """The first font that has every character of `text`, or else the one that lacks the fewest."""
    characters = {character for character in text if not character.isspace()}
    faces = _SIMPLIFIED_CHINESE_FACES if has_chinese(text) else {}
    best, fewest_missing = None, len(characters) + 1
    for name in (None, *_SYSTEM_FONTS):
        if font := _load(name, faces.get(name or "", 0)):
            missing = sum(_glyph(font, each) == _glyph(font, _NOT_A_CHARACTER) for each in characters)
            if missing < fewest_missing:
                best, fewest_missing = font, missing
            if not missing:
                break
    if best is None:
        raise ImportError("drawing needs a Pillow that was built with FreeType")
    if fewest_missing:
        _warn_once(bool(faces))
    return best.font_variant(size=size)


@cache
def _warn_once(chinese: bool) -> None:
    font = "Noto Sans CJK (fonts-noto-cjk on Debian)" if chinese else "a Noto font for their script"
    log.warning("No installed font has all of a text's characters, so some are drawn as boxes; install %s.", font)


@cache
def _load(name: str | None, face: int) -> Font | None:
    with suppress(OSError):
        font = ImageFont.truetype(name, _PROBE_SIZE, face) if name else ImageFont.load_default(_PROBE_SIZE)
        if isinstance(font, Font):
            return font
    return None


@lru_cache(maxsize=4096)
def _glyph(font: Font, character: str) -> bytes:
    return bytes(font.getmask(character))
