import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from seesay import UsageError
from seesay.data.dataset import Example, GroundedSentence, LabelledBox, Phrase
from seesay.generate.beam import END, UNKNOWN, beam_search, sample
from seesay.generate.consensus import consensus
from seesay.generate.decoder import Decoder
from seesay.generate.distinct import distinct_phrases
from seesay.generate.region_phrases import as_phrase, labelled_phrases
from seesay.generate.settings import CaptionerSettings
from seesay.generate.vocabulary import SPECIAL_WORDS, Vocabulary
from seesay.generate.writer import Decoding, Writer
from tests.plain_beam import plain_beam_search

WORDS = 7
CANNOT_END = torch.arange(WORDS) == 2


def search(logits_after, texts, beam=3, max_words=8, length_power=0.0):
    """Beam search over a model that sees each beam's whole history, so that wrong parents show."""
    histories = [()] * texts * beam

    def step(words, parents, live):
        nonlocal histories
        histories = [(*histories[parent], word) for parent, word in zip(parents, words[:, -1].tolist(), strict=True)]
        return torch.stack([logits_after(row // beam, histories[row][1:]) for row in live.tolist()]).log_softmax(-1)

    return [best.words for best, *_ in beam_search(step, texts, beam, max_words, CANNOT_END, length_power)]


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


@pytest.mark.parametrize("cell", ["rnn", "gru", "lstm"])
@pytest.mark.parametrize("image", ["attention", "state", "first-input", "first-step", "every-step", "both"])
@torch.no_grad()
def test_decoding_step_by_step_equals_teacher_forcing(cell, image):
    torch.manual_seed(0)
    decoder = Decoder(region_width=12, words=WORDS, width=16, dropout=0.5, cell=cell, image=image).eval()
    memory, words = decoder.remember(torch.randn(2, 20, 12)), torch.randint(WORDS, (4, 5))
    shown, state = decoder.begin(memory, torch.tensor([[0, 3], [7, 0]]), torch.ones(4, 1))
    together = decoder.advance(memory, shown, words, state)[0]
    for at in range(5):
        context, state = decoder.advance(memory, shown, words[:, at : at + 1], state)
        torch.testing.assert_close(context[:, 0], together[:, at])


@torch.no_grad()
def test_the_multimodal_rnn_follows_the_paper_s_equations():
    torch.manual_seed(0)
    decoder = Decoder(12, WORDS, 16, 0.0, "rnn", "first-step", word_width=4, knows_boxes=False)
    photo, words, rnn = torch.randn(12), [END, 3, 5], decoder.rnn
    memory = decoder.remember(photo[None, None])
    shown, state = decoder.begin(memory, torch.tensor([[0]]), torch.tensor(0.0))
    found = decoder.logits(decoder.advance(memory, shown, torch.tensor([words]), state)[0][0])
    hidden, image_bias = torch.zeros(16), rnn.weight_ih_l0 @ decoder.embed_photo(photo)
    for at, word in enumerate(words):
        linear = rnn.weight_ih_l0 @ (2 * decoder.word_vectors[word]) + rnn.weight_hh_l0 @ hidden
        hidden = (linear + rnn.bias_ih_l0 + rnn.bias_hh_l0 + (at == 0) * image_bias).relu()
        torch.testing.assert_close(found[at], decoder.to_logits(hidden) + decoder.word_bias)


@pytest.mark.parametrize(("threshold", "words"), [(0.0, 1), (0.3, 1), (0.5, 5)])
@torch.no_grad()
def test_a_threshold_decides_when_a_text_ends(threshold, words):
    decoder = Decoder(4, WORDS, 8, 0.0, image="state", knows_boxes=False)
    decoder.to_logits.weight.zero_()
    decoder.word_bias.copy_(torch.tensor([0.4, *[0.1] * 6]).log())
    writer = Writer(decoder, [*SPECIAL_WORDS, *"vwxyz"])
    ((best, *_),) = writer.write(decoder.remember(torch.ones(1, 1, 4)), [0], Decoding(2, 5, end_threshold=threshold))
    assert len(best.words) == words


def test_the_vocabulary_keeps_its_limits():
    settings = CaptionerSettings(most_words=2, longest_word=5, max_words=3)
    vocabulary = Vocabulary([["enormous"] * 9, ["dog"] * 3, ["a", "a", "cat"]], settings)
    assert vocabulary.plain == ["dog", "a"]
    assert vocabulary.number(["a", "enormous", "cat"]) == [3, UNKNOWN, END]
    assert vocabulary.number(["dog"] * 9) == [2] * 4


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


def test_sampling_draws_words_as_often_as_the_model_says():
    first, then = torch.tensor([0, 0.3, 0, 0.4, 0.2, 0.001, 0]).log(), torch.eye(WORDS)[END].log()

    def step(words, _, live):
        return torch.where(words[live, -1:] == END, first, then)

    (draws,) = sample(step, 1, 3000, 5, CANNOT_END, 1.0, torch.Generator().manual_seed(0))
    shares = np.bincount([word for draw in draws for word in draw.words], minlength=WORDS) / 3000
    assert shares == pytest.approx([0, 0, 0, 2 / 3, 1 / 3, 0, 0], abs=0.03)


@torch.no_grad()
def test_the_guide_scores_captions_as_search_does(app, photos):
    records, captioner = np.array(list(app.model.detector.detect(sorted(photos.glob("*.jpg"))))), app.model.captioner
    texts, owners = ["red", "a green block and a yellow block", "a blue block"], [1, 0, 1]
    regions = captioner.guide.network.project_regions(torch.tensor(records["codes"]).float())[0]
    numbered = [[captioner.words.index(word) for word in text.split()] for text in texts]
    wanted = app.model.aligner.rate(app.model.aligner.read(texts), records["codes"], "alignment").scores
    assert captioner.guide.alignment(regions, owners, numbered) == pytest.approx(wanted[range(3), owners], abs=2e-3)
    green, red = captioner.guide.evidence(regions, [0])[:, captioner.words.index("red")]
    assert red > green


def test_the_odd_caption_out_has_the_least_consensus():
    photos = [["a dog runs", "a dog jumps", "sunny weather today"], ["a cat"], ["two birds", "two birds"]]
    mixed, lone, same = consensus([[caption.split() for caption in photo] for photo in photos])
    assert mixed[0] == mixed[1] > 0 > mixed[2]
    assert (lone.tolist(), same.tolist()) == ([0], [0, 0])


def test_region_captions_do_not_repeat_one_another():
    whole, left, inside_left, right = (0, 0, 1, 1), (0, 0, 0.5, 1), (0, 0, 0.4, 0.8), (0.5, 0, 1, 1)
    photo = {"boxes": np.array([whole, left, inside_left, right, right, left, left]), "scores": [1] * 6 + [0.1]}
    phrases = list(enumerate(["a black dog", "a small dog", "a dog", "a brown dog", "a collar", "a ball"], 1))
    assert distinct_phrases(photo, phrases) == [(1, "a black dog"), (4, "a brown dog"), (5, "a collar")]


def test_labelled_phrases_go_to_the_region_that_fits():
    left, right, speck = (0, 0, 0.5, 1), (0.5, 0, 1, 1), (0, 0, 0.1, 0.1)
    linked = GroundedSentence("A girl and a fly", (Phrase(0, 6, right), Phrase(11, 16, speck)))
    example = Example(None, (), (LabelledBox(left, "owl"), LabelledBox(right, "person")), (linked,))
    assert labelled_phrases(example, np.float32([(0, 0, 1, 1), left, right])) == [
        (2, ["a", "girl"]),
        (1, ["an", "owl"]),
    ]


def test_n_best_and_sampling_give_distinct_whole_sentences(app, cli, photos):
    photo = photos / "red-blue.jpg"
    best = app.caption(photo, n_best=3)
    assert len({best.caption, *best.alternatives}) == 3
    assert all(text[0].isupper() and text.endswith(".") for text in best.alternatives)
    assert best.caption == app.caption(photo).caption
    drawn = app.caption(photo, n_best=20, sample=True, temperature=2, seed=1)
    (line,) = cli("caption", photo, "--n-best", 20, "--sample", "--temperature", 2, "--seed", 1, "--json").lines
    assert drawn.alternatives
    assert (line["caption"], line["alternatives"]) == (drawn.caption, drawn.alternatives)


@pytest.mark.parametrize(
    "wording",
    [
        {"beam": 0},
        {"n_best": 101},
        {"seed": 1},
        {"sample": True, "beam": 2},
        {"sample": True, "temperature": 0},
        {"k": 1},
    ],
)
def test_wrong_wording_is_refused(app, photos, wording):
    with pytest.raises(UsageError):
        app.caption(photos / "red-blue.jpg", **wording)


def test_the_prelu_head_passes_on_what_varies_whatever_its_offset():
    torch.manual_seed(0)
    decoder = Decoder(12, WORDS, 16, 0.0, image="first-input", head="prelu", knows_boxes=False)
    photos = torch.randn(64, 1, 12) + 5
    for _ in range(80):
        decoder.remember(photos)
    assert decoder.eval().remember(photos).focus.std(0).square().mean() > 0.9
