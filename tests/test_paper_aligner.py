from dataclasses import asdict, replace
from itertools import product

import numpy as np
import pytest
import torch

import seesay
from seesay.align.losses import alignment_scores, hardest_loss
from seesay.align.network import AlignerNetwork
from seesay.align.packing import Packing
from seesay.align.paper_network import PaperNetwork
from seesay.align.scoring import Blend, Query, weigh_evidence
from seesay.align.settings import PAPER, AlignerSettings, check
from seesay.align.sides import Networks, PhotoTraits, SentenceSide
from seesay.align.snippets import cut_into_spans
from seesay.data.words import find_words
from seesay.retrieval.estimate import Probe
from seesay.retrieval.flat import FlatShelf
from seesay.runtime.network import Blueprint, load_network

TOY = {"width": 32, "joint_width": 32, "word_width": 16, "batch_size": 12, "epochs": 12, "dropout": 0}


def paper_network(cell="brnn", summary="none", unit_regions=False):
    torch.manual_seed(0)
    network = PaperNetwork(5, 8, 6, 7, 0.3, cell, summary, unit_regions).eval().requires_grad_(False)
    network.word_mean, network.region_means = torch.randn(5), torch.randn(2, 8)
    return network


def read_packed(network, sentences):
    lengths = np.array([len(sentence) for sentence in sentences])
    packing = Packing.of(np.cumsum(lengths) - lengths, lengths, "cpu")
    words = network.read_sentences(*network.embed_words(torch.cat(sentences)[packing.places]), packing)
    return words.joint, packing.sentence_of_word


def query_for(network, features):
    arrays = SentenceSide(Networks(network, None))(features[None], torch.zeros(1, 8))
    text = " ".join("w" * len(features))
    familiar = np.ones(len(features), bool)
    return Query(text, find_words(text), np.zeros(8, np.float32), familiar, *(array[0].numpy() for array in arrays))


def traits_for(network, codes):
    return PhotoTraits(Networks(network, None))(codes[None])[0].numpy()


def plain_words(network, features):
    rnn, e = network.rnn, network.embed_word(features - network.word_mean).relu()
    forward, backward = [torch.zeros(6)], [torch.zeros(6)]
    for t in range(len(e)):
        forward.append((e[t] + rnn.weight_hh_l0 @ forward[-1] + rnn.bias_hh_l0).relu())
        backward.insert(0, (e[-1 - t] + rnn.weight_hh_l0_reverse @ backward[0] + rnn.bias_hh_l0_reverse).relu())
    states = torch.stack(forward[1:]) + torch.stack(backward[:-1])
    summed_up = {"none": states, "last": forward[-1] + backward[0], "mean": states.mean(0), "max": states.amax(0)}
    return network.from_context(summed_up[network.summary]).relu().view(-1, 7)


@pytest.mark.parametrize(
    ("summary", "matching"), [("none", "best"), ("none", "sum"), ("last", "whole"), ("mean", "whole"), ("max", "whole")]
)
def test_training_and_search_score_as_the_paper_s_equations_do(summary, matching):
    network = paper_network(summary=summary)
    sentences, codes = [torch.randn(words, 5) for words in (2, 5, 1, 3)], torch.randint(-5, 6, (3, 20, 8))
    earns = {"best": max, "sum": lambda each: sum(max(0, one) for one in each), "whole": lambda each: each[0]}
    wanted = np.zeros((4, 3))
    for (row, sentence), (column, photo) in product(enumerate(sentences), enumerate(codes)):
        regions = [network.project(code - network.region_means[min(at, 1)]) for at, code in enumerate(photo)]
        for word in plain_words(network, sentence):
            wanted[row, column] += earns[matching]([float(region @ word) for region in regions])

    regions = network.project_regions(codes.float())[0]
    np.testing.assert_allclose(alignment_scores(*read_packed(network, sentences), 4, regions, matching), wanted, 1e-4)
    queries, traits = [query_for(network, s) for s in sentences], traits_for(network, codes)
    np.testing.assert_allclose(weigh_evidence(queries, codes.numpy(), traits, matching).alignment, wanted, 1e-4)


def test_the_paper_s_cell_learns_no_input_weights():
    learning = [
        name
        for name, weights in PaperNetwork(5, 8, 6, 7, 0, "brnn", "none").rnn.named_parameters()
        if weights.requires_grad
    ]
    assert learning == ["weight_hh_l0", "bias_hh_l0", "weight_hh_l0_reverse", "bias_hh_l0_reverse"]


def test_the_closed_form_start_is_the_linear_match():
    network, words, regions = paper_network(), torch.randn(3, 5), torch.randn(3, 8)
    network.start_linear(words, regions)
    features, codes = torch.randn(1, 4, 5), torch.randn(20, 8)
    found = network.read_words(*network.embed_words(features)).joint[0] @ network.project_regions(codes)[0].T
    wanted = (features[0] - network.word_mean) @ words.T @ regions @ network.standardise(codes).T
    torch.testing.assert_close(found / found.norm(), wanted / wanted.norm())


def test_the_sparse_gradient_of_the_best_region():
    words, regions = (torch.randn(shape, dtype=torch.double, requires_grad=True) for shape in [(4, 3), (2, 6, 3)])
    torch.autograd.gradcheck(lambda w, r: alignment_scores(w, torch.tensor([0, 1, 1, 0]), 2, r), (words, regions))


