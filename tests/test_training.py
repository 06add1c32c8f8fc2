import json
import shutil
from dataclasses import replace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import seesay
from seesay.encoder.base import load_encoder
from seesay.model import Model
from seesay.parts import MODEL_FORMAT, load_part
from seesay.training.choices import Settings, changed
from seesay.training.loop import Task, fit
from seesay.training.recipes import RECIPES
from seesay.training.settings import LoopSettings
from tests.conftest import TOY_SETTINGS
from tests.test_recipes import PLAIN, TINY_CNN

SETTINGS = LoopSettings(epochs=4, batch_size=4, learning_rate=0.05)


def regression(stop_at_step=None, dev_scores=None, scale=1.0):
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Dropout(0.2), torch.nn.Linear(3, 1))
    inputs, steps, seen = torch.randn(12, 3), iter(range(99)), []

    def loss(rows, random):
        if next(steps) == stop_at_step:
            raise KeyboardInterrupt
        return scale * (model(inputs[rows])[:, 0] - inputs[rows].sum(1) - random.random()).square().mean()

    def dev_score(candidate):
        seen.append(candidate[1].weight.clone())
        return dev_scores[len(seen) - 1] if dev_scores else -(candidate[1].weight - 1).abs().sum().item()

    return Task("toy", model, 12, loss, dev_score), seen


def curve(folder, name):
    return [(point.step, point.value) for point in EventAccumulator(str(folder)).Reload().Scalars(name)]


@pytest.mark.parametrize("optimiser", ["adamw", "adam", "sgd", "rmsprop", "adagrad"])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, optimiser):
    (unbroken, _), settings = regression(), replace(SETTINGS, optimiser=optimiser)
    score = fit(unbroken, settings, tmp_path / "a.safetensors", tmp_path / "a")
    with pytest.raises(KeyboardInterrupt):
        fit(regression(stop_at_step=7)[0], settings, tmp_path / "b.safetensors", tmp_path / "b")
    resumed, epochs_run = regression()
    assert fit(resumed, settings, tmp_path / "b.safetensors", tmp_path / "b") == score
    for name, points in (("loss", 12), ("dev_score", 4)):
        assert curve(tmp_path / "a", name) == curve(tmp_path / "b", name)
        assert len(curve(tmp_path / "a", name)) == points
    assert len(epochs_run) == 2
    assert torch.equal(resumed.model[1].weight, unbroken.model[1].weight)


def test_the_best_epoch_on_dev_is_kept(tmp_path):
    task, seen = regression(dev_scores=[1, 5, 2, 3])
    assert fit(task, SETTINGS, tmp_path / "a.safetensors") == 5
    assert torch.equal(task.model[1].weight, seen[1])


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path):
    with pytest.raises(seesay.SeesayError, match="loss became nan"):
        fit(regression(scale=torch.nan)[0], SETTINGS, tmp_path / "a.safetensors")
    assert not list(tmp_path.iterdir())


def test_a_part_s_own_setting_wins_over_a_bare_one():
    settings = changed(Settings(), RECIPES["all"].stages, {"aligner.epochs": "2", "epochs": "5", "loss": "margin"})
    assert (settings.detector.epochs, settings.aligner.epochs, settings.aligner.loss) == (5, 2, "margin")


@pytest.mark.parametrize(
    "change",
    [
        "epocs=1",
        "epochs=0",
        "epochs=1.5",
        "dropout=1",
        "loss=x",
        "detector.beam=2",
        "width=9",
        "guided=maybe",
        "noise=1",
    ],
)
def test_bad_settings_are_refused_by_name(change):
    key, value = change.split("=")
    with pytest.raises(seesay.UsageError, match=key):
        changed(Settings(), RECIPES["all"].stages, {key: value})


def test_the_toy_model_learns_every_task(toy_model, toy_data):
    retrieval, grounding, captions = (
        seesay.evaluate(task, toy_data, model=toy_model, device="cpu")["metrics"]
        for task in ("retrieval", "grounding", "captions")
    )
    assert retrieval["text_to_photo"]["alignment"]["r@5"] > 90
    assert retrieval["photo_to_text"]["alignment"]["r@5"] > 90
    assert grounding["accuracy"] > 80 > grounding["top_box_accuracy"]
    assert captions["bleu_4"] > 70


def test_retraining_the_aligner_keeps_the_index_and_outdates_the_captioner(app, toy_model, toy_data, photos, tmp_path):
    app.index(photos)
    folder = shutil.copytree(toy_model, tmp_path / "model")
    settings = TOY_SETTINGS | {"loss": "margin", "box_loss": 0}
    assert list(seesay.train("aligner", toy_data, folder, settings=settings, device="cpu")) == ["aligner"]
    with seesay.Seesay(folder, app.index_folder, "cpu") as retrained:
        assert retrained.index(photos).unchanged == 3
        best = retrained.search("a red block and a blue block", score="alignment").results[0]
        assert best.path.endswith("red-blue.jpg")
        with pytest.raises(seesay.SeesayError, match="seesay train captioner"):
            retrained.caption(best.path)


def test_the_aligner_tunes_the_encoder_and_the_captioner_reads_that_frozen(toy_data, tmp_path):
    settings = TOY_SETTINGS | {"encoder": TINY_CNN, "finetune": True, "epochs": 1, "train_photos": 12}
    with pytest.raises(seesay.UsageError, match="proposal head"):
        seesay.train("all", toy_data, tmp_path, settings=settings, device=PLAIN)
    assert not list(tmp_path.iterdir())
    settings |= {"kind": "grid", "encoder_pace": 1, "word_vectors": "random"}
    trained = seesay.train("all", toy_data, tmp_path, settings=settings, device=PLAIN)
    assert [trained[part]["settings"]["finetune"] for part in ("aligner", "captioner")] == [True, False]
    assert {path.name for path in (tmp_path / "tensorboard").iterdir()} == {"aligner-and-encoder", "captioner"}
    model = Model(tmp_path, PLAIN)
    assert model.captioner.guide
    with seesay.Seesay(tmp_path, device=PLAIN) as app:
        for ask in (lambda: app.search("red", score="photo"), lambda: app.match("x.jpg", ["red"], score="photo")):
            with pytest.raises(seesay.UsageError, match="an encoder that reads text"):
                ask()
    tuned, first = (encoder.trainable().parameters() for encoder in (model.encoder, load_encoder(TINY_CNN, PLAIN)))
    assert not torch.allclose(next(tuned), next(first), atol=1e-3)


def test_a_model_from_a_newer_release_or_with_other_weights_is_refused(toy_model, tmp_path):
    folder = shutil.copytree(toy_model, tmp_path / "model")
    shutil.copy(folder / "detector.safetensors", folder / "aligner.safetensors")
    with pytest.raises(seesay.SeesayError, match="aligner is damaged"):
        load_part(folder, "aligner")
    (folder / "detector.json").write_text(json.dumps({"format": MODEL_FORMAT + 1}))
    with pytest.raises(seesay.SeesayError, match="newer seesay"):
        Model(folder)
