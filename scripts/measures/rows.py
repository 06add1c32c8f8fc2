"""The runs behind the tables of recipes, with the settings that two cores call for."""

from typing import NamedTuple

from seesay.encoder.base import DEFAULT_ENCODER

_RESNET_50, _RESNET_18 = "timm/resnet50.a1_in1k", "timm/resnet18.a1_in1k"
_CHINESE, _UNPAIRED = "flickr8k/flickr8kzhc.caption.txt", "text/coco_unpaired.tsv.xz"


class Row(NamedTuple):
    recipe: str
    settings: dict[str, object]
    data: str = "flickr8k"
    corpus: str = ""
    base: str = ""
    """An earlier row, whose model this one builds on."""
    scored_on: str = ""
    tasks: tuple[str, ...] = ("captions",)


def _chinese(**settings: object) -> Row:
    return Row("resnet-lstm-zh", {"epochs": 4, "dev_photos": 300, **settings}, _CHINESE)


def _unsupervised(**settings: object) -> Row:
    small = {"captioner.width": 256, "word_width": 256, "writer.epochs": 1, "writer.learning_rate": 0.004}
    return Row("unsupervised", small | settings, "coco/train", _UNPAIRED, scored_on="coco")


ROWS = {
    "zh-resnet50": _chinese(),
    "zh-resnet50-rmsprop": _chinese(optimiser="rmsprop"),
    "zh-resnet50-sgd": _chinese(optimiser="sgd", learning_rate=0.3),
    "zh-resnet18": _chinese(encoder=_RESNET_18),
    "zh-siglip": _chinese(encoder=DEFAULT_ENCODER),
}
