"""Measure the model beside its peers, and write the tables of docs/quality.md. DATA is as for rebuild_model.py.

search    both directions, object names, Chinese, unfamiliar words, near misses and weak hits
boxes     phrases and named objects to boxes
captions  of photos and of regions
ablation  each ingredient left out; this trains five short aligners, which are kept in the cache

With --split dev or --model, the tables are only printed.
"""

import argparse
import logging
import re
from importlib import import_module
from pathlib import Path

from measures.study import Study

PAGE = Path(__file__).parent.parent / "docs" / "quality.md"
SECTIONS = ["search", "boxes", "captions", "ablation"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("sections", nargs="*", metavar="SECTION", default=SECTIONS, help="default: all")
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--model", type=Path, metavar="DIR")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    study = Study(arguments.data, arguments.split, arguments.model)
    for section in arguments.sections:
        for name, table in import_module(f"measures.{section}").tables(study):
            print(table, end="\n\n", flush=True)
            if arguments.split == "test" and not arguments.model:
                start, end = f"<!-- {name} -->\n", f"<!-- end of {name} -->"
                before, after = re.split(f"{start}.*{end}", PAGE.read_text(encoding="utf-8"), flags=re.DOTALL)
                PAGE.write_text(f"{before}{start}{table}\n{end}{after}", encoding="utf-8")


if __name__ == "__main__":
    main()
