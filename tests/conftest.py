import json
import os
from types import SimpleNamespace

import pytest
from hypothesis import settings

import seesay
from seesay.cli import main
from tests import toys

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")

TOY_SETTINGS = {
    "width": 32,
    "batch_size": 12,
    "learning_rate": 0.01,
    "dropout": 0,
    "joint_width": 32,
    "word_width": 16,
    "layers": 1,
    "epochs": 12,
}


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["SEESAY_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def own_default_index(tmp_path, monkeypatch):
    monkeypatch.setenv("SEESAY_INDEX", str(tmp_path / "default-index"))


@pytest.fixture(scope="session")
def toy_encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    reference = toys.write_siglip(folder)
    toys.write_tokenizer(folder)
    return SimpleNamespace(name=str(folder), reference=reference)


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    return toys.write_flickr8k(tmp_path_factory.mktemp("data") / "flickr8k")


@pytest.fixture(scope="session")
def toy_model(tmp_path_factory, toy_encoder, toy_data):
    folder = tmp_path_factory.mktemp("model")
    seesay.train("all", toy_data, folder, settings=TOY_SETTINGS | {"encoder": toy_encoder.name}, device="cpu")
    return folder


@pytest.fixture
def app(toy_model, tmp_path):
    with seesay.Seesay(toy_model, tmp_path / "index", "cpu") as opened:
        yield opened


@pytest.fixture
def photos(tmp_path):
    """Three photos, each named after its left and right blocks."""
    for seed, name in enumerate(["red-blue.jpg", "green-yellow.jpg", "more/blue-green.png"]):
        toys.draw_scene(tmp_path / "photos" / name, *name.split("/")[-1][:-4].split("-"), size=(300, 200), seed=seed)
    return tmp_path / "photos"


@pytest.fixture
def cli(toy_model, capsys):
    def run(*arguments):
        capsys.readouterr()
        model = [] if "--model" in arguments else ["--model", toy_model]
        try:
            status = main([*map(str, [*arguments, *model]), "--quiet", "--device", "cpu"])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        lines = [json.loads(line) for line in out.splitlines()] if "--json" in arguments else out.splitlines()
        return SimpleNamespace(status=status, lines=lines, errors=err.splitlines())

    return run
