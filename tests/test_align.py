import math
from itertools import pairwise, product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from seesay.align import scoring
from seesay.align.adapter import photo_inputs
from seesay.align.batches import alike_in_runs
from seesay.align.correlation import joint_projections
from seesay.align.links import link_words, linked_sentences
from seesay.align.losses import alignment_scores, box_loss, margin_loss, naming_loss, softmax_loss
from seesay.align.pairs import Pairs
from seesay.align.scoring import Blend, Evidence, Query, Weights, summaries, weigh_evidence
from seesay.align.snippets import best_regions, cut_into_spans
from seesay.data.dataset import Example, LabelledBox, Phrase
from seesay.data.words import find_words, join_words, split_words
from seesay.detectors.tensors import RegionTensors
from seesay.metrics.ranking import average_precisions, recalls, true_ranks

seeds = st.integers(0, 2**31)


def random_query(random, words, width=8, familiar=True):
    text = " ".join("w" * words)
    shapes = 4, (words, width), (words, 2), (words, 3), (words, 1)
    arrays = (random.standard_normal(shape, np.float32) for shape in shapes)
    return Query(text, find_words(text), random.standard_normal(width, np.float32), np.full(words, familiar), *arrays)


def random_traits(random, photos):
    return np.hstack([random.uniform(0.8, 1.2, (photos, 20)), random.standard_normal((photos, 4))], dtype=np.float32)


def test_each_word_takes_its_best_region_even_when_all_are_negative():
    regions = torch.tensor([[[1.0, 0], [0, 2]], [[-1, -3], [-2, -1]]])
    words = torch.tensor([[1.0, 0], [0, 1], [1, 1]])
    assert alignment_scores(words, torch.tensor([0, 0, 1]), 2, regions).tolist() == [[3, -2], [2, -3]]


def test_ranking_losses_by_hand():
    scores, owners = torch.tensor([[2.0, 1.5], [0.0, 1.0]]), torch.tensor([0, 1])
    # Pair 0 trails the margin by 0.5 against photo 1; pair 1 by 1.5 against sentence 0.
    assert margin_loss(scores, owners).item() == pytest.approx((0.5 + 1.5) / 2)
    wanted = sum(math.log1p(math.exp(gap)) for gap in (-0.5, -2, -1, 0.5)) / 2
    assert softmax_loss(scores, owners).item() == pytest.approx(wanted)


@pytest.mark.parametrize("loss", [margin_loss, softmax_loss])
def test_captions_of_one_photo_are_not_each_other_s_negatives(loss):
    scores = torch.tensor([[90.0, 0], [30, 0], [0, 30]], requires_grad=True)
    value = loss(scores, torch.tensor([0, 0, 1]))
    value.backward()
    assert value.item() == pytest.approx(0, abs=1e-6)
    assert scores.grad.isfinite().all()


def test_the_box_loss_passes_over_words_that_no_box_fits():
    boxes = torch.tensor([[0, 0, 0.5, 1], [0.5, 0, 1, 1]]).expand(2, -1, -1)
    wanted = torch.tensor([[0, 0, 0.5, 1], [0, 0, 0.01, 0.01]])
    loss = box_loss(torch.tensor([[0.0, 0], [-50, 50]]), boxes, wanted, torch.ones(2))
    assert loss.item() == pytest.approx(math.log(2))


@given(seeds, st.integers(1, 5), st.floats(0, 4))
def test_viterbi_equals_trying_every_assignment(seed, words, beta):
    affinity = np.random.default_rng(seed).standard_normal((2, words, 3))
    for photo, path in zip(affinity, best_regions(affinity, np.full(words - 1, beta)), strict=True):
        totals = {
            regions: photo[range(words), regions].sum() + beta * sum(a == b for a, b in pairwise(regions))
            for regions in product(range(3), repeat=words)
        }
        assert totals[tuple(path)] == pytest.approx(max(totals.values()))


