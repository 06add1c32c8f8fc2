import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

import seesay
from seesay.parts import load_part
from tests import rank_program, toys
from tests.rank_program import PLAIN
from tests.test_training import curve

PATIENCE = 600
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def python(*arguments, **variables):
    environment = os.environ | LOOPBACK | {name: str(value) for name, value in variables.items()}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": Path(__file__).parents[1]}
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], env=environment, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def write_coco(folder):
    """Five photos, with one to five captions and with named objects."""
    colours = list(toys.COLOURS)
    images, captions, objects = [], [], []
    for number in range(5):
        left, right = number % 4, (number + 1) % 4
        x1, y1, x2, y2 = toys.draw_scene(folder / f"{number}.jpg", colours[left], colours[right], seed=number)[0]
        images.append({"id": number, "file_name": f"{number}.jpg", "width": 96, "height": 64})
        texts = [f"a {colours[left]} block{' and a block' * more}" for more in range(number + 1)]
        captions += [{"id": 9 * number + at, "image_id": number, "caption": text} for at, text in enumerate(texts)]
        objects.append({"id": number, "image_id": number, "category_id": left, "bbox": [x1, y1, x2 - x1, y2 - y1]})
    categories = [{"id": number, "name": f"{colour} block"} for number, colour in enumerate(colours)]
    files = {"captions": {"annotations": captions}, "instances": {"annotations": objects, "categories": categories}}
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps({"images": images, **content}))
    return folder / "captions.json"


@pytest.fixture(scope="module")
def runs(toy_encoder, toy_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    data, outs = [toy_data, write_coco(folder / "coco")], [folder / "0", folder / "1"]
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "WORLD_SIZE": 2}
    with ExitStack() as stack:
        processes = []
        for rank, out in enumerate(outs):
            out.mkdir()
            program = python("tests.rank_program", out, toy_encoder.name, *data, RANK=rank, **group)
            processes.append(stack.enter_context(program))
        errors = [process.communicate(timeout=PATIENCE)[1] for process in processes]
    assert all((out / "noted.pt").exists() for out in outs), "\n".join(errors)
    noted, fitted = zip(*(torch.load(out / "noted.pt") for out in outs), strict=True)
    alone = rank_program.noted_steps(data, toy_encoder.name, folder / "alone")
    statuses = [process.returncode for process in processes]
    return SimpleNamespace(outs=outs, noted=noted, fitted=fitted, alone=alone, errors=errors, statuses=statuses)


def test_two_ranks_have_one_process_s_loss_and_gradients(runs):
    wanted = runs.alone[0]
    networks = {"ProposalHead", "Adapter", "AlignerNetwork", "PaperNetwork", "Decoder", "ModuleDict"}
    assert {network for network, *_ in wanted} == networks
    for steps, _ in runs.noted:
        for (network, loss, gradients), (_, wanted_loss, wanted_gradients) in zip(steps, wanted, strict=True):
            assert loss == pytest.approx(wanted_loss, rel=1e-4, abs=1e-6), network
            largest = max(gradient.abs().max().item() for gradient in wanted_gradients.values())
            torch.testing.assert_close(gradients, wanted_gradients, rtol=1e-3, atol=1e-4 * largest)


def test_rank_0_alone_writes_and_all_return_its_records(runs):
    assert load_part(runs.outs[0] / "model", "captioner")
    assert [path.name for path in runs.outs[1].iterdir()] == ["noted.pt"]
    assert runs.noted[0][1] == runs.noted[1][1]
    assert list(runs.noted[1][1][2]) == ["captioner"]


def test_ranks_that_share_no_disk_resume_alike_and_keep_the_same_epoch(runs, tmp_path):
    _, unbroken = rank_program.toy_fit(tmp_path / "unbroken")
    for score, weights in runs.fitted:
        assert score == 5
        torch.testing.assert_close(weights, unbroken)


def test_an_error_on_one_rank_ends_both_with_its_message(runs):
    assert runs.statuses == [1, 1]
    assert [errors.splitlines()[-1] for errors in runs.errors] == [
        "rank 1 stopped: the disk is on fire",
        "the disk is on fire",
    ]


def test_the_command_stops_and_resumes_under_torchrun(toy_encoder, toy_data, tmp_path):
    settings = rank_program.SMALL | {"encoder": toy_encoder.name, "epochs": 30, "batch_size": 3, "optimiser": "sgd"}
    out, changes = tmp_path / "two", [f"--set={key}={value}" for key, value in settings.items()]
    command = ["-m", "seesay", "train", "show-and-tell", "--data", toy_data, "--out", out, "--device", PLAIN, "--json"]

    def torchrun():
        place = "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}"
        return python("torch.distributed.run", *place, *command, *changes, SEESAY_CACHE=tmp_path / "cache")

    with torchrun() as stopped:
        deadline = time.monotonic() + PATIENCE
        while not list(out.glob("seesay-checkpoints/captioner-*")):
            assert stopped.poll() is None, stopped.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.01)
    assert not load_part(out, "captioner")
    with torchrun() as resumed:
        printed, logged = resumed.communicate(timeout=PATIENCE)
    assert resumed.returncode == 0, logged
    assert logged.count("Resuming the captioner") == logged.count("epoch 30/30:") == 1
    assert json.loads(printed)["model"] == str(out)

    seesay.train("show-and-tell", toy_data, tmp_path / "one", settings=settings, device=PLAIN)
    found, wanted = (dict(curve(folder / "tensorboard" / "captioner", "loss")) for folder in (out, tmp_path / "one"))
    assert found == pytest.approx(wanted, rel=1e-3)


def test_a_recipe_without_pairs_refuses_torchrun(monkeypatch, tmp_path):
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(seesay.UsageError, match="without torchrun"):
        seesay.train("text-only", [], tmp_path, device=PLAIN)
