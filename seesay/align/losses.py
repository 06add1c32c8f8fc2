"""The alignment score over a training batch, and the losses on it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from seesay.align.scoring import Matching
from seesay.detectors.boxes import iou


def alignment_scores(
    words: Tensor, sentence_of_word: Tensor, sentences: int, regions: Tensor, matching: Matching = "best"
) -> Tensor:
    """Each word (words, width) is matched with regions (photos, regions, width); a sentence sums its words.

    Returns (sentences, photos). There is no padding to mask, since the words of all sentences lie in one list.
    """
    if matching == "whole":
        matches = words @ regions[:, 0].T
    elif matching == "sum":
        matches = _products(words, regions).relu().sum(2)
    else:
        matches = _BestProducts.apply(words, regions) if words.is_cpu else _products(words, regions).max(2).values
    return matches.new_zeros(sentences, len(regions)).index_add(0, sentence_of_word, matches)


def _products(words: Tensor, regions: Tensor) -> Tensor:
    return (words @ regions.flatten(0, 1).T).unflatten(1, regions.shape[:2])


class _BestProducts(torch.autograd.Function):
    """Only one region in a photo has a gradient for a word, so the backward pass skips the other 19 products."""

    @staticmethod
    def forward(context: Any, words: Tensor, regions: Tensor) -> Tensor:
        best, chosen = _products(words, regions).max(2)
        context.save_for_backward(words, regions, chosen)
        return best

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        words, regions, chosen = context.saved_tensors
        table, gradient = regions.flatten(0, 1), gradient.contiguous()
        rows = chosen + regions.shape[1] * torch.arange(len(regions))
        for_words = functional.embedding_bag(rows, table, mode="sum", per_sample_weights=gradient)
        in_order, places = rows.flatten().sort(stable=True)
        starts = torch.searchsorted(in_order, torch.arange(len(table)))
        for_regions = functional.embedding_bag(
            places // len(regions), words, starts, mode="sum", per_sample_weights=gradient.flatten()[places]
        )
        return for_words, for_regions.view_as(regions)


def against_own_photo(words: Tensor, photo_of_word: Tensor, regions: Tensor) -> Tensor:
    """(words, regions), by one batched product and with no copy of the regions for each word."""
    slots = functional.one_hot(photo_of_word, len(regions)).cumsum(0).gather(1, photo_of_word[:, None])[:, 0] - 1
    most = int(slots.max()) + 1 if len(slots) else 1
    by_photo = words.new_zeros(len(regions), most, words.shape[1]).index_put((photo_of_word, slots), words)
    return (by_photo @ regions.transpose(1, 2))[photo_of_word, slots]


def margin_loss(scores: Tensor, photo_of_sentence: Tensor) -> Tensor:
    """The paper's loss, as a mean over true pairs: every wrong photo and wrong sentence must trail by 1."""
    true, wrong_photos, wrong_sentences = _rivals(scores, photo_of_sentence)
    return (torch.cat([wrong_photos, wrong_sentences], 1) - true + 1).relu().sum(1).mean()


def hardest_loss(scores: Tensor, photo_of_sentence: Tensor) -> Tensor:
    """The margin loss against only the best wrong photo and the best wrong sentence."""
    true, *rivals = _rivals(scores, photo_of_sentence)
    return (torch.stack([wrong.amax(1) for wrong in rivals], 1) - true + 1).relu().sum(1).mean()


def softmax_loss(scores: Tensor, photo_of_sentence: Tensor) -> Tensor:
    """Cross-entropy of each true pair against the wrong photos, and against the wrong sentences."""
    true, *rivals = _rivals(scores, photo_of_sentence)
    return torch.stack([torch.cat([true, wrong], 1).logsumexp(1) - true[:, 0] for wrong in rivals]).sum(0).mean()


RANKING_LOSSES = {"softmax": softmax_loss, "margin": margin_loss, "hardest": hardest_loss}


def naming_loss(scores: Tensor, held: Tensor) -> Tensor:
    """Both are (names, photos). Each photo that holds a name's object against all that do not; names count alike."""
    wrong = scores.masked_fill(held, -1e4).logsumexp(1, keepdim=True)
    return ((functional.softplus(wrong - scores) * held).sum(1) / held.sum(1)).mean()


def _rivals(scores: Tensor, photo_of_sentence: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each sentence: its true score, its score with other photos, and its photo's with others' sentences."""
    own = photo_of_sentence[:, None] == torch.arange(scores.shape[1], device=scores.device)
    wrong = scores.masked_fill(own, -torch.inf)
    return scores.gather(1, photo_of_sentence[:, None]), wrong, wrong.T[photo_of_sentence]


def box_loss(
    logits: Tensor,
    boxes: Tensor,
    wanted: Tensor,
    weights: Tensor,
    over_ranks: Callable[[Tensor], Tensor] = lambda sums: sums,
) -> Tensor:
    """Pull each word's logits (words, regions) toward those of its photo's boxes that fit `wanted` best."""
    fits = iou(boxes, wanted[:, None])
    weights = weights * (fits.amax(1) >= 0.4)
    losses = functional.cross_entropy(logits.float(), (12 * fits).softmax(1), reduction="none")
    total, weight = over_ranks(torch.stack([(losses * weights).sum(), weights.sum()]))
    return total / weight.clamp_min(1)
