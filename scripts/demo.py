"""Search, align and caption a few public-domain photos that come with scikit-image, and draw the results."""

import argparse
import shlex
import shutil
import sys
from importlib.resources import files
from pathlib import Path

from seesay import cli

PHOTOS = ("astronaut.png", "camera.png", "chelsea.png", "coffee.png", "rocket.jpg")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the photos, their index and the pictures")
    out = parser.parse_args().out
    photos, pictures = out / "photos", out / "pictures"
    photos.mkdir(parents=True, exist_ok=True)
    for name in PHOTOS:
        if not (photos / name).exists():
            shutil.copyfile(str(files("skimage") / "data" / name), photos / name)

    sentence = "A smiling woman in an orange suit with a black helmet"
    for command in (
        ["search", "a cup of coffee with a spoon", photos, "-k", "3", "--draw", pictures / "search"],
        ["align", photos / "astronaut.png", sentence, "--draw", pictures / "align.png"],
        ["caption", photos, "--regions", "--draw", pictures / "caption"],
    ):
        arguments = [*map(str, command), "--index", str(out / "index")]
        print(f"\n$ seesay {shlex.join(arguments)}", flush=True)
        if status := cli.main(arguments):
            return status
    print(f"\nThe pictures are in {pictures}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
