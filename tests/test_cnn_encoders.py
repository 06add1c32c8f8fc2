"""timm's and torchvision's networks against those libraries' own plain calls, with weights made here."""

import json
import pickle
import shutil
import subprocess
import sys
import urllib.error

import numpy as np
import pytest
import timm
import torch
import torchvision
from safetensors.torch import save_file

from seesay.detectors.detector import Detector
from seesay.detectors.making import fixed_detector
from seesay.detectors.settings import DetectorSettings
from seesay.detectors.tuned import with_tuned_encoder
from seesay.encoder.base import load_encoder
from seesay.errors import SeesayError, UsageError
from seesay.model import Model
from seesay.runtime.device import PLAIN_CPU
from seesay.runtime.network import fingerprint, to_numpy

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def pixels_and_images(side):
    pixels = np.random.default_rng(0).integers(0, 256, (2, side, side, 3), np.uint8)
    return pixels, torchvision.transforms.Normalize(MEAN, DEVIATION)(torch.tensor(pixels).permute(0, 3, 1, 2) / 255)


def write_timm(folder, architecture, side=64, **arguments):
    torch.manual_seed(1)
    network = timm.create_model(architecture, **arguments).eval()
    described = {"input_size": [3, side, side], "mean": MEAN, "std": DEVIATION}
    described["classifier"] = network.pretrained_cfg["classifier"]
    folder.mkdir()
    save_file(network.state_dict(), folder / "model.safetensors")
    config = {"architecture": architecture, "pretrained_cfg": described, "model_args": arguments}
    (folder / "config.json").write_text(json.dumps(config))
    return network


@torch.no_grad()
def test_a_timm_folder_gives_timm_s_features_and_once_exported_needs_no_torch(tmp_path):
    network = write_timm(tmp_path / "net", "resnet10t", channels=[8, 8, 16, 16])
    encoder = load_encoder(str(tmp_path / "net"), "cpu")
    pixels, images = pixels_and_images(64)
    wanted = network.forward_features(images).flatten(2).transpose(1, 2)
    assert (encoder.grid, encoder.width) == (2, 16)
    np.testing.assert_allclose(encoder.encode_pixels(pixels), wanted, atol=1e-5)
    stored_in_models = fingerprint("timm", 64, MEAN, DEVIATION, (tmp_path / "net/model.safetensors").read_bytes())
    assert encoder.fingerprint == stored_in_models
    again = (
        "import sys, numpy; from seesay.encoder.base import load_encoder;"
        "load_encoder(sys.argv[1], 'cpu').encode_pixels(numpy.zeros((1, 64, 64, 3), 'u1'));"
        "assert not {'torch', 'timm'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", again, encoder.name], check=True)


@torch.no_grad()
def test_a_channels_last_network_gives_its_tokens_row_by_row(tmp_path):
    sizes = {"img_size": 64, "embed_dim": 8, "depths": [1, 1, 1, 1], "num_heads": [1, 1, 1, 1], "window_size": 2}
    network = write_timm(tmp_path / "net", "swin_tiny_patch4_window7_224", **sizes)
    pixels, images = pixels_and_images(64)
    tokens = load_encoder(str(tmp_path / "net"), PLAIN_CPU).encode_pixels(pixels)
    torch.testing.assert_close(tokens, network.layers(network.patch_embed(images)).flatten(1, 2))


def test_random_weights_repeat_and_a_side_sets_the_grid_even_of_a_vit():
    state = torch.get_rng_state()
    names = ["timm/test_vit,side=64,weights=random", "timm/test_vit?weights=random&side=64"]
    first, second, larger = (load_encoder(n, PLAIN_CPU) for n in [*names, "timm/test_vit,side=96,weights=random"])
    assert (first.name, first.fingerprint) == (second.name, second.fingerprint)
    assert (first.grid, larger.grid) == (4, 6)
    assert first.fingerprint != larger.fingerprint
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(("name", "grid", "width"), [("shufflenet_v2_x0_5", 2, 1024), ("alexnet", 1, 4096)])
@torch.no_grad()
def test_torchvision_s_tokens_average_to_what_its_last_layer_reads(tmp_path, name, grid, width):
    network = torchvision.models.get_model(name).eval()
    torch.save(network.state_dict(), tmp_path / "weights.pth")
    encoder = load_encoder(f"torchvision/{name},side=64,weights={tmp_path / 'weights.pth'}", PLAIN_CPU)
    pixels, images = pixels_and_images(64)
    last, read = list(network.modules())[-1], []
    last.register_forward_pre_hook(lambda _, inputs: read.extend(inputs))
    network(images)
    assert (encoder.grid, encoder.width) == (grid, width)
    torch.testing.assert_close(encoder.encode_pixels(pixels).mean(1), read[0], atol=1e-7, rtol=1e-3)


