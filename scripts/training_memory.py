"""Peak memory of training on ten times our photos and captions, against training on as many as ours.

The photos are tiny, the captions are random words and the cached features are random, but as large as the default
encoder's. Each run stops after a few steps. It needs Linux, and 3 GB in the temporary folder.
"""

import argparse
import io
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from bench.timing import peak_memory, table
from PIL import Image

import seesay
from seesay.data.cache import FeatureCache
from seesay.encoder.base import DEFAULT_ENCODER
from seesay.model import Model

_CAPTIONS_A_PHOTO, _WORDS_A_CAPTION, _DEV_PHOTOS, _STEPS = 5, 11, 1000, 5


def write_data(folder: Path, photos: int) -> Path:
    random, words = np.random.default_rng(0), np.array(Model().part("aligner").config["vocabulary"].split(), object)
    shares = 1 / np.arange(1, len(words) + 1)
    captions = random.choice(words, (photos, _CAPTIONS_A_PHOTO, _WORDS_A_CAPTION), p=shares / shares.sum())
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "JPEG")
    with (file := folder / f"captions-{photos}.csv").open("w") as rows:
        rows.write("image,caption,split\n")
        for number, own in enumerate(captions):
            # The cache knows a photo by its bytes, so each has its number after its end.
            (folder / f"{number}.jpg").write_bytes(picture.getvalue() + str(number).encode())
            split = "dev" if number < _DEV_PHOTOS else "train"
            rows.writelines(f"{number}.jpg,{' '.join(caption)},{split}\n" for caption in own)
    return file


def random_features(record: np.dtype, count: int, random: np.random.Generator) -> np.ndarray:
    if not record.names:
        return random.standard_normal((count, *record.shape), np.float32) / record.shape[-1] ** 0.5
    regions = np.ones(count, record)
    regions["codes"] = np.frombuffer(random.bytes(regions["codes"].size), np.int8).reshape(regions["codes"].shape)
    regions["boxes"][..., :2] = 0
    return regions


def measure(recipe: str, data: Path) -> tuple[float, float]:
    """Peak memory in MB, and the processor's seconds."""
    from seesay.training import loop

    random, fill, steps = np.random.default_rng(0), FeatureCache.fill, loop._steps
    last = "aligner" if recipe == "aligner" else "captioner"

    def fill_at_random(cache: FeatureCache, sources: Sequence, _: Callable, batch_size: int = 64) -> list[bytes]:
        return fill(cache, sources, lambda batch: random_features(cache.record, len(batch), random), batch_size)

    def few_steps(task: loop.Task, *arguments: Any) -> Iterator[dict[str, float]]:
        yield from islice(steps(task, *arguments), _STEPS)
        if task.name == last:
            raise KeyboardInterrupt

    settings = {"encoder": DEFAULT_ENCODER, "epochs": 1, "word_vectors": "random"}
    with (
        patch.object(FeatureCache, "fill", fill_at_random),
        patch.object(loop, "_steps", few_steps),
        patch("seesay.training.inputs.check_photos", lambda _: None),
        suppress(KeyboardInterrupt),
    ):
        seesay.train(recipe, data, data.with_suffix(f".{recipe}"), settings=settings, device="cpu-float32")
    return peak_memory(), time.process_time()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, nargs="+", default=[11_000, 110_000])
    parser.add_argument("--recipes", nargs="+", default=["aligner", "show-and-tell"])
    arguments, rows = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SEESAY_CACHE"] = str(Path(scratch, "cache"))
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
            for photos in arguments.photos:
                data = write_data(Path(scratch), photos)
                for recipe in arguments.recipes:
                    megabytes, seconds = fresh.submit(measure, recipe, data).result()
                    rows.append([recipe, f"{photos:,}", f"{megabytes:,.0f}", f"{seconds:.0f}"])
    print(table(["Recipe", "Photos", "Peak MB", "Processor seconds"], rows))


if __name__ == "__main__":
    main()
