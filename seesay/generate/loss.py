"""The decoder's loss under teacher forcing."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from seesay.generate.beam import END
from seesay.generate.decoder import Decoder, Memory

Text = tuple[int, list[int]]
"""A region's number, and word numbers that end with END. With no words, it only fills a place."""

_PADDING = -100


def caption_loss(decoder: Decoder, memory: Memory, groups: Sequence[Sequence[Sequence[Text]]]) -> Tensor:
    """A group has equally many texts for each photo, and is padded apart from the others."""
    contexts, wanted = [], []
    for group in groups:
        focus = torch.tensor([[region for region, _ in photo] for photo in group], device=memory.keys.device)
        texts = [words for photo in group for _, words in photo]
        steps = max(1, *map(len, texts))
        targets = torch.tensor([words + [_PADDING] * (steps - len(words)) for words in texts], device=focus.device)
        shown, state = decoder.begin(memory, focus)
        previous = functional.pad(targets[:, :-1], (1, 0), value=END).clamp_min(0)
        context = decoder.advance(memory, shown, previous, state)[0]
        contexts.append(context[targets != _PADDING])
        wanted.append(targets[targets != _PADDING])
    return functional.cross_entropy(decoder.logits(torch.cat(contexts)), torch.cat(wanted), label_smoothing=0.1)
