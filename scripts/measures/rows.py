"""The runs behind the tables of recipes, with the settings that two cores call for."""

from collections import Counter
from typing import NamedTuple

from seesay.data.words import ARTICLES, LINKING_WORDS, split_words
from seesay.encoder.base import DEFAULT_ENCODER
from seesay.locations import SHIPPED_MODEL

_RESNET_50, _RESNET_18 = "timm/resnet50.a1_in1k", "timm/resnet18.a1_in1k"
_CHINESE, _UNPAIRED = "flickr8k/flickr8kzhc.caption.txt", "text/coco_unpaired.tsv.xz"
_INCEPTION = "timm/inception_v3.tv_in1k,side=224"
_NOUNS = 300
_CHANGES = {"unit_regions": True, "loss": "softmax", "optimiser": "adam", "learning_rate": 0.001}


class Row(NamedTuple):
    recipe: str
    settings: dict[str, object]
    data: str = "flickr8k"
    corpus: str = ""
    base: str = ""
    """An earlier row, whose model this one builds on, or a model's absolute path."""
    scored_on: str = ""
    tasks: tuple[str, ...] = ("captions",)


def common_nouns(corpus: list[str]) -> list[str]:
    """The words most often found between an article and a linking word or the sentence's end."""
    sentences = [[*split_words(sentence), "and"] for sentence in corpus]
    triples = (triple for words in sentences for triple in zip(words, words[1:], words[2:], strict=False))
    counts = Counter(word for before, word, after in triples if before in ARTICLES and after in LINKING_WORDS - {"of"})
    return [word for word, _ in counts.most_common(_NOUNS)]


def _aligner(**settings: object) -> Row:
    return Row("align-paper", settings, base="resnet-head", tasks=("retrieval",))


def _english(recipe: str, encoder: str, base: str = "", **captioner: object) -> Row:
    quick = {"width": 256, "word_width": 256, "batch_size": 16, "dropout": 0.15, "head": "unit"}
    settings = {f"captioner.{key}": value for key, value in (quick | captioner).items()}
    return Row(recipe, {"encoder": encoder, "dev_photos": 300, **settings}, base=base)


def _chinese(**settings: object) -> Row:
    return Row("resnet-lstm-zh", {"epochs": 4, "dev_photos": 300, **settings}, _CHINESE)


def _unsupervised(**settings: object) -> Row:
    small = {"captioner.width": 256, "word_width": 256, "writer.epochs": 1, "writer.learning_rate": 0.004}
    short = {"captioner.epochs": 6, "discriminator.epochs": 2, "joint.epochs": 3}
    return Row("unsupervised", small | short | settings, "coco/train", _UNPAIRED, scored_on="coco")


def _strict(*left_out: str, **settings: object) -> Row:
    return _unsupervised(encoder=_RESNET_50, detr_side=256, **dict.fromkeys(left_out, 0), **settings)


ROWS = {
    "resnet-head": Row("detector", {"encoder": _RESNET_50, "epochs": 4}, tasks=()),
    "align-paper": _aligner(),
    "align-changed": _aligner(epochs=10, sentences_a_photo=2, alike_photos=24, **_CHANGES),
    "align-siglip": _aligner()._replace(base=str(SHIPPED_MODEL)),
    "multimodal-rnn": _english("multimodal-rnn", _RESNET_50, base="align-paper", epochs=5),
    "show-and-tell": _english("show-and-tell", _INCEPTION, epochs=5, learning_rate=0.003, dropout=0.1),
    "show-and-tell-resnet": _english("show-and-tell", _RESNET_50, epochs=5, learning_rate=0.003),
    "show-and-tell-siglip": _english("show-and-tell", DEFAULT_ENCODER, epochs=3, learning_rate=0.003),
    "densenet-lstm": Row(
        "densenet-lstm",
        {"encoder": "timm/densenet121.tv_in1k,side=96", "train_photos": 2000, "dev_photos": 100}
        | {"epochs": 1, "batch_size": 8, "captioner.width": 256, "dropout": 0.1},
    ),
    "zh-resnet50": _chinese(),
    "zh-resnet50-rmsprop": _chinese(optimiser="rmsprop"),
    "zh-resnet50-sgd": _chinese(optimiser="sgd", learning_rate=0.5),
    "zh-resnet18": _chinese(encoder=_RESNET_18),
    "zh-siglip": _chinese(encoder=DEFAULT_ENCODER),
    "strict-start": _strict("joint.epochs"),
    "strict-adversarial": _strict("concept", "image_reconstruction", "sentence_reconstruction"),
    "strict-concept": _strict("image_reconstruction", "sentence_reconstruction"),
    "strict-image": _strict("sentence_reconstruction"),
    "strict": _strict(),
    "siglip-concepts": _unsupervised(concepts="{out}/nouns.txt"),
    "text-only": Row("text-only", {}, "", _UNPAIRED, scored_on="coco"),
}