@given(st.text("ab' s-,.(é狗🐕\u0301\t", min_size=1).filter(str.strip), seeds, st.sampled_from([0, 1, 1e4]))
def test_spans_cover_the_sentence_and_split_no_word(sentence, seed, beta):
    words = find_words(sentence)
    (spans,) = cut_into_spans(sentence, words, np.random.default_rng(seed).standard_normal((1, len(words), 4)), beta)
    pieces = [piece for span in spans for piece in sentence[span.start : span.end].split()]
    assert "".join(pieces) == "".join(sentence.split())
    assert pieces == sentence.split() or "狗" in sentence
    assert all(
        any(span.start <= word.start and word.end <= span.end for span in spans)
        for word in words
        if word.text.isalpha()
    )
    assert all(0 < span.score <= 1 for span in spans)
    assert beta < 1e4 or len(spans) == 1


@given(seeds, st.lists(st.integers(1, 4), min_size=1, max_size=5), st.integers(1, 7))
def test_chunked_evidence_equals_a_plain_loop(seed, lengths, photos):
    random = np.random.default_rng(seed)
    queries = [random_query(random, words) for words in lengths]
    codes, traits = random.integers(-5, 6, (photos, 20, 8), np.int8), random_traits(random, photos)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "_PHOTOS_A_CHUNK", 3)
        patch.setattr(scoring, "_SENTENCES_A_CHUNK", 2)
        evidence = weigh_evidence(queries, codes, traits)
    for (row, query), (column, photo) in product(enumerate(queries), enumerate(codes)):
        cosines = photo @ query.sentence_vector
        scales, scene = traits[column, :20], traits[column, 20:]
        alignment = sum(
            max((photo[n] @ word + offsets[min(n, 1)]) * scales[n] for n in range(20))
            for word, offsets in zip(query.word_vectors, query.word_offsets, strict=True)
        )
        wanted = [cosines[0], max(cosines), alignment, query.scene[:-1] @ scene[:-1], query.scene[-1] + scene[-1]]
        assert [part[row, column] for part in evidence] == pytest.approx(wanted, abs=1e-3)


@given(seeds, st.integers(1, 10), st.sampled_from(scoring.SCORES))
def test_one_vector_gives_the_whole_score_where_no_box_beats_the_whole_photo(seed, words, score):
    random = np.random.default_rng(seed)
    query = random_query(random, words)
    query.word_offsets[:, 1] = query.word_offsets[:, 0]
    codes, traits = np.repeat(random.integers(-5, 6, (3, 1, 8), np.int8), 20, 1), random_traits(random, 3)
    traits[:, :20] = 0.5
    blend = Blend(Weights(0.8, 0.1, 0.2, 0.3, 2, 0.4), Weights(0.2, 0.3, 0.1, 0.2, 3, 0.5), typical_scale=0.5)
    wanted = blend.rate([query], codes, traits, score).scores[0]
    assert summaries(codes, traits) @ blend.one_vector(query, score) == pytest.approx(wanted, abs=1e-3)


def test_a_stored_query_comes_back_whole():
    query = random_query(np.random.default_rng(0), 3)
    restored = Query.from_bytes("one two three", query.to_bytes())
    np.testing.assert_equal(vars(restored) | {"text": query.text, "words": query.words}, vars(query))


def test_alignment_fades_out_of_the_blend_for_unfamiliar_words():
    random = np.random.default_rng(0)
    queries = [random_query(random, 4), random_query(random, 4, familiar=False)]
    evidence = Evidence(*(np.full((2, 1), value) for value in (0.1, 0.3, 7.0, 0.6, 2.0)))
    blend = Blend(Weights(0.6, 0.01, 0.1, 0.01, 2, 0.5), Weights(0, 0.01, 0.1, 0.01, 2, 0.5))
    without_alignment = 0.1 + 0.4 * 0.2 + 0.01 - 0.02
    blended = blend.weights_for(queries).combine(evidence)
    assert blended[:, 0] == pytest.approx([without_alignment + 0.05, without_alignment])
    assert Blend.from_config(blend.to_config()) == blend


