"""`--csv`, `--parquet`, `--coco`, `--html`, `--txt` and `--xmp`: results as files for other programs."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from seesay.cli.output import Output
from seesay.data.dataset import first_few
from seesay.data.patterns import is_shard_name
from seesay.errors import SeesayError, UsageError
from seesay.export.files import ResultFile
from seesay.export.sidecars import NO_ROOM_BESIDE, Sidecars
from seesay.locations import as_path
from seesay.results import Caption, Failure, Pictured
from seesay.urls import is_url

_SUFFIXES = {"csv": ".csv", "coco": ".json", "html": ".html", "parquet": ".parquet"}


@contextmanager
def exporting(arguments: Namespace, output: Output) -> Iterator[Callable[[Pictured | Failure], None]]:
    """Checks the options before any slow work, and yields the function that takes each result."""
    options = vars(arguments)
    sidecars = [Sidecars(kind, arguments.overwrite) for kind in ("txt", "xmp") if options.get(kind)]
    if sidecars and all(is_url(path) or is_shard_name(path) for path in arguments.paths):
        raise UsageError(f"--{sidecars[0].kind} writes beside each photo, and {NO_ROOM_BESIDE}")
    files = _result_files(options)

    def export(result: Pictured | Failure) -> None:
        for file in files:
            file.add(result)
        for each in sidecars:
            if isinstance(result, Caption) and (failure := each.write(result)):
                output.warn(failure.error)

    with ExitStack() as finishing:
        for each in sidecars:
            finishing.callback(_report_sidecars, each, output)
        for file in files:
            finishing.enter_context(file)
        yield export
    for file in files:
        output.warn(*(f"{file.path} leaves out {failure.error}" for failure in file.without_id))
    unwritten = [str(file.path) for file in files if file.without_id and not file.is_written]
    for each in sidecars:
        if each.report.failures and not (each.report.written or each.report.kept):
            unwritten.append(f"any .{each.kind} sidecar")
    if unwritten:
        raise SeesayError(f"could not write {' or '.join(unwritten)}")


def _result_files(options: dict) -> list[ResultFile]:
    paths = {name: as_path(options[name]) for name in _SUFFIXES if options.get(name)}
    for name, path in paths.items():
        if path.suffix.lower() != _SUFFIXES[name]:
            raise UsageError(f"--{name} takes the name of a {_SUFFIXES[name]} file to write, not {path}")
    return [ResultFile(path, options["annotations"] if name == "coco" else None) for name, path in paths.items()]


def _report_sidecars(sidecars: Sidecars, output: Output) -> None:
    if kept := sidecars.report.kept:
        output.warn(
            f"kept {len(kept)} existing .{sidecars.kind} ({first_few(kept)}); --overwrite puts the new captions in"
        )
    if sidecars.kind == "txt":
        written = sidecars.report.written
        if full_names := [file for file in written if Path(file).with_suffix("").is_file()]:
            output.warn(f"photos share a name, so training tools may not find {first_few(full_names)}")