def test_torchvision_s_own_weights_download_once_or_fail_clearly(tmp_path, monkeypatch):
    def refuse(*_):
        raise urllib.error.URLError("no route")

    state, name = torchvision.models.squeezenet1_1().state_dict(), "torchvision/squeezenet1_1,side=32"
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", refuse)
    with pytest.raises(SeesayError, match=r"^cannot download https://.*no route.*weights=FILE$"):
        load_encoder(name, PLAIN_CPU)
    monkeypatch.setattr(torch.hub, "download_url_to_file", lambda _, path, *rest: torch.save(state, path))
    load_encoder(name, PLAIN_CPU)
    monkeypatch.setattr(torch.hub, "download_url_to_file", refuse)
    assert torch.equal(next(load_encoder(name, PLAIN_CPU).trainable().parameters()), state["features.0.weight"])


@pytest.mark.filterwarnings("ignore")
def test_weights_that_are_no_plain_tensors_or_another_network_s_are_refused(tmp_path):
    class Touches:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "code.pth").write_bytes(pickle.dumps(Touches()))
    save_file({"other": torch.zeros(1)}, tmp_path / "other.safetensors")
    for file, message in [("code.pth", "plain tensors"), ("other.safetensors", "lack"), ("absent.pth", "no such file")]:
        with pytest.raises(SeesayError, match=message):
            load_encoder(f"torchvision/squeezenet1_1,weights={tmp_path / file}", "cpu")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("resnet50", "unknown encoder"),
        ("timm/nothing", "timm has no model"),
        ("timm/resnet18.nothing,weights=random", "timm has no model"),
        ("torchvision/nothing", "choose from alexnet"),
        ("timm/resnet18,size=64", "unknown option 'size'"),
        ("timm/resnet18,side=big", "whole number"),
        ("google/siglip2-base-patch16-224,side=64", "take options"),
    ],
)
def test_a_wrong_name_says_what_is_wrong(name, message):
    with pytest.raises(UsageError, match=message):
        load_encoder(name, "cpu")


def test_a_tuned_encoder_travels_in_the_model_folder(tmp_path, photos):
    write_timm(tmp_path / "net", "resnet10t", channels=[8, 8, 16, 16])
    encoder = load_encoder(str(tmp_path / "net"), PLAIN_CPU)
    frozen = Detector(fixed_detector(encoder, DetectorSettings(kind="grid")), encoder)
    pixels, module = pixels_and_images(64)[0], encoder.trainable()
    module(torch.tensor(pixels).float()).square().mean().backward()
    torch.optim.SGD(module.parameters(), 0.1).step()
    next(value for key, value in module.state_dict().items() if key.endswith("running_var"))[0] = 1e6
    tuned = with_tuned_encoder(frozen, module)
    wanted = module.eval()(torch.tensor(pixels)).detach()
    np.testing.assert_allclose(to_numpy(tuned.encoder.encode_pixels(pixels)), wanted, atol=0.003 * wanted.max())
    assert not np.allclose(to_numpy(encoder.encode_pixels(pixels)), wanted, atol=0.03 * wanted.max())
    assert tuned.encoder.fingerprint != encoder.fingerprint

    tuned.part.save(tmp_path / "model")
    shutil.rmtree(tmp_path / "net")
    reloaded, paths = Model(tmp_path / "model", PLAIN_CPU).detector, [photos / "red-blue.jpg"]
    assert next(reloaded.detect(paths)).tobytes() == next(tuned.detect(paths)).tobytes()
    assert fixed_detector(reloaded.encoder, DetectorSettings(kind="grid")).fingerprint == tuned.fingerprint

    next(module.parameters()).data.fill_(torch.inf)
    with pytest.raises(SeesayError, match="learning rate"):
        with_tuned_encoder(frozen, module)
