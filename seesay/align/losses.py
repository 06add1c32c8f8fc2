"""The alignment score over a training batch, and the losses on it."""

import torch
from torch import Tensor
from torch.nn import functional

from seesay.detectors.boxes import iou


def alignment_scores(words: Tensor, sentence_of_word: Tensor, sentences: int, regions: Tensor) -> Tensor:
    """Each word (words, width) takes its best region (photos, regions, width); a sentence sums its words.

    Returns (sentences, photos). There is no padding to mask, since the words of all sentences lie in one list.
    """
    best = (words @ regions.flatten(0, 1).T).unflatten(1, regions.shape[:2]).max(2).values.float()
    return best.new_zeros(sentences, len(regions)).index_add(0, sentence_of_word, best)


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


def softmax_loss(scores: Tensor, photo_of_sentence: Tensor) -> Tensor:
    """Cross-entropy of each true pair against the wrong photos, and against the wrong sentences."""
    true, *rivals = _rivals(scores, photo_of_sentence)
    return torch.stack([torch.cat([true, wrong], 1).logsumexp(1) - true[:, 0] for wrong in rivals]).sum(0).mean()


def naming_loss(scores: Tensor, held: Tensor) -> Tensor:
    """Both are (names, photos). Each photo that holds a name's object against all that do not; names count alike."""
    wrong = scores.masked_fill(held, -1e4).logsumexp(1, keepdim=True)
    return ((functional.softplus(wrong - scores) * held).sum(1) / held.sum(1)).mean()


def _rivals(scores: Tensor, photo_of_sentence: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each sentence: its true score, its score with other photos, and its photo's with others' sentences."""
    own = photo_of_sentence[:, None] == torch.arange(scores.shape[1], device=scores.device)
    wrong = scores.masked_fill(own, -torch.inf)
    return scores.gather(1, photo_of_sentence[:, None]), wrong, wrong.T[photo_of_sentence]


def box_loss(logits: Tensor, boxes: Tensor, wanted: Tensor, weights: Tensor) -> Tensor:
    """Pull each word's logits (words, regions) toward those of its photo's boxes that fit `wanted` best."""
    fits = iou(boxes, wanted[:, None])
    weights = weights * (fits.amax(1) >= 0.4)
    losses = functional.cross_entropy(logits.float(), (12 * fits).softmax(1), reduction="none")
    return (losses * weights).sum() / weights.sum().clamp_min(1)
