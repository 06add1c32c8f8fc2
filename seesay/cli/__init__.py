"""The `seesay` command. Nothing heavy is imported until the arguments are known to be good."""

import io
import logging
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from seesay.cli.arguments import parse_arguments
from seesay.cli.output import Output
from seesay.errors import SeesayError, UsageError

_INTERRUPTED, _PIPE_CLOSED = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape", line_buffering=True)
    log = logging.getLogger("seesay")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.WARNING if arguments.quiet else logging.INFO)
    output = Output(arguments.json)
    try:
        return _run(arguments, output)
    except OSError as error:  # Standard output takes no more, and Python would try it again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED if isinstance(error, BrokenPipeError) else 1
    except KeyboardInterrupt:
        resumes = arguments.command == "train" or (arguments.command in ("index", "search") and arguments.folder)
        log.warning("Interrupted.%s", " What was done is kept; run the command again to go on." if resumes else "")
        return _INTERRUPTED


def _run(arguments: Namespace, output: Output) -> int:
    try:
        from seesay.cli.commands import COMMANDS

        COMMANDS[arguments.command](arguments, output)
    except SeesayError as error:
        output.error(str(error))
        return 2 if isinstance(error, UsageError) else 1
    except BrokenPipeError:
        raise
    except OSError as error:
        reason = error.strerror.lower() if error.strerror else str(error)
        output.error(f"{error.filename}: {reason}" if error.filename else reason)
        sys.stdout.flush()
        return 1
    return 1 if output.only_failures else 0
