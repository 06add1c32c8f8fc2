"""The stages of learning without pairs. The decoder's shape is the captioner's settings."""

from dataclasses import dataclass

from seesay.training.settings import LoopSettings, from_zero


@dataclass(frozen=True)
class ConceptSettings:
    concepts: str = "detr"
    """A kind of detector that names classes, or a file with a word or a name on each line."""
    least_confidence: float = from_zero(0.7, below=1)
    """A photo's best concept counts even below this."""
    most_concepts: int = 3

    @property
    def are_listed(self) -> bool:
        return self.concepts not in ("detr", "torchvision", "detectron2")


@dataclass(frozen=True)
class WriterSettings(LoopSettings):
    """The concepts-to-sentence model's. Its batches are of sentences."""

    pseudo_captions: int = 1


@dataclass(frozen=True)
class JointSettings(LoopSettings):
    epochs: int = from_zero(10)
    adversarial: float = from_zero(1.0)
    concept: float = from_zero(10.0)
    image_reconstruction: float = from_zero(0.2)
    sentence_reconstruction: float = from_zero(1.0)
    discount: float = from_zero(0.9, below=1)


@dataclass(frozen=True)
class TextSettings:
    most_sentences: int = 10_000
    """A seeded choice of the corpus is encoded, trained on and kept in the model."""
    noise: float = from_zero(1.0)
    """Its length, against a sentence vector's."""
    sharpness: float = 100.0
    """Turns a photo's cosines with the sentences into logits."""
