"""Train and score the rows of the tables in docs/recipes.md and docs/unpaired.md. A finished row is not run again.

DATA holds flickr8k/, coco/ and text/, as the model card describes. Each row's model and figures go into OUT.
"""

import argparse
import json
import logging
import time
from pathlib import Path

from measures.rows import ROWS, Row, common_nouns

import seesay
from seesay.data.lines import read_corpus


def run(row: Row, data: Path, out: Path, name: str, split: str) -> dict:
    record = out / f"{name}.json"
    figures = json.loads(record.read_bytes()) if record.exists() else {}
    if "trained" not in figures:
        if "concepts" in row.settings:
            out.mkdir(parents=True, exist_ok=True)
            (out / "nouns.txt").write_text("\n".join(common_nouns(read_corpus(data / row.corpus))))
        started = time.process_time()
        settings = {key: str(value).format(out=out) for key, value in row.settings.items()}
        inputs, corpus = ([data / path] if path else [] for path in (row.data, row.corpus))
        figures["trained"] = seesay.train(row.recipe, inputs, out / name, corpus, settings, row.base and out / row.base)
        figures["cpu_minutes"] = (time.process_time() - started) / 60
        record.write_text(json.dumps(figures))
    for task in row.tasks:
        if f"{task} {split}" not in figures:
            scored = seesay.evaluate(task, data / (row.scored_on or row.data), split, out / name, meteor=False)
            figures[f"{task} {split}"] = scored["metrics"]
            record.write_text(json.dumps(figures))
    return {key: value for key, value in figures.items() if key != "trained"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("out", type=Path, metavar="OUT")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"(default: all) {', '.join(ROWS)}")
    parser.add_argument("--split", default="test", choices=("dev", "test"))
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"unknown rows: {', '.join(unknown)}")
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("seesay").setLevel(logging.INFO)
    for name in arguments.rows or ROWS:
        print(name, json.dumps(run(ROWS[name], arguments.data, arguments.out, name, arguments.split)), flush=True)


if __name__ == "__main__":
    main()
