"""An LSTM that attends over a photo's regions. Its focus is the whole photo for a caption, or one box."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from seesay.align.network import AlignerNetwork
from seesay.detectors.boxes import geometry
from seesay.runtime.attention import attend
from seesay.runtime.dropout import Dropout

_WORD_WIDTH = 256
_HEADS = 8

State = tuple[Tensor, Tensor]


class Memory(NamedTuple):
    """Each (photos, regions, ...)."""

    focus: Tensor
    keys: Tensor
    values: Tensor


@torch.no_grad()
def region_features(
    aligner: AlignerNetwork, codes: Tensor, boxes: Tensor, scores: Tensor, joint: Tensor | None = None
) -> Tensor:
    """What the decoder sees of each region: the aligner's projection, the encoder's vector and the box."""
    joint = aligner.project_regions(codes)[0] if joint is None else joint
    return torch.cat([joint * joint.shape[-1] ** 0.5, aligner.standardise(codes), geometry(boxes, scores)], -1)


class Decoder(nn.Module):
    def __init__(self, region_width: int, words: int, width: int, dropout: float) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.embed_photo = nn.Linear(region_width, width)
        self.embed_box = nn.Linear(region_width, width)
        self.shared = nn.Parameter(torch.full((width,), 0.5))
        self.embed_consensus = nn.Parameter(0.3 * torch.randn(width))
        self.to_memory = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.to_input = nn.Linear(width, _WORD_WIDTH)
        self.to_state = nn.Linear(width, 2 * width)
        self.word_vectors = nn.Parameter(torch.randn(words, _WORD_WIDTH) / _WORD_WIDTH**0.5)
        self.word_bias = nn.Parameter(torch.zeros(words))
        self.rnn = nn.LSTM(_WORD_WIDTH, width, batch_first=True)
        self.norm = nn.LayerNorm(width)
        self.to_query = nn.Linear(width, width)
        self.gate = nn.Linear(2 * width, 2 * width)
        self.to_word = nn.Sequential(nn.Linear(width, _WORD_WIDTH), nn.LayerNorm(_WORD_WIDTH))

    def remember(self, features: Tensor) -> Memory:
        features = self.dropout(features)
        boxes = self.embed_box(features[:, 1:])
        # Every box carries some of the whole photo's meaning, which its phrase should not.
        regions = torch.cat([self.embed_photo(features[:, :1]), boxes - self.shared * boxes.mean(1, keepdim=True)], 1)
        return Memory(nn.functional.layer_norm(regions, regions.shape[-1:]), *self.to_memory(regions).chunk(2, -1))

    def begin(self, memory: Memory, focus: Tensor, consensus: Tensor) -> tuple[Tensor, State]:
        """`focus` is region numbers (photos, texts), and `consensus` (photos * texts, 1) how typical a text to write.

        Returns what the LSTM is shown at every step, and its state.
        """
        chosen = memory.focus.take_along_dim(focus[..., None], 1).flatten(0, 1) + consensus * self.embed_consensus
        hidden, cell = self.to_state(chosen)[None].chunk(2, -1)
        return self.to_input(chosen)[:, None], (hidden.tanh(), cell.contiguous())

    def advance(self, memory: Memory, shown: Tensor, words: Tensor, state: State) -> tuple[Tensor, State]:
        """Read `words` (photos * texts, steps). Returns (photos * texts, steps, 2 * width) for `logits`."""
        embedded = nn.functional.embedding(words, self.word_vectors) * _WORD_WIDTH**0.5
        hidden, state = self.rnn(self.dropout(embedded + shown), state)
        hidden = self.norm(hidden)
        queries = self.to_query(hidden).view(len(memory.keys), -1, hidden.shape[-1])
        attended = attend(queries, memory.keys, memory.values, _HEADS).reshape(hidden.shape)
        return torch.cat([hidden, attended], -1), state

    def logits(self, context: Tensor) -> Tensor:
        mixed = nn.functional.glu(self.gate(self.dropout(context))) + context.unflatten(-1, (2, -1)).sum(-2) / 2
        return nn.functional.linear(self.to_word(self.dropout(mixed)), self.word_vectors, self.word_bias).float()
