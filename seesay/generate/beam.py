"""Beam search and sampling, over many texts at once."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

END, UNKNOWN = 0, 1
"""END also starts a text."""

Step = Callable[[Tensor, Tensor, Tensor], Tensor]
"""From each beam's words so far (texts * beam, steps), the number of the beam that it grew from, and the numbers
of the beams that have not ended, to a log-probability for each of those beams' next words."""

_WORDS_TO_DRAW_FROM, _LEAST_SHARE_OF_BEST_CHANCE = 32, 0.03
"""Training spreads some probability over every word, which sampling must not draw from."""


class Written(NamedTuple):
    words: list[int]
    merit: float


def beam_search(
    step: Step, texts: int, beam: int, max_words: int, cannot_end: Tensor, length_power: float
) -> list[list[Written]]:
    """Each text's beams, best first. Each has a word at least, never UNKNOWN, no word doubled and no three twice.

    `cannot_end` marks the words that may not come last. Beams are ranked by their log-probability over their
    length to the `length_power`. One that has not ended by `max_words` is cut back to where it could have.
    """
    device = cannot_end.device
    first_rows = torch.arange(texts, device=device)[:, None] * beam
    words = torch.full((texts * beam, 1), END, device=device)
    parents = torch.arange(texts * beam, device=device)
    totals = torch.where(parents % beam == 0, 0.0, -torch.inf)
    lengths = torch.zeros_like(totals)
    ended = totals.isinf()

    for _ in range(max_words + 1):
        best, choices = _next_words(step, words, parents, ended, cannot_end, beam)
        candidates = totals[:, None] + best
        lengths = lengths + ~ended
        kept = (candidates / lengths[:, None] ** length_power).view(texts, -1).topk(beam).indices
        parents = (first_rows + kept // best.shape[1]).flatten()
        totals, lengths = candidates.view(texts, -1).gather(1, kept).flatten(), lengths[parents]
        chosen = choices.view(texts, -1).gather(1, kept).flatten()
        words = torch.cat([words[parents], chosen[:, None]], 1)
        ended = (chosen == END) | totals.isinf()
        if ended.all():
            break

    # A beam that ended by itself beats any that ran out of room.
    merit = totals / lengths**length_power - 1e4 * ~ended
    merits, order = merit.view(texts, beam).sort(descending=True, stable=True)
    return _written(words[(first_rows + order).flatten(), 1 : max_words + 1], merits, cannot_end)


def sample(
    step: Step,
    texts: int,
    draws: int,
    max_words: int,
    cannot_end: Tensor,
    temperature: float,
    random: torch.Generator | None,
) -> list[list[Written]]:
    """Each text's independent draws, under beam search's rules."""
    rows = torch.arange(texts * draws, device=cannot_end.device)
    words, ended = torch.full_like(rows, END)[:, None], torch.zeros_like(rows, dtype=torch.bool)
    for _ in range(max_words):
        best, choices = _next_words(step, words, rows, ended, cannot_end, _WORDS_TO_DRAW_FROM)
        shares = best - best[:, :1]
        weights = (shares / temperature).exp() * (shares.exp() >= _LEAST_SHARE_OF_BEST_CHANCE)
        chosen = choices.gather(1, torch.multinomial(weights.nan_to_num(1), 1, generator=random))[:, 0]
        words = torch.cat([words, chosen[:, None]], 1)
        if (ended := words[:, -1] == END).all():
            break
    return _written(words[:, 1:], -1e4 * ~ended.view(texts, draws), cannot_end)


def _next_words(
    step: Step, words: Tensor, parents: Tensor, ended: Tensor, cannot_end: Tensor, count: int
) -> tuple[Tensor, Tensor]:
    """Each beam's best allowed words, with their log-probabilities. One that has ended stays so, at no cost."""
    live = (~ended).nonzero()[:, 0]
    chances = step(words, parents, live)
    _forbid(chances, words[live], cannot_end)
    best = chances.new_full((len(words), min(count, chances.shape[1])), -torch.inf)
    best[:, 0] = 0
    choices = torch.full_like(best, END, dtype=torch.long)
    best[live], choices[live] = chances.topk(best.shape[1])
    return best, choices


def _written(words: Tensor, merits: Tensor, cannot_end: Tensor) -> list[list[Written]]:
    dangling, rows = cannot_end.tolist(), iter(words.tolist())
    found = [[Written(_trimmed(next(rows), dangling), merit) for merit in text] for text in merits.tolist()]
    return [[text[0], *(other for other in text[1:] if other.merit > -torch.inf)] for text in found]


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
