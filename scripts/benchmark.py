"""Measure seesay beside its peers. DATA holds flickr8k/ and coco/, as for rebuild_model.py.

speed    indexing, queries and whole commands against SigLIP 2 under transformers and ONNX Runtime, and the
         paper's way; the contenders take turns
queries  the same without indexing, in half the time
quality  what the CPU's speed-ups cost, as paired differences from the plain float32 path
scale    every command and API call on libraries of 10, 1,000 and 10,000 photos
kills    100 kills of the indexer at random moments, with the index checked after each
serving  the web server under 16 clients for a minute during indexing, and what it adds to a warm query
bookkeeping  rescans, filters and commits in an index of a million empty records
large    recall, time and memory of the compressed shortlist on all real photos, and on 100,000 and a million
         synthetic ones; it needs 20 GB of temporary disk
ray      indexing with --ray local against one process on the same cores
driver   the most photos a second that Ray's driver can store; it needs 2 GB of temporary disk

The GPU's half is `make test-gpu`.
"""

import argparse
import logging
import tempfile
from importlib import import_module
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DATA")
    usual = ["speed", "quality", "scale"]
    parser.add_argument("parts", nargs="*", metavar="PART", default=usual, help=f"default: {' '.join(usual)}")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            import_module(f"bench.{part}").run(arguments.data.resolve(), Path(scratch))


if __name__ == "__main__":
    main()
