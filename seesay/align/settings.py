"""How an aligner and its adapter are trained."""

from dataclasses import dataclass

from seesay.align.scoring import Matching
from seesay.errors import UsageError
from seesay.training.settings import LoopSettings, SightSettings, from_zero, one_of


@dataclass(frozen=True)
class AdapterSettings(LoopSettings):
    epochs: int = 6
    batch_size: int = 256
    """In captions."""
    learning_rate: float = 1e-3
    captions_a_photo: int = 2
    width: int = 512
    joint_width: int = 256
    dropout: float = from_zero(0.3, below=1)


@dataclass(frozen=True)
class AlignerSettings(SightSettings):
    epochs: int = 10
    batch_size: int = 96
    alike_photos: int = 24
    """Batches are made of runs of this many similar photos."""
    network: str = one_of("default", "paper")
    """The paper's reads word vectors alone, normalises nothing, and has no adapter and no prior over boxes."""
    cell: str = one_of("gru", "lstm", "rnn", "brnn")
    """brnn is the paper's: ReLU, with one input shared by both directions."""
    score: str = one_of("best", "sum")
    """A word's best region, or the earlier sum of all its positive products."""
    summary: str = one_of("none", "last", "mean", "max")
    """Sum up the RNN's states as one vector, and match that with the whole photo alone."""
    unit_regions: bool = False
    """Give all regions one length in the paper's network, as the default network always does."""
    loss: str = one_of("softmax", "margin", "hardest")
    start: str = one_of("correlation", "random")
    sentences_a_photo: int = 3
    width: int = 160
    joint_width: int = 256
    word_vectors: str = "gensim"
    """Or random, or the path of a word2vec, GloVe or fastText file, which has a width of its own."""
    word_width: int = 300
    min_count: int = 3
    dropout: float = from_zero(0.2, below=1)
    box_loss: float = from_zero(1.0)
    name_loss: float = from_zero(0.3)

    @property
    def matching(self) -> Matching:
        return "whole" if self.summary != "none" else "sum" if self.score == "sum" else "best"


PAPER = AlignerSettings(
    network="paper",
    cell="brnn",
    loss="margin",
    optimiser="sgd",
    learning_rate=6e-4,
    clip_each=5.0,
    epochs=15,
    batch_size=100,
    sentences_a_photo=1,
    alike_photos=1,
    width=256,
    joint_width=256,
    min_count=5,
    dropout=0.2,
    box_loss=0.0,
    name_loss=0.0,
)


def check(settings: AlignerSettings) -> None:
    """Refuse settings that cannot work together."""
    if settings.network != "paper" and settings.matching != "best":
        named = "score=sum" if settings.matching == "sum" else f"summary={settings.summary}"
        raise UsageError(f"{named} needs the paper's network: use the recipe align-paper, or set network=paper")
    if settings.matching == "whole" and settings.score == "sum":
        raise UsageError(f"summary={settings.summary} matches the whole photo alone, so score=sum has nothing to sum")
    if settings.matching == "whole" and settings.box_loss:
        raise UsageError(f"summary={settings.summary} leaves no word to learn a box; set box_loss=0")
    if settings.network == "paper" and settings.joint_width < 2:
        raise UsageError("the paper's network needs a joint_width of 2 or more")
    if settings.batch_size < 2:
        raise UsageError("the aligner ranks a batch's photos against one another, so its batch_size must be 2 or more")
