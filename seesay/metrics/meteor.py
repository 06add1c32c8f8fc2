"""METEOR 1.5 for English, from the jar that comes with pycocoevalcap. It needs Java."""

import logging
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from seesay.data.words import has_chinese
from seesay.errors import SeesayError
from seesay.metrics.captions import tokenized

log = logging.getLogger(__name__)

_FOLDER = Path(str(files("pycocoevalcap") / "meteor"))
_JAR, _PARAPHRASES = _FOLDER / "meteor-1.5.jar", _FOLDER / "data/paraphrase-en.gz"
_SECONDS_TO_START, _SECONDS_A_PHOTO = 180.0, 0.05
_FINAL_SCORE = re.compile(r"^Final score:\s*(\d\.\d+(?:E-\d+)?)", re.MULTILINE)


def meteor_score(candidates: Sequence[str], references: Sequence[Sequence[str]]) -> float | None:
    """The corpus score times 100. Where it cannot be had, None, and the log says why."""
    if 2 * sum(has_chinese("".join(texts)) for texts in references) > len(references):
        log.info("METEOR is left out: its stems, synonyms and paraphrases are English.")
        return None
    if not (java := shutil.which("java")):
        log.info("METEOR is left out: it needs Java.")
        return None
    truths, guesses = tokenized(candidates, references)
    try:
        return 100 * _run(java, [text for (text,) in guesses.values()], list(truths.values()))
    except subprocess.TimeoutExpired as error:
        log.warning("METEOR is left out: %s gave no answer in %.0f seconds.", java, error.timeout)
    except (SeesayError, OSError) as error:
        log.warning("METEOR is left out: %s", error)
    return None


def _run(java: str, candidates: list[str], references: list[list[str]]) -> float:
    """One run over files, since pycocoevalcap's own dialogue with the jar waits for ever on a Java that hangs."""
    for file in (_JAR, _PARAPHRASES):
        if not file.is_file():
            raise SeesayError(f"{file} is missing; install pycocoevalcap again")
    # The jar wants as many references for every photo. Only the best one counts, so repeats change nothing.
    most = max(map(len, references))
    padded = [texts[min(at, len(texts) - 1)] for texts in references for at in range(most)]
    with tempfile.TemporaryDirectory() as folder:
        for name, lines in (("candidates", candidates), ("references", padded)):
            Path(folder, name).write_text("".join(f"{line}\n" for line in lines), "utf-8", errors="replace")
        machine = [str(Path(java).absolute()), "-Xmx2G", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8"]
        done = subprocess.run(
            [*machine, "-jar", str(_JAR), "candidates", "references", "-r", str(most), "-l", "en", "-norm"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS_TO_START + _SECONDS_A_PHOTO * len(candidates),
        )
    if done.returncode or not (score := _FINAL_SCORE.search(done.stdout)):
        said = (done.stderr.strip() or done.stdout.strip()).partition("\n")[0]
        raise SeesayError(f"{java} gave no score: {said or f'exit status {done.returncode}'}")
    return float(score[1])
