"""The words of many sentences in the order that an RNN reads them, with no padding."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Packing(NamedTuple):
    places: Tensor
    """Where each word stands in the list that all the sentences were written into."""
    sentence_of_word: Tensor
    batch_sizes: Tensor

    @classmethod
    def of(cls, starts: np.ndarray, lengths: np.ndarray, device: str | torch.device) -> "Packing":
        longest_first = np.argsort(-lengths, kind="stable")
        steps, ranks = np.nonzero(np.arange(lengths.max())[:, None] < lengths[longest_first])
        sentences = longest_first[ranks]
        places, owners = (torch.from_numpy(array).to(device) for array in (starts[sentences] + steps, sentences))
        return cls(places, owners, torch.from_numpy(np.bincount(steps)))

    def reduce(self, rows: Tensor, how: str) -> Tensor:
        """From a row for each word to one for each sentence. `how` is one of torch's reductions, such as amax."""
        empty = rows.new_zeros(int(self.batch_sizes[0]), rows.shape[1])
        return empty.scatter_reduce(0, self.sentence_of_word[:, None].expand_as(rows), rows, how, include_self=False)
