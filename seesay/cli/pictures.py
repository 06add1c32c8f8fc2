"""`--draw`: results as picture files."""

from collections.abc import Sequence
from pathlib import Path

from seesay.locations import as_path
from seesay.results import Caption, Snippet


class PictureFolder:
    """Names each picture after its photo, and never gives two the same name."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._taken: set[str] = set()

    def file_for(self, photo: str, prefix: str = "") -> Path:
        stem = prefix + Path(photo).stem[:60]
        name, copy = f"{stem}.seesay.png", 1
        while name.casefold() in self._taken:
            copy += 1
            name = f"{stem}-{copy}.seesay.png"
        self._taken.add(name.casefold())
        return self._folder / name


def save_snippets(photo: str, sentence: str, snippets: Sequence[Snippet], file: Path) -> None:
    from seesay.draw import Label, draw_snippets, save_picture

    save_picture(draw_snippets(as_path(photo), sentence, [Label(s.text, s.box) for s in snippets]), file)


def save_caption(result: Caption, file: Path) -> None:
    from seesay.draw import Label, draw_captions, save_picture

    labels = [Label(region.caption, region.box) for region in result.regions]
    save_picture(draw_captions(as_path(result.path), result.caption, labels), file)
