"""How a captioner is built and trained."""

from dataclasses import dataclass

from seesay.training.settings import SightSettings, from_zero, one_of


@dataclass(frozen=True)
class CaptionerSettings(SightSettings):
    epochs: int = 9
    guided: bool = True
    """Read the aligner's projections, and let it steer the beam. Otherwise the decoder reads the encoder alone."""
    cell: str = one_of("lstm", "gru", "rnn")
    image: str = one_of("attention", "state", "first-input", "first-step", "every-step", "both")
    head: str = one_of("linear", "prelu", "unit")
    width: int = 384
    word_width: int = 256
    word_vectors: str = "auto"
    """The words' first vectors: as the aligner's setting, or `auto` for the aligner's own if guided, else random."""
    min_count: int = 5
    most_words: int = 20_000
    longest_word: int = 40
    max_words: int = 20
    dropout: float = from_zero(0.25, below=1)
    smoothing: float = from_zero(0.1, below=1)
    consensus: bool = True
    snippets_a_photo: int = from_zero(4)
    labelled_phrases: bool = True
    """Take region phrases from the data's own links where it has them, and not from the aligner."""
    beam: int = 5
    end_threshold: float = from_zero(0.0, below=1)
    """End a text just when the end token's probability passes this. At 0 the token competes as any word does."""

    @property
    def needs_aligner(self) -> bool:
        return self.guided or self.snippets_a_photo > 0
