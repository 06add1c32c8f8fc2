"""Each fast path of the encoder against transformers' plain one."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import SiglipModel

from seesay.encoder.base import load_encoder
from seesay.encoder.download import pretrained_folder
from seesay.errors import SeesayError, UsageError
from seesay.runtime.device import PLAIN_CPU, choose_device
from seesay.runtime.int8 import quantise_weight
from seesay.runtime.network import to_numpy

PIXELS = np.random.default_rng(0).integers(0, 256, (3, 64, 64, 3), np.uint8)
SENTENCES = ["A Red block", "blue " * 100, "一只狗"]


@pytest.fixture(scope="module")
def reference(toy_encoder):
    return SiglipModel.from_pretrained(toy_encoder.name).eval()


def cosines(first, second):
    return torch.cosine_similarity(torch.as_tensor(first), torch.as_tensor(second), dim=-1)


@pytest.mark.parametrize(("device", "least"), [(PLAIN_CPU, 0.99999), ("cpu", 0.998)])
@torch.no_grad()
def test_towers_agree_with_transformers(toy_encoder, reference, device, least):
    encoder = load_encoder(toy_encoder.name, device)
    wanted = reference.vision_model(torch.tensor(PIXELS).permute(0, 3, 1, 2) / 127.5 - 1)
    tokens = torch.tensor(to_numpy(encoder.encode_pixels(PIXELS)))
    assert cosines(tokens, wanted.last_hidden_state).min() > least
    assert cosines(encoder.pooling_head()(tokens, tokens[:, :1])[:, 0], wanted.pooler_output).min() > least
    wanted = reference.text_model(torch.tensor(encoder.tokenise(SENTENCES))).pooler_output
    assert cosines(encoder.encode_sentences(SENTENCES), wanted).min() > least


@torch.no_grad()
def test_a_box_on_one_patch_pools_as_the_head_does_that_patch_alone(toy_encoder, reference):
    tokens = torch.randn(2, 64, 64, generator=torch.Generator().manual_seed(0))
    pooled = load_encoder(toy_encoder.name, "cpu").pooling_head()(tokens, tokens[:, 5:6])
    torch.testing.assert_close(pooled[:, 1], reference.vision_model.head(tokens[:, 5:6]))


def test_the_fingerprint_follows_the_weights_and_not_the_device(toy_encoder, tmp_path):
    from tests.toys import write_siglip

    write_siglip(tmp_path, seed=1)
    fingerprint = load_encoder(toy_encoder.name, "cpu").fingerprint
    assert load_encoder(toy_encoder.name, PLAIN_CPU).fingerprint == fingerprint
    assert load_encoder(str(tmp_path), "cpu").fingerprint != fingerprint


@given(st.integers(0, 2**31), st.floats(1e-4, 1e3), st.floats(-3, 3))
def test_quantised_weights_cannot_saturate_a_16_bit_pair_sum(seed, spread, shift):
    weight = spread * (torch.randn(4, 64, generator=torch.Generator().manual_seed(seed)) + shift)
    codes, scale = quantise_weight(weight)
    assert codes.int().unflatten(1, (-1, 2)).sum(2).abs().max() * 255 < 2**15
    assert ((codes * scale[:, None] - weight).abs() <= 0.501 * scale[:, None]).all()


def test_a_missing_network_is_one_clear_line(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(SeesayError, match=r"^cannot download nobody/nothing .*no connection.*offline$"):
        pretrained_folder("nobody/nothing", ["config.json"])


def test_devices_are_checked():
    assert choose_device("CPU") == "cpu"
    with pytest.raises(UsageError, match="unknown device"):
        choose_device("tpu")
    with pytest.raises(SeesayError, match="not available"):
        choose_device("cuda:99")
