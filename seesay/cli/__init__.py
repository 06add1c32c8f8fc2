"""The `seesay` command. Nothing heavy is imported until the arguments are known to be good."""

import io
import logging
import os
import sys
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
        from seesay.cli.commands import COMMANDS

        COMMANDS[arguments.command](arguments, output)
    except SeesayError as error:
        output.error(str(error))
        return 2 if isinstance(error, UsageError) else 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except OSError as error:
        output.error(f"{error.filename}: {str(error.strerror).lower()}" if error.filename else str(error))
        return 1
    except KeyboardInterrupt:
        kept = " What was done is kept; run the command again to go on." * (arguments.command in ("index", "train"))
        log.warning("Interrupted.%s", kept)
        return _INTERRUPTED
    return 1 if output.only_failures else 0
