"""Beam search over many texts at once."""

from collections.abc import Callable

import torch
from torch import Tensor

END, UNKNOWN = 0, 1
"""END also starts a text."""

Step = Callable[[Tensor, Tensor], Tensor]
"""From each beam's last word and the number of the beam that it grew from, both (texts * beam,), to logits."""


def beam_search(
    step: Step, texts: int, beam: int, max_words: int, cannot_end: Tensor, length_power: float
) -> list[list[int]]:
    """The best word numbers for each text: at least one, never UNKNOWN, with no word doubled and no three twice.

    `cannot_end` marks the words that may not come last. Beams are ranked by their log-probability over their
    length to the `length_power`. One that has not ended by `max_words` is cut back to where it could have.
    """
    device = cannot_end.device
    first_rows = torch.arange(texts, device=device)[:, None] * beam
    words = torch.full((texts * beam, 1), END, device=device)
    parents = torch.arange(texts * beam, device=device)
    totals = torch.where(parents % beam == 0, 0.0, -torch.inf)
    lengths = torch.zeros_like(totals)
    ended = torch.zeros_like(totals, dtype=torch.bool)

    for _ in range(max_words + 1):
        chances = step(words[:, -1], parents).log_softmax(-1)
        _forbid(chances, words, cannot_end)
        best, choices = chances.topk(min(beam, chances.shape[1]))
        only_the_first = torch.where(torch.arange(best.shape[1], device=device) == 0, 0.0, -torch.inf)
        candidates = totals[:, None] + torch.where(ended[:, None], only_the_first, best)
        lengths = lengths + ~ended
        kept = (candidates / lengths[:, None] ** length_power).view(texts, -1).topk(beam).indices
        parents = (first_rows + kept // best.shape[1]).flatten()
        totals, lengths = candidates.view(texts, -1).gather(1, kept).flatten(), lengths[parents]
        chosen = choices.view(texts, -1).gather(1, kept).flatten().masked_fill(ended[parents], END)
        words = torch.cat([words[parents], chosen[:, None]], 1)
        ended = (chosen == END) | totals.isinf()
        if ended.all():
            break

    # A beam that ended by itself beats any that ran out of room.
    merit = totals / lengths**length_power - 1e4 * ~ended
    winners = words[first_rows[:, 0] + merit.view(texts, beam).argmax(1), 1 : max_words + 1]
    dangling = cannot_end.tolist()
    return [_trimmed(row, dangling) for row in winners.tolist()]


def _forbid(chances: Tensor, words: Tensor, cannot_end: Tensor) -> None:
    last = words[:, -1:]
    chances[:, UNKNOWN] = -torch.inf
    chances[:, END].masked_fill_(cannot_end[last[:, 0]], -torch.inf)
    repeats = (words[:, :-2] == words[:, -2:-1]) & (words[:, 1:-1] == last)
    chances.scatter_(1, torch.cat([last, torch.where(repeats, words[:, 2:], UNKNOWN)], 1), -torch.inf)


def _trimmed(words: list[int], cannot_end: list[bool]) -> list[int]:
    words = words[: words.index(END)] if END in words else words
    while len(words) > 1 and cannot_end[words[-1]]:
        words.pop()
    return words
