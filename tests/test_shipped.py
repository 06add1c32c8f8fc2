"""The shipped model on real photos. These download pretrained encoders, and are skipped where that fails."""

import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest

import seesay
from seesay.encoder.base import DEFAULT_ENCODER, load_encoder
from seesay.locations import SHIPPED_MODEL
from seesay.model import Model
from tests.conftest import TOY_SETTINGS


def downloaded(name):
    try:
        return load_encoder(name, "cpu")
    except seesay.SeesayError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    for name in ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg"):
        shutil.copy(files("skimage") / "data" / name, folder)
    return folder


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    downloaded(DEFAULT_ENCODER)
    with seesay.Seesay(index=tmp_path_factory.mktemp("index"), device="cpu") as app:
        yield app


def test_the_shipped_model_is_whole_and_small():
    assert Model().part("captioner").trained["data"]
    assert sum(file.stat().st_size for file in SHIPPED_MODEL.iterdir()) <= 30e6


@pytest.mark.parametrize(
    ("query", "name"),
    [("a cat", "chelsea"), ("spoon", "coffee"), ("eine Rakete", "rocket"), ("宇航员", "astronaut")],
)
def test_search_finds_things_in_any_language(shipped, samples, query, name):
    assert Path(shipped.search(query, samples).results[0].path).stem == name


def test_hits_are_weak_only_where_nothing_matches(shipped, samples):
    assert all(hit.weak for hit in shipped.search("two giraffes on a savannah", samples).results)
    assert [hit.weak for hit in shipped.search("a cup of coffee", samples).results] == [False, True, True, True]


def test_a_helmet_is_found_in_its_corner(shipped, samples):
    *_, helmet = shipped.align(samples / "astronaut.png", "A woman in an orange suit with a black helmet").snippets
    assert helmet.text == "with a black helmet"
    assert helmet.box == pytest.approx((285, 340, 510, 512), abs=30)


def test_match_compares_texts_of_any_length_and_vocabulary(shipped, samples):
    full = "A smiling woman in an orange space suit poses with a helmet in front of a flag"
    texts = ["A", "a woman", "a woman is smiling", "xylophone", "一只猫", full]
    assert shipped.match(samples / "astronaut.png", texts).results[0].sentence == full
    assert shipped.match(samples / "chelsea.png", ["xylophone", "dog", "cat", "zxqv"]).results[0].sentence == "cat"


def test_captions_name_the_subject(shipped, samples):
    assert "cat" in shipped.caption(samples / "chelsea.png").caption
    assert "cup" in shipped.caption(samples / "coffee.png").caption


def test_the_fast_encoder_keeps_the_vectors_and_tokens_of_transformers(shipped, samples):
    import torch
    import transformers
    from PIL import Image

    from seesay.detectors.regions import decode_vectors

    encoder, sentences = shipped.model.encoder, ["A man's  dog, 2 m away!", "一只狗 🐕"]
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=hub_file("tokenizer.json"), pad_token="<pad>")
    ids = tokenizer([sentence.lower() for sentence in sentences], padding="max_length", max_length=64).input_ids
    assert encoder.tokenise(sentences).tolist() == ids
    photo = Image.open(samples / "coffee.png").resize((224, 224), Image.Resampling.BILINEAR)
    with torch.no_grad():
        pixels = torch.tensor(np.array(photo)).permute(2, 0, 1)[None] / 127.5 - 1
        wanted = transformers.SiglipModel.from_pretrained(encoder.folder)(torch.tensor(ids), pixels)
    assert (encoder.encode_sentences(sentences) * wanted.text_embeds.numpy()).sum(1).min() > 0.998
    found = decode_vectors(next(shipped.model.detector.detect([samples / "coffee.png"]))["codes"][0])
    assert found @ wanted.image_embeds[0].numpy() > 0.995


def hub_file(name):
    from huggingface_hub import hf_hub_download

    return hf_hub_download(DEFAULT_ENCODER, name)


def test_a_model_on_an_imagenet_encoder_searches_by_alignment_alone(toy_data, photos, tmp_path):
    settings = TOY_SETTINGS | {"encoder": downloaded("timm/resnet18.a1_in1k").name}
    assert list(seesay.train("aligner", toy_data, tmp_path / "model", settings=settings)) == ["detector", "aligner"]
    with seesay.Seesay(tmp_path / "model", tmp_path / "index") as app:
        assert app.search("a red block and a blue block", photos).results[0].path.endswith("red-blue.jpg")
