"""Checks of one device against the plain CPU path. They need only torch, torchvision and transformers."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch

from seesay.align.aligner import Aligner
from seesay.detectors.detector import Detector
from seesay.detectors.regions import decode_vectors
from seesay.encoder.siglip import SiglipEncoder
from seesay.generate.captioner import Captioner
from seesay.parts import PART_NAMES, load_part
from seesay.runtime.device import PLAIN_CPU, torch_device
from seesay.runtime.network import to_numpy
from seesay.training.loop import Task, fit, tensor_cores
from seesay.training.settings import LoopSettings
from tests import toys
from tests.gpu.training_steps import TASKS

SENTENCES = ["a red block", "A dog runs through the grass.", "a blue block and a green block", "zxqv"]


def open_parts(model, encoder_folder, device):
    """The model's parts on any encoder of the right shape, with bytes for tokens."""
    encoder = SiglipEncoder(str(encoder_folder), device)
    encoder._tokenizer = SimpleNamespace(encode=lambda text: [2 + byte for byte in text])
    detector, aligner, captioner = (load_part(Path(model), name) for name in PART_NAMES)
    aligner = Aligner(aligner, encoder)
    return SimpleNamespace(
        encoder=encoder,
        detector=Detector(detector, encoder),
        aligner=aligner,
        captioner=Captioner.load(captioner, aligner.encoder.device, aligner),
    )


def cosines(first, second):
    first, second = (torch.as_tensor(to_numpy(values)).float() for values in (first, second))
    return torch.cosine_similarity(first, second, dim=-1)


def check_inference(model, encoder_folder, device, scratch):
    plain, fast = (open_parts(model, encoder_folder, name) for name in (PLAIN_CPU, device))
    colours = list(toys.COLOURS)
    paths = [Path(scratch) / f"{n}.jpg" for n in range(8)]
    for n, path in enumerate(paths):
        toys.draw_scene(path, colours[n % 4], colours[n % 4 - 1], (320, 240), seed=n)
    wanted, found = (np.array(list(parts.detector.detect(paths))) for parts in (plain, fast))
    assert cosines(*(decode_vectors(photos["codes"][:, 0]) for photos in (wanted, found))).min() > 0.995
    alone = next(fast.detector.detect(paths[3:4]))
    assert cosines(decode_vectors(alone["codes"][0]), decode_vectors(found["codes"][3, 0])) > 0.999

    # From here on both get the same inputs, so that a near tie between two boxes cannot fail the check.
    photos, pixels = zip(*map(plain.detector.read, paths), strict=True)
    tokens = to_numpy(plain.encoder.encode_pixels(np.stack(pixels)))
    pooled = fast.detector.from_tokens(photos, tokens)
    assert np.isclose(pooled["boxes"], wanted["boxes"], atol=0.01).mean() > 0.9
    assert cosines(decode_vectors(pooled["codes"]), decode_vectors(wanted["codes"])).median() > 0.999

    vectors = plain.encoder.encode_sentences(SENTENCES)
    assert cosines(fast.encoder.encode_sentences(SENTENCES), vectors).min() > 0.995
    for score, tolerance in (("alignment", 0.1), ("blend", 0.002)):
        rated = (
            side.aligner.rate(side.aligner.read(SENTENCES, vectors), wanted["codes"], score) for side in (fast, plain)
        )
        np.testing.assert_allclose(*(rating.scores for rating in rated), atol=tolerance, rtol=0.01)
    np.testing.assert_allclose(fast.aligner.keys(wanted), plain.aligner.keys(wanted), atol=0.02)
    captions = [parts.captioner.phrases(wanted, [0, 1]) for parts in (plain, fast)]
    assert np.mean(np.array(captions[0]) == np.array(captions[1])) >= 0.8


def check_training(model, encoder_folder, device, scratch):
    """Each part's loss has the CPU's value and slope, and falls in the training loop."""
    parts = open_parts(model, encoder_folder, PLAIN_CPU)
    for name, make_task in TASKS.items():
        outcomes = []
        for place in ("cpu", torch_device(device)):
            torch.manual_seed(0)
            network, loss_on = make_task(parts, 8, place)
            with tensor_cores():
                (loss := loss_on(np.arange(8))).backward()
            slope = torch.cat([p.grad.flatten() for p in network.parameters() if p.grad is not None])
            outcomes.append((loss.item(), slope))
        (wanted, wanted_slope), (found, found_slope) = outcomes
        assert abs(found - wanted) < 0.01 * wanted, name
        assert cosines(wanted_slope, found_slope) > 0.98, name

        task = Task(name, network, 8, lambda rows, _, loss_on=loss_on: loss_on(rows), lambda _: 0.0)
        for _ in ("train", "resume"):
            fit(task, LoopSettings(epochs=4, batch_size=4, learning_rate=5e-4), Path(scratch) / f"{name}.safetensors")
        with torch.no_grad():
            assert loss_on(np.arange(8)).item() < found, name