@torch.no_grad()
def test_search_scores_in_the_codes_space_as_training_does_in_the_joint_one(app, photos):
    aligner, records = app.model.aligner, np.array(list(app.model.detector.detect(photos.glob("*.jpg"))))
    networks, texts = aligner.networks(), ("red", "a blue block is beside a green block")
    network, pairs = networks.aligner, Pairs([Example(None, texts)], aligner.word_features, "cpu")
    codes, boxes, scores = RegionTensors(records, "cpu").batch()
    regions = network.project_regions(codes)[0]
    words, sentence_of_word, _ = pairs.read(network, np.arange(2))
    queries = aligner.read(texts)
    evidence = weigh_evidence(queries, records["codes"], aligner.traits(records["codes"]))
    wanted = alignment_scores(words.joint, sentence_of_word, 2, regions)
    np.testing.assert_allclose(evidence.alignment, wanted, atol=2e-3)
    sentences = networks.adapter.sentences(torch.tensor(aligner.encoder.encode_sentences(texts)))
    wanted = sentences[:, :-1] @ networks.adapter.photos(photo_inputs(codes))[:, :-1].T
    np.testing.assert_allclose(evidence.scene, wanted, atol=1e-3)
    logits = (
        regions @ (words.joint * words.sharpness).T + network.region_keys(regions, boxes, scores) @ words.pointers.T
    )
    for row, query in enumerate(queries):
        found = torch.tensor(aligner.region_logits(query, records, aligner.keys(records))).softmax(2)
        np.testing.assert_allclose(found, logits[..., sentence_of_word == row].softmax(1).transpose(1, 2), atol=2e-3)


def test_a_photo_s_traits_do_not_depend_on_its_batch(app):
    codes = np.random.default_rng(0).integers(-60, 60, (130, 20, 64), np.int8)
    traits = app.model.aligner.traits
    np.testing.assert_allclose(traits(codes)[[0, 129]], [traits(codes[[n]])[0] for n in (0, 129)], atol=1e-5)


def test_an_unfamiliar_word_is_looked_up_alone(app):
    aligner = app.model.aligner
    sentence, word = aligner.read(["a red zebra", "zebra"])
    (meanings,) = aligner.look_up([sentence])
    np.testing.assert_allclose(meanings, [sentence.sentence_vector] * 2 + [word.sentence_vector], atol=1e-7)


def test_correlation_finds_the_shared_direction_among_louder_ones():
    first, second = torch.randn(2, 2000, 6, generator=torch.Generator().manual_seed(0)) * torch.tensor(
        [1, 1, 1, 1, 9, 9]
    )
    second[:, 1] = first[:, 0]
    left, right = joint_projections(first, second, 8)
    assert left.shape == right.shape == (8, 6)
    assert torch.corrcoef(torch.stack([first @ left[0], second @ right[0]]))[0, 1] > 0.99


@given(seeds, st.integers(1, 9))
def test_batches_hold_every_photo_once_and_like_ones_together(seed, run):
    random = np.random.default_rng(seed)
    kinds = random.permutation(64) % 2
    vectors = 100.0 * kinds[:, None] + random.random((64, 3))
    order = alike_in_runs(vectors, 32, random)
    assert len(set(kinds[order[:32]])) == 1
    assert sorted(alike_in_runs(vectors, run, random)) == list(range(64))


def test_the_naming_loss_by_hand():
    scores, held = torch.tensor([[2.0, 1, 0], [0, 0, 0]]), torch.tensor([[True, True, False], [True, True, True]])
    wanted = (math.log1p(math.exp(-2)) + math.log1p(math.exp(-1))) / 2 / 2
    assert naming_loss(scores, held).item() == pytest.approx(wanted)


def test_a_snippet_does_not_end_on_a_word_that_leans_on_the_next():
    sentence = "dog in grass"
    (spans,) = cut_into_spans(sentence, find_words(sentence), np.array([[[9.0, 0], [1, 0], [0, 9]]]), 1)
    assert [sentence[span.start : span.end] for span in spans] == ["dog", "in grass"]


