"""How an aligner and its adapter are trained."""

from dataclasses import dataclass

from seesay.training.settings import LoopSettings, from_zero, one_of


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
class AlignerSettings(LoopSettings):
    epochs: int = 10
    batch_size: int = 96
    alike_photos: int = 24
    """Batches are made of runs of this many similar photos."""
    loss: str = one_of("softmax", "margin")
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
