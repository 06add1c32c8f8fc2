"""A small library with awkward shapes, formats and names."""

import os

from PIL import ExifTags, Image

from tests import toys

MARKUP = "<img src=x onerror=alert(1)>.jpg"
NOT_UTF8 = os.fsdecode(b"caf\xe9.jpg")
COUNT, OLD = 38, 32
_JUNE_2019 = 1_560_600_000


def write_library(scratch):
    """Returns the folder to serve, and a private one whose name begins the same."""
    folder, private = scratch / "photos", scratch / "photos-private"
    toys.draw_scene(private / "secret.jpg", "red", "blue", seed=99)
    shapes = {"wide.jpg": (900, 150), "tall.png": (120, 600), "scan.tiff": (300, 200), MARKUP: (96, 64)}
    for seed, (name, size) in enumerate((shapes | {NOT_UTF8: (96, 64)}).items()):
        toys.draw_scene(folder / name, "red", "blue", size, seed)
    with Image.open(folder / "scan.tiff") as upright:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6
        upright.transpose(Image.Transpose.ROTATE_90).save(folder / "sideways.jpg", exif=exif)
    for number in range(OLD):
        toys.draw_scene(file := folder / "old" / f"{number}.jpg", "green", "yellow", seed=10 + number)
        os.utime(file, (_JUNE_2019, _JUNE_2019))
    (folder / "broken.jpg").write_text("not a photo")
    return folder, private
