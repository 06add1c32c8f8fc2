"""How a detector is made."""

from dataclasses import dataclass

from seesay.training.settings import LoopSettings, from_zero, one_of


@dataclass(frozen=True)
class DetectorSettings(LoopSettings):
    epochs: int = 7
    batch_size: int = 16
    kind: str = one_of("head", "grid", "detr")
    width: int = 128
    layers: int = 2
    overlap: float = from_zero(0.5, below=1)
    detr: str = "facebook/detr-resnet-50"
    detr_side: int = 352
