"""The benchmark's GPU half. It prints figures and asserts nothing about them."""

import tempfile
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

from scripts.bench.timing import print_table, seconds, take_turns
from seesay.align.settings import AlignerSettings
from seesay.detectors.tensors import RegionTensors
from seesay.generate.settings import CaptionerSettings
from seesay.retrieval.store import Store
from seesay.retrieval.update import update_index
from seesay.runtime.device import core_count, torch_device
from seesay.training.loop import descend, make_optimiser, tensor_cores
from tests.gpu.parity import open_parts
from tests.gpu.training_steps import TASKS, random_photos

ENCODER_FLOPS = 35.1e9
PEAK_BF16_FLOPS = {"H100": 989e12, "H200": 989e12, "A100": 312e12}


def measure(model, encoder_folder, device, scratch, photos=4096):
    """Seconds for each photo or step: {what: {"seesay": ..., "plain": ...}}."""
    parts, place = open_parts(model, encoder_folder, device), torch_device(device)
    folder = write_jpegs(scratch / "jpegs", photos)
    peer = transformers.SiglipModel.from_pretrained(encoder_folder).vision_model.to(place, torch.bfloat16).eval()
    regions = random_photos(min(photos, 1024), parts.encoder.width)
    contests = {
        "Index a 640 x 480 JPEG": (photos, partial(index, parts, folder), partial(peer_index, peer, folder, place)),
        "Beam search, a photo": (
            len(regions),
            partial(parts.captioner.caption_photos, regions),
            partial(plain_beam_search, parts, regions, place),
        ),
    }
    for name, settings in (("aligner", AlignerSettings()), ("captioner", CaptionerSettings())):
        steps = [
            training_steps(parts, name, settings, place, fast, min(photos, settings.batch_size))
            for fast in (True, False)
        ]
        contests[f"Training step, {name}"] = (10, *steps)

    def timed(work, count, _):
        return seconds(lambda: (work(), torch.cuda.is_available() and torch.cuda.synchronize())) / count

    return {
        title: take_turns({"seesay": partial(timed, ours, count), "plain": partial(timed, plain, count)})
        for title, (count, ours, plain) in contests.items()
    }


def report(results):
    card = torch.cuda.get_device_name()
    rows = (
        [what, *(f"{1000 * t:.3f}" for t in times.values()), f"{times['plain'] / times['seesay']:.2f}x"]
        for what, times in results.items()
    )
    print_table([f"Milliseconds on {card}", "seesay", "peer or plain", "ratio"], rows)
    flops = ENCODER_FLOPS / next(iter(results.values()))["seesay"]
    peak = next((peak for name, peak in PEAK_BF16_FLOPS.items() if name in card), None)
    print(f"\nIndexing: {flops / 1e12:.0f} TFLOPS" + (f", {flops / peak:.1%} of the card's bf16 peak" if peak else ""))


def write_jpegs(folder, count):
    folder.mkdir()
    random = np.random.default_rng(0)
    for number in range(count):
        coarse = Image.fromarray(random.integers(0, 256, (60, 80, 3), np.uint8))
        coarse.resize((640, 480), Image.Resampling.BICUBIC).save(folder / f"{number}.jpg", quality=90)
    return folder


def index(parts, folder):
    with tempfile.TemporaryDirectory() as fresh, closing(Store(Path(fresh), create=True)) as store:
        update_index(store, parts.detector, folder)


def read_batch(processor, paths):
    return processor(images=[Image.open(path).convert("RGB") for path in paths], return_tensors="pt").pixel_values


@torch.inference_mode()
def peer_index(vision_model, folder, place):
    side = vision_model.config.image_size
    processor = transformers.SiglipImageProcessor(size={"height": side, "width": side}, resample=2)
    loader = torch.utils.data.DataLoader(
        sorted(folder.iterdir()),
        batch_size=64,
        num_workers=min(8, core_count()),
        collate_fn=partial(read_batch, processor),
        pin_memory=place != "cpu",
    )
    return [vision_model(pixels.to(place, torch.bfloat16, non_blocking=True)).pooler_output.cpu() for pixels in loader]


@torch.inference_mode()
def plain_beam_search(parts, photos, place):
    """The usual eager loop over a batch, with no rules about repeats or endings."""
    decoder, beam = parts.captioner.decoder, parts.captioner.decoding.beam
    memory = decoder.remember(parts.captioner.view(*RegionTensors(photos, place).batch()))
    focus = torch.zeros(len(photos), beam, dtype=torch.long, device=place)
    shown, state = decoder.begin(memory, focus, torch.tensor(parts.captioner.decoding.consensus, device=place))
    words = torch.zeros(len(photos) * beam, 1, dtype=torch.long, device=place)
    totals = torch.tensor([0.0] + [-torch.inf] * (beam - 1), device=place).repeat(len(photos), 1)
    for step in range(parts.captioner.decoding.max_words):
        context, state = decoder.advance(memory, shown, words[:, -1:], state)
        chances = decoder.logits(context[:, 0]).log_softmax(-1)
        ended = (words[:, -1] == 0) & (step > 0)
        chances[ended] = -torch.inf
        chances[ended, 0] = 0
        totals, best = (totals.view(-1, 1) + chances).view(len(photos), -1).topk(beam)
        parents = (best // chances.shape[1] + beam * torch.arange(len(photos), device=place)[:, None]).flatten()
        words = torch.cat([words[parents], (best % chances.shape[1]).view(-1, 1)], 1)
        state = state[:, parents]
        if (words[:, -1] == 0).all():
            break
    return words[::beam].tolist()


def training_steps(parts, name, settings, place, fast, photos):
    network, loss_on = TASKS[name](parts, photos, place)
    optimiser = make_optimiser(network, settings) if fast else torch.optim.AdamW(network.parameters())

    def ten_steps():
        with tensor_cores() if fast else nullcontext():
            for _ in range(10):
                descend(loss_on(np.arange(photos)), network, optimiser)

    return ten_steps
