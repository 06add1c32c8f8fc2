"""What `test_torchrun` runs, in one process and in two: real recipes, with each step's loss and gradients noted."""

import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import torch

import seesay
from seesay.align.pairs import Pairs
from seesay.training import loop, ranks
from seesay.training.launch import joined

PLAIN = "cpu-float32"
SMALL = {"width": 16, "word_width": 16, "dropout": 0, "epochs": 1, "train_photos": 5, "dev_photos": 3}
TUNED = {"encoder": "timm/test_convnext?side=64&weights=random", "kind": "grid", "finetune": True, "augment": False}
"""This network has no batch norm. The PReLU head takes a batch mean too, so it is left out."""


def noted_steps(data, encoder, out):
    """The data has nine photos, so batches of three are shared unevenly, and one batch of two has a single photo."""
    runs = [
        ("all", {"encoder": encoder, "batch_size": 3, "alike_photos": 3, "layers": 1, "word_vectors": "random"}),
        ("all", {"encoder": encoder, "batch_size": 2, "layers": 1, "word_vectors": "random", "loss": "hardest"}),
        ("captioner", {"batch_size": 3, "labelled_phrases": False, "image": "state"}),
        ("multimodal-rnn", {"encoder": encoder, "batch_size": 2, "kind": "grid", "regions": "pooled"}),
        ("aligner", TUNED | {"batch_size": 3, "word_vectors": "random"}),
        ("densenet-lstm", TUNED | {"batch_size": 2, "frozen_epochs": 1, "head": "unit"}),
    ]
    steps = []

    def note(loss, model, optimiser, _):
        """The weights move by seeded noise, so that rounding cannot part the runs and no layer stays at zero."""
        optimiser.zero_grad()
        loss.backward()
        gradients = {name: own.grad.clone() for name, own in model.named_parameters() if own.grad is not None}
        steps.append((type(model).__name__, loss.item(), gradients))
        noise = torch.Generator().manual_seed(len(steps))
        for weights in model.parameters():
            weights.data += 0.01 * torch.randn(weights.shape, generator=noise)

    with patch.object(loop, "descend", note), patch.object(Pairs, "forget_word2vec", 0):
        records = [
            seesay.train(recipe, data, out, (), SMALL | {"aligner.word_vectors": "random"} | own, device=PLAIN)
            for recipe, own in runs
        ]
    return steps, records


def toy_fit(folder, stop_at_step=None):
    """The second epoch is the best, though only rank 0 would say so."""
    torch.manual_seed(0)
    model, inputs, steps = torch.nn.Linear(3, 1), torch.randn(9, 3), iter(range(99))
    scores = iter([1, 5, 2, 3][2 * folder.exists() :])

    def loss(rows, random):
        if next(steps) == stop_at_step:
            raise seesay.SeesayError("the disk is on fire")
        share = ranks.Share(len(rows))
        return (share.gather(model(inputs[rows[share.own]])) - random.random()).square().mean()

    task = loop.Task("toy", model, 9, loss, lambda _: -1 if ranks.own_rank() else next(scores))
    return loop.fit(task, loop.LoopSettings(epochs=4, batch_size=3), folder / "toy.safetensors"), model.weight


def main(out, encoder, *data):
    """Each rank has an `out` of its own, as if they shared no disk."""
    with joined(PLAIN):
        noted = noted_steps(data, encoder, out / "model")
        with suppress(seesay.SeesayError):
            toy_fit(out / "stopped", stop_at_step=6)
        torch.save((noted, toy_fit(out / "stopped")), out / "noted.pt")
        toy_fit(out / "failed", stop_at_step=4 if ranks.own_rank() else None)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), *sys.argv[2:])
    except seesay.SeesayError as error:
        sys.exit(str(error))
