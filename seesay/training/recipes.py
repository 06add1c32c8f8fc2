"""Recipes: which parts to train, and the settings that make each of them a published system."""

from dataclasses import dataclass, field, replace

from seesay.align.settings import PAPER
from seesay.detectors.settings import DetectorSettings
from seesay.errors import UsageError
from seesay.generate.settings import CaptionerSettings
from seesay.training.choices import Settings
from seesay.training.settings import LoopSettings
from seesay.unpaired.settings import JointSettings, WriterSettings

_PAIRED_STAGES = {
    "detector": ("detector",),
    "aligner": ("detector", "adapter", "aligner"),
    "captioner": ("detector", "adapter", "aligner", "captioner"),
}


@dataclass(frozen=True)
class Recipe:
    summary: str
    trains: tuple[str, ...]
    """Parts, in order. The earlier ones that they read are trained too, where the base model's do not fit."""
    settings: Settings = field(default_factory=Settings)
    borrows_detector: bool = True
    """Whether the shipped detector will do, where it fits the encoder."""
    unpaired_stages: tuple[str, ...] = ()

    @property
    def stages(self) -> tuple[str, ...]:
        """Those whose settings bear on the recipe."""
        return self.unpaired_stages or _PAIRED_STAGES[self.trains[-1]]


_GRID = DetectorSettings(kind="grid")
_CROPS = DetectorSettings(kind="detr", regions="crops")
_PLAIN = CaptionerSettings(
    epochs=8,
    optimiser="adam",
    guided=False,
    image="first-input",
    width=512,
    word_width=512,
    dropout=0.3,
    smoothing=0.0,
    consensus=False,
    snippets_a_photo=0,
    beam=3,
)
_MULTIMODAL = replace(
    _PLAIN,
    cell="rnn",
    image="first-step",
    optimiser="rmsprop",
    learning_rate=1e-3,
    clip_each=5.0,
    snippets_a_photo=4,
    labelled_phrases=False,
    beam=7,
)
_DENSENET = replace(_PLAIN, head="prelu", word_width=1024, learning_rate=1e-3, finetune=True)
_CHINESE = replace(_PLAIN, width=256, word_width=256, min_count=10, longest_word=5, max_words=30, learning_rate=3e-3)
_FENG = Settings(
    "timm/inception_v4.tf_in1k",
    detector=_GRID,
    captioner=replace(_PLAIN, head="unit", epochs=10, batch_size=64, learning_rate=1e-3, min_count=10),
    writer=WriterSettings(epochs=3, batch_size=128, optimiser="adam", learning_rate=1e-3),
    discriminator=LoopSettings(epochs=5, batch_size=64, optimiser="adam", learning_rate=1e-3),
    joint=JointSettings(batch_size=64, optimiser="adam", learning_rate=1e-4),
)
_TEXT_ONLY = replace(
    _PLAIN,
    image="both",
    width=256,
    word_width=256,
    batch_size=64,
    optimiser="adamw",
    learning_rate=4e-3,
    smoothing=0.1,
    min_count=3,
    beam=5,
)

RECIPES = {
    "all": Recipe("seesay's own detector, aligner and captioner, in turn", ("detector", "aligner", "captioner")),
    "detector": Recipe("the proposal head, from boxes", ("detector",)),
    "aligner": Recipe("seesay's own aligner, for search, match and align", ("aligner",)),
    "captioner": Recipe("seesay's own captioner, for photos and regions", ("captioner",)),
    "align-paper": Recipe(
        "Karpathy and Fei-Fei's aligner: a CNN pass for each detection, their BRNN, the max-margin loss",
        ("aligner",),
        Settings("torchvision/alexnet", detector=_CROPS, aligner=PAPER),
        borrows_detector=False,
    ),
    "multimodal-rnn": Recipe(
        "Karpathy and Fei-Fei's ReLU caption RNN, for photos and for the regions that their aligner finds words for",
        ("captioner",),
        Settings("timm/vgg16.tv_in1k", detector=_CROPS, aligner=PAPER, captioner=_MULTIMODAL),
        borrows_detector=False,
    ),
    "show-and-tell": Recipe(
        "Vinyals et al.: Inception-v3's vector as an LSTM's first input",
        ("captioner",),
        Settings("timm/inception_v3.tv_in1k", detector=_GRID, captioner=_PLAIN),
    ),
    "densenet-lstm": Recipe(
        "DenseNet-121 with a PReLU head, trained end to end with an LSTM, on augmented photos",
        ("captioner",),
        Settings("timm/densenet121.tv_in1k", detector=_GRID, captioner=_DENSENET),
    ),
    "resnet-lstm-zh": Recipe(
        "a ResNet and an LSTM, on segmented Chinese",
        ("captioner",),
        Settings("timm/resnet50.a1_in1k", detector=_GRID, captioner=_CHINESE),
    ),
    "unsupervised": Recipe(
        "Feng et al.: a captioner from a folder of photos and a corpus of unrelated sentences",
        ("captioner",),
        _FENG,
        borrows_detector=False,
        unpaired_stages=("detector", "concepts", "writer", "captioner", "discriminator", "joint"),
    ),
    "text-only": Recipe(
        "a captioner from a corpus alone, through the encoder's sentence vectors",
        ("captioner",),
        Settings(detector=_GRID, captioner=_TEXT_ONLY),
        borrows_detector=False,
        unpaired_stages=("detector", "text", "captioner"),
    ),
}


def find_recipe(name: str) -> Recipe:
    if not (recipe := RECIPES.get(name.lower().replace("_", "-"))):
        raise UsageError(f"unknown recipe {name!r}; choose from {', '.join(RECIPES)}")
    return recipe