def test_a_short_sentence_is_measured_from_a_sentence_s_level_and_is_no_weaker_for_it():
    random = np.random.default_rng(0)
    blend = Blend(*(Weights(alignment=0.01, typical_alignment=level, weak_below=0.1) for level in (10, 22)))
    weights = blend.weights_for([random_query(random, words) for words in (2, 5, 8)])
    assert weights.typical_alignment[:, 0].tolist() == [10, 22, 22]
    assert weights.weak_below[:, 0] == pytest.approx([0.1, 0.1 - 0.01 * (22 - 16), 0.1])


def test_names_sentences_and_unfamiliar_words_each_have_their_own_weak_level():
    random = np.random.default_rng(0)
    queries = [random_query(random, 1), random_query(random, 9), random_query(random, 1, familiar=False)]
    for query in queries:
        query.sentence_vector[:] = 0.01 * np.eye(8)[0]
    codes = np.array([7, 9, 12], np.int8)[:, None, None] * np.ones((20, 8), np.int8)
    blend = Blend(*(Weights(alignment=0, weak_below=level, weak_below_faded=0.05) for level in (0.08, 0.11)))
    assert blend.rate(queries, codes, random_traits(random, 3)).weak.sum(1).tolist() == [1, 2, 0]


def test_words_keep_their_offsets_and_join_again():
    assert find_words("The Man’s T-shirt!") == [("the", 0, 3), ("man", 4, 7), ("'s", 7, 9), ("t-shirt", 10, 17)]
    assert join_words(split_words("a man 's dog doesn't bark .")) == "a man's dog doesn't bark"


def test_words_between_phrases_are_linked_so_that_snippets_read_well():
    dog, grass, photo = (0.25, 0, 0.5, 0.5), (0, 0.5, 1, 1), (0, 0, 1, 1)
    linked = link_words("A dog runs through the grass on a sunny day", [Phrase(0, 5, dog), Phrase(19, 28, grass)], True)
    assert list(map(tuple, linked.boxes)) == [dog] * 3 + [grass] * 3 + [photo] * 4
    assert (linked.weights == 1).tolist() == [True, True, False, False, True, True] + [False] * 4


def test_a_caption_is_linked_only_to_objects_that_it_names_without_doubt():
    cat, left, right = (0, 0, 0.5, 0.5), (0, 0.5, 0.25, 1), (0.75, 0.5, 1, 1)
    boxes = LabelledBox(cat, "cat"), LabelledBox(left, "cup"), LabelledBox(right, "cup")
    one, many = linked_sentences(Example(None, ("A cat by a cup", "cups for cattle"), boxes))
    assert one.weights.tolist() == [1, 1, 0, 0, 0]
    assert (many.weights.tolist(), many.boxes[0].tolist()) == ([1, 0, 0], [0, 0.5, 1, 1])


def test_ranking_measures_by_hand():
    ranks = true_ranks(np.array([[3, 2, 1], [1, 1, 0]]), np.array([0, 0]))
    assert recalls(ranks) == {"r@1": 50, "r@5": 100, "r@10": 100}
    (precision,) = average_precisions(np.array([[3, 2, 1]]), np.array([[True, False, True]]))
    assert precision == pytest.approx(100 * (1 + 2 / 3) / 2)


def test_labels_matched_with_one_photo_after_another_are_encoded_once(app, photos, monkeypatch):
    first = app.match(photos / "red-blue.jpg", ["red", "green"])
    monkeypatch.setattr(app.model.encoder, "encode_sentences", None)
    assert app.match(photos / "red-blue.jpg", ["red", "green"]) == first


def test_chinese_is_cut_into_snippets_though_it_has_no_spaces():
    sentence = "女孩，草地。"
    (spans,) = cut_into_spans(sentence, find_words(sentence), 9 * np.eye(2)[None], beta=1.0)
    assert [sentence[span.start : span.end] for span in spans] == ["女孩，", "草地。"]
