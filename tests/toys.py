"""A world of coloured shapes, and a random encoder of any size to look at it."""

import io
import random
from pathlib import Path

from PIL import Image, ImageDraw

COLOURS = {"red": (220, 30, 30), "green": (30, 190, 60), "blue": (30, 60, 220), "yellow": (240, 220, 40)}
FULL_SIZE = {"tower": {}, "side": 224, "patch": 16}
TINY = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}


def draw_scene(path, left, right, size=(96, 64), seed=0):
    """Two blocks, named by their colours. Returns their boxes in pixels."""
    jitter = random.Random(seed)
    width, height = size
    image = Image.new("RGB", size, (jitter.randint(110, 140),) * 3)
    boxes = []
    for colour, x in ((left, 0.03), (right, 0.55)):
        x1, y1 = (x + jitter.uniform(0, 0.06)) * width, jitter.uniform(0.05, 0.4) * height
        boxes.append([round(edge) for edge in (x1, y1, x1 + 0.35 * width, y1 + 0.55 * height)])
        ImageDraw.Draw(image).rectangle(boxes[-1], COLOURS[colour])
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return boxes


def write_flickr8k(folder):
    """Flickr8k's files, with Entities annotations."""
    pairs = [(a, b) for a in COLOURS for b in COLOURS if a != b]
    tokens, number = [], 0
    for name in ("Annotations", "Sentences"):
        (folder / name).mkdir(parents=True)
    for split, count in (("train", 96), ("dev", 12), ("test", 12)):
        names = []
        for left, right in (pairs[n % len(pairs)] for n in range(count)):
            number += 1
            names.append(f"{number}_x.jpg")
            boxes = draw_scene(folder / "Images" / names[-1], left, right, seed=number)
            forms = ["{} is beside {} .", "{} and {} ."]
            tokens += [
                f"{names[-1]}#{n}\t" + form.format(f"A {left} block", f"a {right} block")
                for n, form in enumerate(forms)
            ]
            linked = (form.format(f"[/EN#1/other A {left} block]", f"[/EN#2/other a {right} block]") for form in forms)
            (folder / "Sentences" / f"{number}.txt").write_text("\n".join(linked))
            objects = "".join(
                f"<object><name>{n}</name><bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin><xmax>{x2}</xmax>"
                f"<ymax>{y2}</ymax></bndbox></object>"
                for n, (x1, y1, x2, y2) in enumerate(boxes, 1)
            )
            size = "<size><width>96</width><height>64</height></size>"
            (folder / "Annotations" / f"{number}.xml").write_text(f"<annotation>{size}{objects}</annotation>")
        (folder / f"Flickr_8k.{split}Images.txt").write_text("\n".join(names))
    (folder / "Flickr8k.token.txt").write_text("\n".join(tokens))
    return folder


def write_siglip(folder, tower=TINY, side=64, patch=8, seed=0):
    """Random weights in SigLIP's own layout. The tokenizer's file is left empty: see `write_tokenizer`."""
    import torch
    from transformers import SiglipConfig, SiglipModel

    torch.manual_seed(seed)
    special = {"vocab_size": 512, "bos_token_id": 2, "eos_token_id": 1, "pad_token_id": 0}
    config = SiglipConfig(text_config=tower | special, vision_config=tower | {"image_size": side, "patch_size": patch})
    model = SiglipModel(config).eval()
    with torch.no_grad():
        for name, parameter in model.named_parameters():
            if name.endswith("bias") or "norm" in name:
                parameter += 0.05 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    (folder / "tokenizer.model").touch()


def write_tokenizer(folder):
    import sentencepiece

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(f"a {a} block is beside and a {b} block" for a in COLOURS for b in COLOURS),
        model_writer=model,
        model_type="bpe",
        vocab_size=320,
        byte_fallback=True,
        minloglevel=2,
        pad_id=0,
        eos_id=1,
        bos_id=2,
        unk_id=3,
    )
    (folder / "tokenizer.model").write_bytes(model.getvalue())
