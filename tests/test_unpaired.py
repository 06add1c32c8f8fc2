import itertools
import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import seesay
from seesay.detectors.regions import encode_vectors
from seesay.generate.beam import END, UNKNOWN
from seesay.generate.decoder import Decoder
from seesay.generate.views import SentenceView
from seesay.parts import load_part
from seesay.training import loop
from seesay.unpaired import rewards, unsupervised
from seesay.unpaired.concepts import Lexicon
from seesay.unpaired.discriminator import Discriminator, Sentences, adversarial_loss
from seesay.unpaired.game import Game, noised
from seesay.unpaired.settings import JointSettings
from tests.toys import COLOURS

PLAIN = "cpu-float32"
SMALL = {"width": 32, "word_width": 32, "learning_rate": 0.01, "dropout": 0, "batch_size": 48}


def test_a_longer_name_wins_and_only_the_first_mention_counts():
    lexicon = Lexicon(["dog", "hot dog", "person", "puppy"])
    assert lexicon.mentions("two men and a boy eat hot dogs near puppies".split()) == {2: 1, 1: 7, 3: 9}  # noqa: SIM905


def test_each_reward_by_hand():
    assert rewards.adversarial_reward(torch.tensor([[0.0, math.log(3)]])).exp().tolist() == [pytest.approx([0.5, 0.75])]
    mentions = [Lexicon(["cat", "dog", "cow"]).mentions(["a", "dog", "cat", "dog", "cow"])]
    assert rewards.concept_reward(mentions, np.array([[0.5, 0.75, 0]]), 6).tolist() == [[0, 0.75, 0.5, 0, 0, 0]]
    assert rewards.photo_distance(torch.tensor([[1.0, 0]]), torch.tensor([[0.6, 0.8]])).item() == pytest.approx(0.8)


def test_returns_and_advantages_by_hand():
    earned, present = torch.tensor([[1.0, 0, 2, 99]]), torch.tensor([[True, True, True, False]])
    found = rewards.returns(earned, present, 0.9, torch.tensor([0.5]))
    assert found[0].tolist() == pytest.approx([1 + 0.81 * 2 - 0.5, 0.9 * 2 - 0.5, 1.5, -0.5])
    assert rewards.advantages(torch.tensor([9.0, 2, -9]), torch.tensor([1.0, 3, 0])).tolist() == [5, -1, -5]


def test_the_discriminator_s_loss_by_hand():
    realness, present = torch.tensor([[0.0, math.log(3), 50]]), torch.tensor([[True, True, False]])
    assert adversarial_loss(realness, present, True).item() == pytest.approx(-math.log(0.5 * 0.75) / 2)
    assert adversarial_loss(realness, present, False).item() == pytest.approx(-math.log(0.5 * 0.25) / 2)


@given(st.lists(st.integers(2, 99), max_size=20, unique=True), st.integers(0, 99))
def test_noise_keeps_the_end_and_moves_words_only_a_little(words, seed):
    *kept, last = noised([*words, END], np.random.default_rng(seed))
    in_order = [word for word in words if word in kept]
    assert (last, sorted(kept)) == (END, sorted(in_order))
    assert all(abs(at - in_order.index(word)) <= 3 for at, word in enumerate(kept))


@pytest.mark.parametrize(
    ("objective", "reading", "sign"),
    [
        ("concept", "concept_reward", 1),
        ("adversarial", "adversarial_reward", 1),
        ("image_reconstruction", "photo_distance", -1),
    ],
)
def test_the_policy_gradient_raises_each_reward(objective, reading, sign):
    torch.manual_seed(0)
    words, photos, random = ["<end>", "<unknown>", *"abcdef"], torch.eye(4).repeat(8, 1), np.random.default_rng(0)
    generator = Decoder(4, len(words), 16, 0.0, image="every-step", head="unit", word_width=16, knows_boxes=False)
    critic = Discriminator(generator.word_vectors, 16)
    game = Game(
        generator, critic, lambda rows: photos[rows, None], [[2, 3, END]], words, Lexicon("abcd"), photos.numpy()
    )
    optimiser = torch.optim.Adam(critic.parameters(), 0.02)
    for _ in range(15):
        loop.descend(game.discriminator_loss(np.arange(32), random), critic, optimiser)
    torch.nn.init.normal_(critic.to_photo.weight)
    weights = dict.fromkeys(("concept", "adversarial", "image_reconstruction", "sentence_reconstruction"), 0.0)
    optimiser, curve = torch.optim.Adam(generator.rnn.parameters(), 0.02), []
    optimiser.add_param_group({"params": [generator.to_logits.weight, generator.word_bias]})
    for _ in range(40):
        losses = game.joint_losses(np.arange(32), random, JointSettings(**weights | {objective: 1.0}))
        loop.descend(next(losses), generator, optimiser)
        curve.append(sign * game.readings[reading])
    assert np.mean(curve[-5:]) > np.mean(curve[:5]) + 0.15


