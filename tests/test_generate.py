import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from seesay.generate.beam import END, UNKNOWN, beam_search
from seesay.generate.decoder import Decoder
from seesay.generate.region_phrases import as_phrase
from tests.plain_beam import plain_beam_search

WORDS = 7
CANNOT_END = torch.arange(WORDS) == 2


def search(logits_after, texts, beam=3, max_words=8, length_power=0.0):
    """Beam search over a model that sees each beam's whole history, so that wrong parents show."""
    histories = None

    def step(words, parents):
        nonlocal histories
        grown = zip(parents.tolist(), words.tolist(), strict=True)
        histories = [(*histories[parent], word) for parent, word in grown] if histories else [()] * len(words)
        return torch.stack([logits_after(row // beam, history) for row, history in enumerate(histories)])

    return beam_search(step, texts, beam, max_words, CANNOT_END, length_power)


@given(st.integers(0, 2**31), st.integers(1, 9), st.sampled_from([0.0, 0.6, 1.0]))
def test_batched_beam_search_equals_a_plain_one(seed, beam, length_power):
    def logits_after(text, history):
        return torch.tensor(
            2 * np.random.default_rng([seed, text, len(history), *history]).standard_normal(WORDS)
        ).float()

    for text, found in enumerate(search(logits_after, 2, beam, length_power=length_power)):
        wanted = plain_beam_search(
            lambda words, text=text: logits_after(text, words).log_softmax(0).tolist(),
            beam,
            8,
            CANNOT_END,
            length_power,
        )
        assert found == wanted or (wanted is None and found)


def test_a_model_that_loves_loops_and_never_ends_still_gives_a_clean_caption():
    logits = torch.tensor([-torch.inf, 9, 8, 7, 1, 0, 0])
    (words,) = search(lambda *_: logits, 1, max_words=12)
    triples = list(zip(words, words[1:], words[2:], strict=False))
    assert 10 <= len(words) <= 12
    assert not {END, UNKNOWN} & set(words)
    assert len(set(triples)) == len(triples)
    assert all(first != second for first, second, _ in triples)
    assert not CANNOT_END[words[-1]]


def test_a_caption_is_never_empty():
    assert search(lambda *_: torch.tensor([50.0, 0, 0, 1, 0, 0, 0]), 1) == [[3]]


@torch.no_grad()
def test_decoding_step_by_step_equals_teacher_forcing():
    torch.manual_seed(0)
    decoder = Decoder(region_width=12, words=WORDS, width=16, dropout=0.5).eval()
    memory, words = decoder.remember(torch.randn(2, 20, 12)), torch.randint(WORDS, (4, 5))
    shown, state = decoder.begin(memory, torch.tensor([[0, 3], [7, 0]]))
    together = decoder.advance(memory, shown, words, state)[0]
    for at in range(5):
        context, state = decoder.advance(memory, shown, words[:, at : at + 1], state)
        torch.testing.assert_close(context[:, 0], together[:, at])


@pytest.mark.parametrize(
    ("snippet", "phrase"),
    [
        ("and is wearing a red hat with", "a red hat"),
        ("swimming pool", "swimming pool"),
        ("in the", ""),
        ("a child is lying", "a child"),
        ("is playing", ""),
    ],
)
def test_snippets_lose_their_ties_to_the_sentence(snippet, phrase):
    assert as_phrase(snippet.split()) == phrase.split()
