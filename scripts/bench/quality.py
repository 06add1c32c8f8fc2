"""What 8-bit inference and the shortlist cost on Flickr8k test, against float32 with every photo scored."""

from pathlib import Path

import numpy as np
import torch
from measures.intervals import compared, phrase_owners

from bench.timing import print_table
from seesay.align.grounding import ground
from seesay.data.dataset import Example
from seesay.data.formats import read_dataset
from seesay.detectors.cached import cached_regions
from seesay.encoder.cached import PatchTokens, sentence_vectors
from seesay.evaluation.retrieval import caption_queries, photo_ranks
from seesay.metrics.captions import cider_per_photo
from seesay.metrics.ranking import true_ranks
from seesay.model import Model
from seesay.runtime.device import PLAIN_CPU

Outcomes = tuple[np.ndarray, np.ndarray]
"""A value for each case, and the number of each case's photo."""


def run(data: Path, scratch: Path) -> None:
    examples = read_dataset(data / "flickr8k").test
    fast, plain = (_outcomes(Model(device=device), examples) for device in ("cpu", PLAIN_CPU))
    rows = [[name, *_compared(fast[name], plain[name])] for name in fast]
    recall = next(iter(fast))
    rows.append([f"{recall}, against the peer", *_compared(fast[recall], _peer(examples))])
    print_table(["Flickr8k test", "seesay", "float32", "Difference (95% interval)"], rows)


def _outcomes(model: Model, examples: list[Example]) -> dict[str, Outcomes]:
    photos = cached_regions(model.detector, examples)
    queries, owners = caption_queries(model, examples)
    if model.device == PLAIN_CPU:
        ranks = true_ranks(model.aligner.rate(queries, photos["codes"]).scores, owners)
    else:
        ranks = photo_ranks(model, photos, queries, owners, "blend")
    (grounding,) = ground(model.aligner, examples, photos, [model.aligner.beta])
    cider = cider_per_photo(model.captioner.caption_photos(photos), [example.captions for example in examples])
    return {
        "Text to photo, R@1": (100.0 * (ranks == 1), owners),
        "Phrase to box": (100.0 * grounding.correct, phrase_owners(examples)),
        "CIDEr-D": (cider, np.arange(len(examples))),
    }


@torch.inference_mode()
def _peer(examples: list[Example]) -> Outcomes:
    """Plain SigLIP 2: one float32 vector a photo, with no 8-bit code."""
    encoder = Model(device=PLAIN_CPU).encoder
    tokens, head = PatchTokens(encoder, [example.path for example in examples]), encoder.pooling_head()
    one_by_one = (torch.from_numpy(tokens.read([row])).float() for row in range(len(examples)))
    photos = torch.nn.functional.normalize(torch.cat([head(t, t[:, :1])[:, 0] for t in one_by_one])).numpy()
    owners, captions = zip(*((row, text) for row, e in enumerate(examples) for text in e.captions), strict=True)
    return 100.0 * (true_ranks(sentence_vectors(encoder, captions) @ photos.T, np.array(owners)) == 1), np.array(owners)


def _compared(first: Outcomes, second: Outcomes) -> list[str]:
    return compared(first[0], second[0], first[1], ".2f")
