"""How a captioner is built and trained."""

from dataclasses import dataclass

from seesay.training.settings import LoopSettings, from_zero


@dataclass(frozen=True)
class CaptionerSettings(LoopSettings):
    epochs: int = 9
    snippets_a_photo: int = 4
    width: int = 384
    min_count: int = 5
    max_words: int = 20
    dropout: float = from_zero(0.25, below=1)
    beam: int = 5
