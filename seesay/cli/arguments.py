"""The command line's arguments."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from seesay import __version__


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"seesay: {message} (see {self.prog} --help)\n")


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    argv = sys.argv[1:] if argv is None else argv
    parser = _Parser(
        prog="seesay",
        description="Search photos by text, see which words match which regions, and caption them.",
    )
    parser.add_argument("--version", action="version", version=f"seesay {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, add_arguments) in _COMMANDS.items():
        command = subparsers.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        add_arguments(command)
        _add_shared(command)
        command.set_defaults(command=name)
    if not argv or argv[0] not in _COMMANDS:
        return parser.parse_args(argv)
    # Intermixed, so that an option may stand between QUERY and FOLDER.
    return subparsers.choices[argv[0]].parse_intermixed_args(argv[1:])


def _add_shared(command: argparse.ArgumentParser) -> None:
    command.add_argument("--model", type=Path, metavar="DIR", help="a model folder (default: the shipped model)")
    command.add_argument("--device", help="cpu, cuda, cuda:N or cpu-float32 (default: cuda where there is one)")
    command.add_argument("--json", action="store_true", help="print one JSON object a line")
    command.add_argument("-q", "--quiet", action="store_true", help="show no progress")


def _add_index_folder(command: argparse.ArgumentParser) -> None:
    command.add_argument("--index", type=Path, metavar="DIR", help="the index (default: in your data directory)")


def _add_ranking(command: argparse.ArgumentParser) -> None:
    command.add_argument("-k", type=int, default=10, metavar="N", help="how many results (default: 10)")
    command.add_argument(
        "--score",
        choices=("blend", "alignment", "photo"),
        default="blend",
        help="rank by everything (default), by words' best regions alone, or by the plain encoder",
    )


def _add_report(command: argparse.ArgumentParser) -> None:
    command.add_argument("--html", type=Path, metavar="FILE.html", help="write a report with the pictures inside it")


def _add_ray(command: argparse.ArgumentParser) -> None:
    command.add_argument("--ray", metavar="ADDRESS", help="spread the work on a Ray cluster: HOST:PORT, auto or local")


def _index(command: argparse.ArgumentParser) -> None:
    command.add_argument("folder", metavar="FOLDER", help="or s3://bucket/prefix, a .tar shard, or 'x-{000..099}.tar'")
    _add_ray(command)
    _add_index_folder(command)


def _forget(command: argparse.ArgumentParser) -> None:
    command.add_argument("folder", metavar="FOLDER", help="it need not exist any more")
    _add_index_folder(command)


def _export(command: argparse.ArgumentParser) -> None:
    command.add_argument("folder", nargs="?", metavar="FOLDER", help="export only this, as it was last indexed")
    command.add_argument("--parquet", required=True, metavar="FILE.parquet", help="the file to write")
    command.add_argument("--captions", action="store_true", help="also caption each photo, from its stored vectors")
    _add_index_folder(command)


def _search(command: argparse.ArgumentParser) -> None:
    command.add_argument("query", nargs="?", metavar="QUERY")
    command.add_argument("folder", nargs="?", metavar="FOLDER", help="index this first, and search only it")
    command.add_argument("--queries", type=Path, metavar="FILE", help="a query on each line; - is standard input")
    command.add_argument("--draw", type=Path, metavar="DIR", help="draw each result with its snippets")
    command.add_argument("--like", metavar="PHOTO", help="find photos like this one")
    command.add_argument("--box", type=_box, metavar="X1,Y1,X2,Y2", help="like only these pixels of it")
    command.add_argument("--plus", action="append", default=[], metavar="TEXT", help="also this; may be repeated")
    command.add_argument("--minus", action="append", default=[], metavar="TEXT", help="not this; may be repeated")
    command.add_argument("--after", metavar="DATE", help="taken in or after 2019, 2019-06 or 2019-06-30")
    command.add_argument("--before", metavar="DATE", help="taken in or before this year, month or day")
    command.add_argument("--in", dest="within", metavar="FOLDER", help="search only this, without indexing it")
    command.add_argument("--paths", action="store_true", help="print only the paths")
    command.add_argument("-0", dest="nul", action="store_true", help="print only the paths, each ended by a NUL")
    _add_report(command)
    _add_ranking(command)
    _add_index_folder(command)


def _match(command: argparse.ArgumentParser) -> None:
    command.add_argument("paths", nargs="+", metavar="PHOTO", help="photos or folders")
    command.add_argument("--sentences", type=Path, required=True, metavar="FILE", help="a sentence on each line")
    _add_ranking(command)
    _add_index_folder(command)


def _align(command: argparse.ArgumentParser) -> None:
    command.add_argument("photo", nargs="?", metavar="PHOTO")
    command.add_argument("sentence", nargs="?", metavar="SENTENCE")
    command.add_argument("--pairs", type=Path, metavar="FILE", help="path<TAB>sentence on each line")
    command.add_argument("--draw", type=Path, metavar="OUT.png", help="draw the snippets; a folder with --pairs")
    command.add_argument("--beta", type=float, help="0 frees every word, more makes longer snippets (default: tuned)")
    _add_report(command)
    _add_index_folder(command)


def _caption(command: argparse.ArgumentParser) -> None:
    command.add_argument("paths", nargs="+", metavar="PATH", help="photos, folders, URLs or .tar shards")
    command.add_argument("--regions", action="store_true", help="also caption each photo's main regions")
    command.add_argument("--box", type=_box, metavar="X1,Y1,X2,Y2", help="also caption these pixels")
    command.add_argument("--draw", type=Path, metavar="DIR", help="draw each photo with its captions")
    command.add_argument("--beam", type=int, metavar="N", help="the beam's size (default: the model's)")
    command.add_argument("--n-best", type=int, metavar="N", help="give up to this many distinct captions (default: 1)")
    command.add_argument("--sample", action="store_true", help="draw words at random, for varied captions")
    command.add_argument("--temperature", type=float, metavar="T", help="how freely --sample draws (default: 0.8)")
    command.add_argument("--seed", type=int, metavar="N", help="make --sample repeat itself")
    _add_report(command)
    command.add_argument("--csv", type=Path, metavar="FILE.csv", help="write a table for a spreadsheet")
    command.add_argument("--parquet", metavar="FILE.parquet", help="write a table for data tools")
    command.add_argument("--coco", type=Path, metavar="FILE.json", help="write results in COCO's format")
    command.add_argument("--annotations", type=Path, metavar="FILE", help="take --coco's image ids from this COCO file")
    command.add_argument("--txt", action="store_true", help="write x.txt beside x.jpg, for training tools")
    command.add_argument("--xmp", action="store_true", help="write an XMP sidecar beside each photo")
    command.add_argument("--overwrite", action="store_true", help="replace the caption in an existing sidecar")
    _add_ray(command)
    _add_index_folder(command)


def _serve(command: argparse.ArgumentParser) -> None:
    command.add_argument("folder", nargs="?", metavar="FOLDER", help="index this meanwhile, and show only it")
    command.add_argument("--port", type=int, metavar="N", help="(default: 8335, or a free one if that is taken)")
    command.add_argument(
        "--host", default="127.0.0.1", metavar="H", help="the address to listen on (default: loopback)"
    )
    command.add_argument(
        "--token", metavar="T", help="the secret that visitors need (default: a new one, off loopback)"
    )
    _add_index_folder(command)


def _train(command: argparse.ArgumentParser) -> None:
    command.add_argument("recipe", nargs="?", metavar="RECIPE", help="one of those that --list shows")
    command.add_argument("--list", action="store_true", help="show the recipes or, with a RECIPE, its settings")
    command.add_argument("--data", action="append", default=[], metavar="PATH", help="a data set; may be repeated")
    command.add_argument("--out", metavar="DIR", help="the model folder to write")
    command.add_argument(
        "--corpus", action="append", default=[], metavar="FILE", help="sentences without photos; may be repeated"
    )
    command.add_argument(
        "--set", action="append", default=[], type=_setting, metavar="KEY=VALUE", help="such as epochs=3"
    )


def _eval(command: argparse.ArgumentParser) -> None:
    command.add_argument("task", choices=("retrieval", "captions", "grounding", "detector"))
    command.add_argument("--data", required=True, metavar="PATH", help="an annotation file or a data set's folder")
    command.add_argument("--split", choices=("train", "dev", "test"), help="(default: test, where there is one)")
    command.add_argument("--results", metavar="FILE", help="score this COCO results file, in place of a model")
    command.add_argument("--html", metavar="FILE.html", help="also write a report of the worst and best cases")
    command.add_argument("--beam", type=int, metavar="N", help="the beam's size (default: the model's)")
    command.add_argument("--no-meteor", dest="meteor", action="store_false", help="leave out METEOR, which is slow")


def _box(text: str) -> list[float]:
    try:
        x1, y1, x2, y2 = map(float, text.strip("[]() ").replace(",", " ").split())
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not four numbers, such as 10,20,300,400") from None
    return [x1, y1, x2, y2]


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key.strip(), value.strip()


_COMMANDS = {
    "index": ("bring the index up to date with a folder of photos", _index),
    "info": ("say what the index holds", _add_index_folder),
    "forget": ("take a folder out of the index, leaving its photos alone", _forget),
    "export": ("write the index's vectors and boxes as Parquet", _export),
    "search": ("find the photos that fit a text or look like a photo", _search),
    "match": ("find the sentences that fit a photo", _match),
    "align": ("show which words of a sentence go with which part of a photo", _align),
    "caption": ("describe photos and their regions", _caption),
    "serve": ("search, align and caption in a web page", _serve),
    "train": ("train a model on your own photos and sentences", _train),
    "eval": ("measure a model on a data set", _eval),
}
