"""The decoder's loss under teacher forcing."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from seesay.generate.beam import END
from seesay.generate.decoder import Decoder, Memory

_PADDING = -100


class Text(NamedTuple):
    """With no words, it only fills a place."""

    region: int
    words: list[int]
    """They end with END."""
    consensus: float = 0.0


def caption_loss(
    decoder: Decoder, memory: Memory, groups: Sequence[Sequence[Sequence[Text]]], smoothing: float = 0.1
) -> Tensor:
    """A group has equally many texts for each photo, and is padded apart from the others."""
    contexts, wanted = zip(*(read_texts(decoder, memory, group) for group in groups), strict=True)
    return functional.cross_entropy(decoder.logits(torch.cat(contexts)), torch.cat(wanted), label_smoothing=smoothing)


def read_texts(decoder: Decoder, memory: Memory, group: Sequence[Sequence[Text]]) -> tuple[Tensor, Tensor]:
    """The decoder's context before each word of each text in turn, and those words."""
    device, texts = memory.focus.device, [text for photo in group for text in photo]
    focus = torch.tensor([text.region for text in texts], device=device).view(len(group), -1)
    steps = max(1, *(len(text.words) for text in texts))
    targets = torch.tensor([text.words + [_PADDING] * (steps - len(text.words)) for text in texts], device=device)
    shown, state = decoder.begin(memory, focus, torch.tensor([[text.consensus] for text in texts], device=device))
    previous = functional.pad(targets[:, :-1], (1, 0), value=END).clamp_min(0)
    context = decoder.advance(memory, shown, previous, state)[0]
    return context[targets != _PADDING], targets[targets != _PADDING]
