"""Settings that cannot go together, refused before any work."""

from collections.abc import Mapping

from seesay.align.settings import check
from seesay.align.word_vectors import check_word_vectors
from seesay.encoder.base import Encoder
from seesay.errors import UsageError
from seesay.training.choices import Settings, changed
from seesay.training.recipes import Recipe


def settings_for(recipe: Recipe, changes: Mapping[str, object]) -> Settings:
    """A bare `finetune` is for the first part that the recipe trains, since a later one would outdate that."""
    tuner = next((f"{part}.finetune" for part in recipe.trains if part != "detector"), "finetune")
    bare = {tuner: value for key, value in changes.items() if key.lower() == "finetune"}  # noqa: B035
    named = {key: value for key, value in changes.items() if key.lower() != "finetune"}
    return changed(recipe.settings, recipe.stages, bare | named)


def check_settings(recipe: Recipe, settings: Settings) -> None:
    captioner = settings.captioner
    check(settings.aligner)
    for source in {settings.aligner.word_vectors, captioner.word_vectors} - {"auto"}:
        check_word_vectors(source)
    if recipe.unpaired_stages and (captioner.needs_aligner or captioner.finetune or captioner.consensus):
        raise UsageError("guided, snippets_a_photo, consensus and finetune need captioned photos")
    if recipe.unpaired_stages and captioner.image == "attention":
        raise UsageError("image=attention needs captioned photos: without them the decoder is shown one vector")
    if captioner.finetune and captioner.guided:
        raise UsageError("a guided captioner reads the aligner, which finetune would outdate; also set guided=false")


def check_encoder(recipe: Recipe, settings: Settings, encoder: Encoder) -> None:
    if not encoder.reads_text and ("text" in recipe.stages or settings.concepts.are_listed):
        needy = "text-only" if "text" in recipe.stages else "a list of concepts"
        raise UsageError(f"{needy} needs an encoder that reads text, as SigLIP 2 does; {encoder.name} does not")
    if _tunes(settings) and encoder.reads_text:
        raise UsageError("finetune needs an encoder from timm or torchvision; with this one, set finetune=false")


def check_detector(settings: Settings, kind: str, regions: str | None) -> None:
    if _tunes(settings) and kind == "head":
        raise UsageError("a proposal head reads the encoder as it was; with finetune, set another kind, such as grid")
    if _tunes(settings) and regions == "crops":
        raise UsageError("finetune takes one pass for each photo; with it, set regions=pooled")


def _tunes(settings: Settings) -> bool:
    return settings.aligner.finetune or settings.captioner.finetune