def test_the_hardest_negatives_by_hand():
    scores = torch.tensor([[2.0, 1.5, 1.25], [0, 5, 0], [0, 0, 5]])
    assert hardest_loss(scores, torch.arange(3)).item() == pytest.approx(0.5 / 3)


class EveryCell(torch.nn.Module):
    """In one graph, since each export takes seconds."""

    def __init__(self):
        super().__init__()
        networks = [paper_network(*kind) for kind in [("rnn", "last"), ("lstm", "max"), ("gru", "mean")]]
        networks.append(AlignerNetwork(5, 8, 6, 7, 0, "brnn"))
        torch.nn.init.normal_(networks[-1].from_context.weight)
        self.networks = torch.nn.ModuleList(networks)

    def forward(self, features):
        return tuple(network.read_words(*network.embed_words(features)).joint for network in self.networks)


def test_every_cell_and_summary_exports_for_any_length(tmp_path, monkeypatch):
    monkeypatch.setenv("SEESAY_CACHE", str(tmp_path))
    module, example = EveryCell(), (np.zeros((1, 3, 5), np.float32),)
    blueprint = Blueprint("cells", "test", lambda _: (module, example), ragged_inputs=(0,))
    exported, plain = (load_network(blueprint, device) for device in ("cpu", "cpu-float32"))
    for words in (1, 40):
        features = torch.randn(2, words, 5).numpy()
        for found, wanted in zip(exported(features), plain(features), strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_the_shortlist_knows_a_one_vector_score_exactly():
    network, blend = paper_network(summary="mean", unit_regions=True), Blend(matching="whole")
    codes = np.random.default_rng(0).integers(-9, 9, (30, 20, 8), np.int8)
    query, traits = query_for(network, torch.randn(4, 5)), traits_for(network, torch.tensor(codes))
    shelf = FlatShelf(np.arange(30), codes, traits, 1.0, gpu=False)
    (found,) = shelf.search([Probe.of_text(query, blend, "alignment")], 30, np.ones(30, bool))
    assert np.ptp(found.estimates - blend.rate([query], codes, traits, "alignment").scores[0]) < 1e-4


def test_the_paper_s_snippets_favour_no_word():
    sentence = "dog in grass"
    (spans,) = cut_into_spans(sentence, find_words(sentence), np.array([[[9.0, 0], [1, 0], [0, 9]]]), 1, evenly=True)
    assert [sentence[span.start : span.end] for span in spans] == ["dog in", "grass"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (AlignerSettings(score="sum"), "score=sum needs the paper's network"),
        (AlignerSettings(summary="max"), "summary=max needs the paper's network"),
        (replace(PAPER, summary="mean", score="sum"), "nothing to sum"),
        (replace(PAPER, summary="last", box_loss=1), "box_loss=0"),
        (replace(PAPER, batch_size=1), "batch_size"),
    ],
)
def test_settings_that_cannot_work_together_are_refused(settings, message):
    with pytest.raises(seesay.UsageError, match=message):
        check(settings)


def train_toy(toy_model, toy_data, out, device, **changes):
    settings = {f"aligner.{key}": value for key, value in (asdict(PAPER) | TOY | changes).items()}
    seesay.train("aligner", toy_data, out, settings=settings, model=toy_model, device=device)
    return out


def test_the_paper_s_aligner_serves_every_command_and_a_captioner(toy_model, toy_data, photos, tmp_path):
    model = train_toy(toy_model, toy_data, tmp_path / "model", "cpu")
    retrieval = seesay.evaluate("retrieval", toy_data, model=model, device="cpu")["metrics"]
    assert min(retrieval[way]["alignment"]["r@5"] for way in ("text_to_photo", "photo_to_text")) > 90
    seesay.train("captioner", toy_data, model, settings={"epochs": 1, "width": 16}, device="cpu")
    with seesay.Seesay(model, tmp_path / "index", "cpu") as app:
        app.index(photos)
        sentence = "a green block and a yellow block"
        best = app.search(sentence, score="alignment").results[0]
        assert best.path.endswith("green-yellow.jpg")
        assert (
            app.match(best.path, ["a red block and a blue block", sentence], score="alignment").results[0].sentence
            == sentence
        )
        assert " ".join(snippet.text for snippet in app.align(best.path, sentence, beta=0).snippets) == sentence
        assert app.caption(best.path).caption


@pytest.mark.parametrize(
    "changes", [{"score": "sum", "unit_regions": True}, {"summary": "max", "cell": "lstm", "word_vectors": "random"}]
)
def test_the_other_scores_learn(toy_model, toy_data, photos, tmp_path, changes):
    model = train_toy(toy_model, toy_data, tmp_path / "model", "cpu-float32", **changes)
    retrieval = seesay.evaluate("retrieval", toy_data, model=model, device="cpu-float32")["metrics"]
    assert retrieval["text_to_photo"]["alignment"]["r@5"] > 90
    if "summary" in changes:
        with seesay.Seesay(model, tmp_path / "index", "cpu-float32") as app:
            assert [s.text for s in app.align(photos / "red-blue.jpg", "a red block", beta=0).snippets] == [
                "a red block"
            ]
