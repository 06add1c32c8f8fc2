"""How a detector is made."""

from dataclasses import dataclass

from seesay.training.settings import LoopSettings, from_zero, one_of


@dataclass(frozen=True)
class DetectorSettings(LoopSettings):
    epochs: int = 7
    batch_size: int = 16
    kind: str = one_of("head", "grid", "detr", "torchvision", "detectron2")
    regions: str = one_of("pooled", "crops")
    width: int = 128
    layers: int = 2
    overlap: float = from_zero(0.5, below=1)
    detr: str = "facebook/detr-resnet-50"
    detr_side: int = 352
    torchvision: str = "fasterrcnn_resnet50_fpn"
    torchvision_side: int = from_zero(0)
    """0 is the model's own."""
    detectron2: str = ""
    """A config: a file, or its name in the model zoo."""
    weights: str = ""
    """A file for torchvision's or detectron2's model, in place of the published one."""
    classes: str = ""
    """A file that names the classes of those weights, one a line."""