def test_sentence_reconstruction_teaches_the_generator_alone():
    torch.manual_seed(0)
    generator = Decoder(4, 6, 16, 0.0, image="first-input", head="unit", word_width=16, knows_boxes=False)
    critic, corpus = Discriminator(generator.word_vectors, 16), [[2, 3, END], [4, 5, 2, END]]
    game = Game(generator, critic, None, corpus, None, None, None)
    with torch.no_grad():
        generator.to_logits.weight.zero_()
    (loss := game.reconstruction_loss(corpus, np.random.default_rng(0))).backward()
    assert loss.item() == pytest.approx(math.log(6))
    assert all(weights.grad is None for weights in critic.parameters())


def test_padding_does_not_change_a_verdict():
    critic = Discriminator(torch.randn(6, 8), 8)
    alone, padded = (critic(Sentences.of(batch, "cpu")) for batch in ([[2, END]], [[2, END], [3, UNKNOWN, 4, END]]))
    torch.testing.assert_close(alone.photo[0], padded.photo[0])


def test_a_photo_is_shown_as_the_sentences_that_fit_it():
    sentences = np.linalg.qr(np.random.default_rng(0).standard_normal((64, 5)))[0].T
    view = SentenceView({"sentences": sentences[:4], "sharpness": np.array([100.0])}, "cpu")
    far_off_photo = 0.2 * sentences[2] + 0.98 * sentences[4]
    shown = view(torch.tensor(encode_vectors(far_off_photo[None, None])).float(), None, None)
    assert (shown[0, 0] @ view.sentences[2] / 8).item() > 0.99


@pytest.fixture
def corpus(tmp_path):
    places = [f"in room {number}" for number in range(90)]
    lines = [f"a {a} block and a {b} block {at}" for a, b in itertools.permutations(COLOURS, 2) for at in places]
    (tmp_path / "corpus.txt").write_text("\n".join(lines))
    (tmp_path / "concepts.txt").write_text("Red\r\n\r\ngreen\nblue\n/m/01,Yellow\nunicorn\n")
    return tmp_path / "corpus.txt"


def test_unsupervised_training_learns_from_concepts_and_resumes(
    toy_encoder, toy_data, corpus, photos, tmp_path, monkeypatch
):
    def true_concepts(names, examples, *_):
        """The toy encoder's text tower is random, so it cannot tell them."""
        assert scored(names, examples, *_).max(1).min() > 0
        pairs = list(itertools.permutations(COLOURS, 2))
        shown = [pairs[(int(example.path.name.split("_")[0]) - 1) % len(pairs)] for example in examples]
        return np.float32([[name in own for name in names] for own in shown])

    def train(out):
        settings = SMALL | {"encoder": toy_encoder.name, "concepts": tmp_path / "concepts.txt", "image": "every-step"}
        settings |= {"epochs": 2, "writer.epochs": 8, "captioner.epochs": 20, "joint.learning_rate": 0.001}
        seesay.train("unsupervised", toy_data / "Images", tmp_path / out, corpus, settings, device=PLAIN)

    def save_then_stop(path, *arguments):
        save(path, *arguments)
        if path.name not in stopped:
            stopped.append(path.name)
            raise KeyboardInterrupt

    scored, save, stopped = unsupervised.photo_concepts, loop._save, []
    monkeypatch.setattr(unsupervised, "photo_concepts", true_concepts)
    train("unbroken")
    monkeypatch.setattr(loop, "_save", save_then_stop)
    for _stage in range(4):
        with pytest.raises(KeyboardInterrupt):
            train("resumed")
    train("resumed")
    assert load_part(tmp_path / "resumed", "captioner") == load_part(tmp_path / "unbroken", "captioner")
    with seesay.Seesay(tmp_path / "resumed", device=PLAIN) as app:
        assert {"red", "blue"} <= set(app.caption(photos / "red-blue.jpg").caption.split())


def test_text_only_needs_no_photos(toy_encoder, corpus, photos, tmp_path):
    settings = SMALL | {"encoder": toy_encoder.name, "epochs": 4, "most_sentences": 500}
    seesay.train("text-only", [], tmp_path / "model", corpus, settings, device=PLAIN)
    with seesay.Seesay(tmp_path / "model", device=PLAIN) as app:
        assert " block and a " in app.caption(photos / "red-blue.jpg").caption
        assert app.model.captioner.view.sentences.shape == (500, 64)


@pytest.mark.parametrize(
    ("lines", "concepts", "message"),
    [
        (999, "red\nblue", "needs at least 1,000"),
        (None, "cat\ndog", "names any of the 2 concepts"),
        (None, "", "it has 0"),
    ],
)
def test_a_poor_corpus_is_refused_before_training(toy_encoder, corpus, photos, tmp_path, lines, concepts, message):
    corpus.write_text("\n".join(corpus.read_text().splitlines()[:lines]))
    (tmp_path / "concepts.txt").write_text(concepts)
    settings = {"encoder": toy_encoder.name, "concepts": tmp_path / "concepts.txt"}
    with pytest.raises(seesay.SeesayError, match=message):
        seesay.train("unsupervised", photos, tmp_path / "model", corpus, settings, device=PLAIN)
