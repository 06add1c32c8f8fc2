"""The one recurrent decoder. Its focus is the whole photo for a caption, or one box for a phrase.

`image` says how it is shown its focus: as its initial `state`, as a `first-input` before the start token, added to
that token (`first-step`) or to every word (`every-step`), as `both` state and every step, or as both with
`attention` over all the regions.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from seesay.generate.beam import END
from seesay.runtime.attention import attend
from seesay.runtime.dropout import Dropout

_HEADS = 8
_CELLS: dict[str, Callable[..., nn.RNNBase]] = {
    "lstm": nn.LSTM,
    "gru": nn.GRU,
    "rnn": partial(nn.RNN, nonlinearity="relu"),
}

State = Tensor
"""(1 or 2, texts, width): the hidden state, and an LSTM's cell."""


class Memory(NamedTuple):
    """Each (photos, regions, ...). Only attention has keys and values."""

    focus: Tensor
    keys: Tensor | None = None
    values: Tensor | None = None


class UnitLength(nn.Module):
    """Unit vectors, scaled so that each element is about 1, as a word's are."""

    def forward(self, vectors: Tensor) -> Tensor:
        return functional.normalize(vectors, dim=-1) * vectors.shape[-1] ** 0.5


class _Centred(nn.Module):
    """Takes off the batch's mean. Otherwise a deep head learns one large offset, which saturates the gates, and every
    photo gets the same caption."""

    mean: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))

    def forward(self, vectors: Tensor) -> Tensor:
        if not self.training or len(vectors) == 1:
            return vectors - self.mean
        mean = vectors.mean((0, 1))
        self.mean.lerp_(mean.detach(), 0.1)
        return vectors - mean


class Decoder(nn.Module):
    def __init__(
        self,
        region_width: int,
        words: int,
        width: int,
        dropout: float,
        cell: str = "lstm",
        image: str = "attention",
        head: str = "linear",
        word_width: int = 256,
        knows_boxes: bool = True,
    ) -> None:
        """One that never learnt phrases (`knows_boxes`) describes a box as it would a photo."""
        super().__init__()
        self.shape = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        self.image, self.attends, self.knows_boxes = image, image == "attention", knows_boxes
        self._states, focus_width = 1 + (cell == "lstm"), width if self.attends else word_width
        self.dropout = Dropout(dropout)
        self.embed_photo = _head(head, region_width, focus_width, dropout)
        if knows_boxes:
            self.embed_box = _head(head, region_width, focus_width, dropout)
            self.shared = nn.Parameter(torch.full((focus_width,), 0.5))
        self.embed_consensus = nn.Parameter(0.3 * torch.randn(focus_width))
        if image in ("state", "both", "attention"):
            self.to_state = nn.Linear(focus_width, self._states * width)
        self.word_vectors = nn.Parameter(torch.randn(words, word_width) / word_width**0.5)
        self.word_bias = nn.Parameter(torch.zeros(words))
        self.rnn: nn.RNNBase = _CELLS[cell](word_width, width, batch_first=True)
        if image in ("state", "first-input", "first-step"):
            _start_retentive(self.rnn)
        self.to_input: nn.Module = nn.Linear(width, word_width) if self.attends else nn.Identity()
        if self.attends:
            self.to_memory = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
            self.norm = nn.LayerNorm(width)
            self.to_query = nn.Linear(width, width)
            self.gate = nn.Linear(2 * width, 2 * width)
            self.to_word = nn.Sequential(nn.Linear(width, word_width), nn.LayerNorm(word_width))
        else:
            self.to_logits = nn.Linear(width, words, bias=False)

    @property
    def reads_boxes(self) -> bool:
        """If not, a caption needs only region 0."""
        return self.attends or self.knows_boxes

    def remember(self, features: Tensor) -> Memory:
        features = self.dropout(features)
        if self.knows_boxes:
            boxes = self.embed_box(features[:, 1:])
            # Every box carries some of the whole photo's meaning, which its phrase should not.
            own = boxes - self.shared * boxes.mean(1, keepdim=True)
            regions = torch.cat([self.embed_photo(features[:, :1]), own], 1)
        else:
            regions = self.embed_photo(features)
        if not self.attends:
            return Memory(regions)
        return Memory(functional.layer_norm(regions, regions.shape[-1:]), *self.to_memory(regions).chunk(2, -1))

    def begin(self, memory: Memory, focus: Tensor, consensus: Tensor) -> tuple[Tensor, State]:
        """`focus` is region numbers (photos, texts), and `consensus` (photos * texts, 1) how typical a text to write.

        Returns what `advance` is to be shown, and the first state.
        """
        chosen = memory.focus.take_along_dim(focus[..., None], 1).flatten(0, 1) + consensus * self.embed_consensus
        shown = self.to_input(chosen)[:, None]
        if hasattr(self, "to_state"):
            hidden, *cell = self.to_state(chosen).chunk(self._states, -1)
            return shown, torch.stack([hidden.tanh(), *cell])
        state = chosen.new_zeros(self._states, len(chosen), self.rnn.hidden_size)
        return shown, self._recur(shown, state)[1] if self.image == "first-input" else state

    def advance(self, memory: Memory, shown: Tensor, words: Tensor, state: State) -> tuple[Tensor, State]:
        """Read `words` (photos * texts, steps). Returns a context for `logits` after each."""
        inputs = functional.embedding(words, self.word_vectors) * self.word_vectors.shape[1] ** 0.5
        if self.image == "first-step":
            inputs = inputs + shown * (words == END)[..., None]
        elif self.image not in ("state", "first-input"):
            inputs = inputs + shown
        hidden, state = self._recur(self.dropout(inputs), state)
        if memory.keys is None or memory.values is None:
            return hidden, state
        hidden = self.norm(hidden)
        queries = self.to_query(hidden).view(len(memory.keys), -1, hidden.shape[-1])
        attended = attend(queries, memory.keys, memory.values, _HEADS).reshape(hidden.shape)
        return torch.cat([hidden, attended], -1), state

    def logits(self, context: Tensor) -> Tensor:
        if not self.attends:
            return functional.linear(self.dropout(context), self.to_logits.weight, self.word_bias).float()
        mixed = functional.glu(self.gate(self.dropout(context))) + context.unflatten(-1, (2, -1)).sum(-2) / 2
        return functional.linear(self.to_word(self.dropout(mixed)), self.word_vectors, self.word_bias).float()

    def _recur(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        if self._states == 1:
            return self.rnn(inputs, state)
        hidden, last = self.rnn(inputs, (state[:1], state[1:]))
        return hidden, torch.cat(last)


@torch.no_grad()
def _start_retentive(rnn: nn.RNNBase) -> None:
    """A photo that is shown once has to be carried to the last word, which random weights are slow to learn."""
    width = rnn.hidden_size
    if isinstance(rnn, nn.RNN):
        rnn.get_parameter("weight_hh_l0").mul_(0.1).diagonal()[: width // 2].add_(0.95)
        rnn.get_parameter("weight_ih_l0")[: width // 2].mul_(0.3)
    else:  # The second gate of both cells keeps the state.
        rnn.get_parameter("bias_hh_l0")[width : 2 * width].fill_(2.0)


def _head(kind: str, inputs: int, outputs: int, dropout: float) -> nn.Module:
    first = nn.Linear(inputs, outputs)
    if kind == "prelu":
        second = nn.Linear(outputs, outputs)
        return nn.Sequential(first, nn.PReLU(), Dropout(dropout), second, nn.PReLU(), _Centred(outputs), UnitLength())
    return nn.Sequential(first, UnitLength()) if kind == "unit" else first
