"""Rebuild the shipped model, and the feature cache that it trains from. Stop it and run it again to resume.

DATA holds flickr8k/ (with Flickr30k Entities), coco/ and text/*.xz, as the model card describes.
"""

import argparse
import logging
from pathlib import Path

import seesay
from seesay.locations import SHIPPED_MODEL


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--out", type=Path, default=SHIPPED_MODEL)
    parser.add_argument("--recipe", default="all", help="or one part, trained on the earlier ones in --out")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("seesay").setLevel(logging.INFO)
    trained = seesay.train(
        arguments.recipe,
        [arguments.data / "flickr8k", arguments.data / "coco"],
        arguments.out,
        corpus=sorted((arguments.data / "text").glob("*.xz")),
    )
    for name, record in trained.items():
        print(name, record["dev"])


if __name__ == "__main__":
    main()
