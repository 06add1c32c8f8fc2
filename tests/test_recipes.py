import re
import shutil

import pytest
import torch

import seesay
from seesay.encoder.base import load_encoder
from seesay.model import Model
from seesay.parts import load_part
from seesay.training import loop
from seesay.training.recipes import RECIPES

PLAIN = "cpu-float32"
SMALL = {"width": 32, "word_width": 32, "batch_size": 12, "learning_rate": 0.01, "dropout": 0, "epochs": 8}
TINY_CNN = "timm/test_resnet?side=64&weights=random"


def caption(model, photo, **options):
    with seesay.Seesay(model, device=PLAIN) as app:
        return app.caption(photo, **options)


def test_the_list_names_every_recipe_and_a_recipe_s_settings(cli):
    assert [line.split("\t")[0] for line in cli("train", "--list").lines] == list(RECIPES)
    (settings,) = cli("train", "resnet-lstm-zh", "--list", "--set", "Optimizer=SGD", "--json").lines
    assert (settings["captioner.optimiser"], settings["captioner.max_words"]) == ("sgd", 30)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "give a RECIPE"),
        ("show-and-yell --out x --data DATA", "unknown recipe"),
        ("show-and-tell --out x", "--data"),
        ("show-and-tell --out notes.txt --data DATA", "notes.txt is a file"),
        ("show-and-tell --out s3://bucket/x --data DATA", "a local folder"),
        ("show-and-tell --out x --data DATA --set epoch=1", "did you mean epochs"),
        ("align-paper --out x --data DATA --set beam=1", "no setting 'beam'"),
        ("captioner --out x --data DATA --set captioner.finetune=true", "guided=false"),
        ("densenet-lstm --out x --data DATA", "timm or torchvision"),
    ],
)
def test_wrong_usage_is_named(cli, toy_data, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").touch()
    result = cli("train", *[toy_data if word == "DATA" else word for word in arguments.split()])
    assert result.status == 2
    assert message in result.errors[0]


def test_a_mistyped_base_model_is_refused_even_with_an_encoder_named(toy_data, tmp_path):
    with pytest.raises(seesay.SeesayError, match="typo is not a seesay model"):
        seesay.train("aligner", toy_data, tmp_path / "m", settings={"encoder": TINY_CNN}, model=tmp_path / "typo")


def test_show_and_tell_needs_no_aligner_and_scores_the_same_when_reloaded(cli, toy_encoder, toy_data, photos, tmp_path):
    folder, settings = tmp_path / "model", SMALL | {"encoder": toy_encoder.name, "image": "every-step", "epochs": 20}
    trained = seesay.train("show-and-tell", toy_data, folder, settings=settings, device=PLAIN)
    again = seesay.evaluate("captions", toy_data, "dev", folder, PLAIN, meteor=False)["metrics"]["cider_d"]
    assert list(trained) == ["captioner"]
    assert again == pytest.approx(trained["captioner"]["dev"]["cider_d"], abs=0.01)
    assert list((folder / "tensorboard" / "captioner").iterdir())
    written = caption(folder, photos / "red-blue.jpg", regions=True, box=[0, 0, 99, 99])
    assert "red" in written.caption and "blue" in written.caption
    assert written.regions[0].box == (0, 0, 99, 99)
    with (
        seesay.Seesay(folder, tmp_path / "index", PLAIN) as app,
        pytest.raises(seesay.SeesayError, match="train aligner"),
    ):
        app.search("red", photos)
    assert "train aligner" in cli("search", "red", photos, "--model", folder, "--index", tmp_path / "index").errors[0]
    assert not (tmp_path / "index").exists()


def test_the_multimodal_rnn_captions_regions_from_inferred_snippets(toy_model, toy_data, photos, tmp_path):
    settings = SMALL | {"epochs": 25}
    trained = seesay.train("multimodal-rnn", toy_data, tmp_path / "m", settings=settings, model=toy_model, device=PLAIN)
    written = caption(tmp_path / "m", photos / "red-blue.jpg", regions=True)
    assert list(trained) == ["captioner"]
    assert "block" in written.caption
    assert {"a red block", "a blue block"} & {region.caption for region in written.regions}


def test_chinese_is_written_without_spaces(toy_encoder, toy_data, photos, tmp_path):
    data = shutil.copytree(toy_data, tmp_path / "data", ignore=shutil.ignore_patterns("Sentences", "Annotations"))
    text = (data / "Flickr8k.token.txt").read_text().replace("is beside", "and")
    for english, chinese in {"red": "红色", "green": "绿色", "blue": "蓝色", "yellow": "黄色"}.items():
        text = re.sub(f"[Aa] {english} block", f"{chinese}的方块", text)
    (data / "Flickr8k.token.txt").write_text(text.replace(" and ", "和").replace(" .", "。"), encoding="utf-8")
    settings = SMALL | {"encoder": toy_encoder.name}
    seesay.train("resnet-lstm-zh", data, tmp_path / "model", settings=settings, device=PLAIN)
    assert re.fullmatch(r".色的方块和.色的方块。", caption(tmp_path / "model", photos / "red-blue.jpg").caption)


def test_an_encoder_trained_end_to_end_is_kept_and_resumes_exactly(toy_data, tmp_path, monkeypatch):
    settings = SMALL | {"encoder": TINY_CNN, "epochs": 2, "train_photos": 24, "encoder_pace": 1, "frozen_epochs": 1}
    trained = seesay.train("densenet-lstm", toy_data, tmp_path / "a", settings=settings, device=PLAIN)
    steps, descend = iter(range(4)), loop.descend

    def descend_a_while(*arguments):
        if next(steps, None) is None:
            raise KeyboardInterrupt
        descend(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "descend", descend_a_while)
        seesay.train("densenet-lstm", toy_data, tmp_path / "b", settings=settings, device=PLAIN)
    assert not load_part(tmp_path / "b", "detector")
    assert seesay.train("densenet-lstm", toy_data, tmp_path / "b", settings=settings, device=PLAIN) == trained
    assert load_part(tmp_path / "a", "captioner") == load_part(tmp_path / "b", "captioner")

    tuned, first = Model(tmp_path / "a", PLAIN).encoder.trainable(), load_encoder(TINY_CNN, PLAIN).trainable()
    assert not torch.allclose(next(tuned.parameters()), next(first.parameters()), atol=1e-3)
    again = seesay.evaluate("captions", toy_data, "dev", tmp_path / "a", PLAIN, meteor=False)["metrics"]["cider_d"]
    assert again == pytest.approx(trained["captioner"]["dev"]["cider_d"], abs=0.01)
