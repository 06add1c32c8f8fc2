import json
import logging
import os
from pathlib import Path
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


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """Name a folder in SEESAY_TEST_KEEP, and the toy model and its graphs are made once for many runs."""
    return Path(os.environ.get("SEESAY_TEST_KEEP") or tmp_path_factory.mktemp("toys"))


@pytest.fixture(scope="session", autouse=True)
def own_cache(workshop):
    os.environ["SEESAY_CACHE"] = str(workshop / "cache")


@pytest.fixture(autouse=True)
def own_default_index(tmp_path, monkeypatch):
    monkeypatch.setenv("SEESAY_INDEX", str(tmp_path / "default-index"))


@pytest.fixture(autouse=True)
def own_logging(monkeypatch):
    """The command line takes over the logger, which would hide later tests' messages from caplog."""
    log = logging.getLogger("seesay")
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)


@pytest.fixture(scope="session")
def toy_encoder(workshop):
    folder = workshop / "encoder"
    if not folder.exists():
        folder.mkdir(parents=True)
        toys.write_siglip(folder)
        toys.write_tokenizer(folder)
    return SimpleNamespace(name=str(folder))


@pytest.fixture(scope="session")
def toy_data(workshop):
    folder = workshop / "flickr8k"
    return folder if folder.exists() else toys.write_flickr8k(folder)


@pytest.fixture(scope="session")
def toy_model(workshop, request):
    folder = workshop / "model"
    if not (folder / "captioner.json").exists():
        settings = TOY_SETTINGS | {"encoder": request.getfixturevalue("toy_encoder").name}
        seesay.train("all", request.getfixturevalue("toy_data"), folder, settings=settings, device="cpu")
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
