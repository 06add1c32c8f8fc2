"""The network of Karpathy and Fei-Fei (2015), which is the default one without its additions.

    v_i = W_m CNN(region i) + b_m        e_t = relu(W_e x_t + b_e)        s_t = relu(W_d (hf_t + hb_t) + b_d)

Nothing is normalised, and a word chooses its box by v_i . s_t alone. Centring and scaling the inputs is linear, so
it is part of W_m, b_m and b_e.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from seesay.align.cells import bidirectional_layer, pass_inputs_through
from seesay.align.network import AlignerNetwork, WordVectors
from seesay.align.packing import Packing
from seesay.runtime.recurrent import run_bidirectional

_REGION_LENGTH = 2.0
_WORDS_A_SENTENCE = 10


class PaperNetwork(AlignerNetwork):
    """With a `summary`, the states are summed up before the last layer. A sentence is then one vector, and each of
    its words holds an equal share of it."""

    def __init__(
        self,
        word_width: int,
        region_width: int,
        width: int,
        joint_width: int,
        dropout: float,
        cell: str,
        summary: str,
        unit_regions: bool = False,
    ) -> None:
        super().__init__(word_width, region_width, width, joint_width, dropout, cell)
        self.summary, self.unit_regions = summary, unit_regions

    def _add_word_layers(self, word_width: int, width: int, joint_width: int, cell: str) -> None:
        self.embed_word = nn.Linear(word_width, width)
        self.rnn = bidirectional_layer(cell, width)
        self.from_context = nn.Linear(width, joint_width)

    def _add_box_layers(self, joint_width: int) -> None:
        pass

    @property
    def linear_width(self) -> int:
        return min(self.from_context.weight.shape) // 2

    @torch.no_grad()
    def start_linear(self, words: Tensor, regions: Tensor) -> None:
        """A direction takes two units, since x = relu(x) - relu(-x). Spare units stay random, and count for nothing."""
        units = 2 * self.linear_width
        pass_inputs_through(self.rnn)
        self.project.weight.zero_()
        # A summary starts as long as a sum of words would be. Shorter, its first steps undo the start.
        gain = 1 if self.summary == "none" else _WORDS_A_SENTENCE
        starts = (
            (self.embed_word, torch.cat([words, -words]) * units**-0.5),
            (self.from_context, torch.eye(units, self.rnn.hidden_size) * gain / 2),
            (self.project, torch.cat([regions, -regions]) * _REGION_LENGTH * self.linear_width**-0.5),
        )
        for layer, weight in starts:
            layer.weight[:units] = weight
            layer.bias.zero_()

    def embed_words(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """No word reaches the joint space but through the RNN, so both are e_t."""
        embedded = self.embed_word(self.dropout(features - self.word_mean)).relu()
        return embedded, embedded

    def read_words(self, alone: Tensor, embedded: PackedSequence | Tensor) -> WordVectors:
        forward, backward = run_bidirectional(self.rnn, embedded).chunk(2, -1)
        states = forward + backward
        if self.summary == "none":
            return _without_pointers(self._to_joint(states))
        if self.summary == "last":
            summed_up = forward[:, -1] + backward[:, 0]
        else:
            summed_up = states.mean(1) if self.summary == "mean" else states.amax(1)
        each = torch.ones_like(states[..., :1])
        return _without_pointers(self._to_joint(summed_up)[:, None] * each / each.sum(1, keepdim=True))

    def read_sentences(self, alone: Tensor, embedded: Tensor, packing: Packing) -> WordVectors:
        packed, owners = PackedSequence(embedded, packing.batch_sizes), packing.sentence_of_word
        if self.summary == "none":
            return self.read_words(alone, packed)
        forward, backward = run_bidirectional(self.rnn, packed).chunk(2, -1)
        if self.summary == "last":
            places = torch.arange(len(owners), device=owners.device)[:, None]
            last, first = (packing.reduce(places, end)[:, 0] for end in ("amax", "amin"))
            summed_up = forward[last] + backward[first]
        else:
            summed_up = packing.reduce(forward + backward, "mean" if self.summary == "mean" else "amax")
        return _without_pointers((self._to_joint(summed_up) / owners.bincount()[:, None])[owners])

    def sentence_scale(self, summed_words: Tensor) -> Tensor:
        return torch.ones_like(summed_words[..., :1])

    def project_regions(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        projected = self.project(self.dropout(self.standardise(codes)))
        if not self.unit_regions:
            return projected, torch.ones_like(codes[..., 0])
        scales = _REGION_LENGTH * (projected.square().sum(-1) + 1e-6).rsqrt()
        return projected * scales[..., None], scales

    def region_keys(self, joint: Tensor, boxes: Tensor, scores: Tensor) -> Tensor:
        return torch.zeros_like(scores[..., None])

    def _to_joint(self, states: Tensor) -> Tensor:
        return self.from_context(self.dropout(states)).relu()


def _without_pointers(joint: Tensor) -> WordVectors:
    return WordVectors(joint, torch.zeros_like(joint[..., :1]), torch.ones_like(joint[..., :1]))
