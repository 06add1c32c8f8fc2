"""The decoder as a policy: drawing captions from it, and the gradient that makes the better ones likelier."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from seesay.generate.beam import END, UNKNOWN
from seesay.generate.decoder import Decoder, Memory, State
from seesay.unpaired.discriminator import Sentences
from seesay.unpaired.rewards import advantages


@torch.no_grad()
def roll_out(decoder: Decoder, memory: Memory, greedy: Tensor, max_words: int) -> Sentences:
    """A caption for each of `greedy` (photos, captions): the likeliest words where it is true, else drawn ones.

    Unlike the beam's, these draws come from every word and under no rules: a gradient through any other
    distribution than the one drawn from pushes probability onto words that are never tried.
    """
    shown, state = _begin(decoder, memory, greedy.shape[1])
    words = [torch.full((greedy.numel(),), END, device=greedy.device)]
    present = [torch.ones_like(words[0], dtype=torch.bool)]
    for _ in range(max_words + 1):
        context, state = decoder.advance(memory, shown, words[-1][:, None], state)
        chances = _log_chances(decoder, context[:, 0]).exp()
        drawn = torch.searchsorted(total := chances.cumsum(1), total[:, -1:] * torch.rand_like(total[:, -1:]))[:, 0]
        words.append(torch.where(greedy.flatten(), chances.argmax(1), drawn).masked_fill(~present[-1], END))
        present.append(present[-1] & (words[-1] != END))
        if not present[-1].any():
            break
    return Sentences(torch.stack(words[1:], 1), torch.stack(present[:-1], 1))


def log_likelihoods(decoder: Decoder, memory: Memory, captions: Sentences) -> Tensor:
    """Of the words that are present, in one list. Each photo has one caption."""
    shown, state = _begin(decoder, memory, 1)
    context = decoder.advance(memory, shown, functional.pad(captions.words[:, :-1], (1, 0), value=END), state)[0]
    return _log_chances(decoder, context[captions.present]).gather(1, captions.words[captions.present][:, None])[:, 0]


def self_critical_loss(
    decoder: Decoder, memory: Memory, returns: Callable[[Sentences], Tensor], max_words: int
) -> tuple[Tensor, Sentences]:
    """The policy gradient's loss, and the drawn captions. `returns` is given each photo's drawn caption and then
    its greedy one, photo by photo."""
    greedy = torch.tensor([False, True], device=memory.focus.device).expand(len(memory.focus), -1)
    both = roll_out(decoder, memory, greedy, max_words)
    with torch.no_grad():
        earned = returns(both)
    drawn = Sentences(both.words[::2], both.present[::2])
    advantage = advantages(earned[::2], earned[1::2])[drawn.present]
    return -(advantage * log_likelihoods(decoder, memory, drawn)).mean(), drawn


def _begin(decoder: Decoder, memory: Memory, captions: int) -> tuple[Tensor, State]:
    zero = memory.focus.new_zeros(())
    return decoder.begin(memory, zero.long().expand(len(memory.focus), captions), zero)


def _log_chances(decoder: Decoder, context: Tensor) -> Tensor:
    logits = decoder.logits(context)
    return logits.index_fill(1, torch.tensor([UNKNOWN], device=logits.device), -1e9).log_softmax(-1)
