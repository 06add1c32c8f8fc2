"""Feng et al.'s stages in turn: concepts, pseudo-captions, both starts, and the joint training."""

import logging
from dataclasses import asdict, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seesay.data.dataset import first_few
from seesay.detectors.detector import Detector
from seesay.errors import SeesayError
from seesay.generate.beam import UNKNOWN
from seesay.generate.building import first_decoding, new_decoder
from seesay.generate.captioner import Captioner
from seesay.generate.views import PHOTOS_FOR_MEANS, EncoderView
from seesay.generate.vocabulary import Vocabulary
from seesay.parts import Part
from seesay.runtime.network import fingerprint
from seesay.training.choices import Settings
from seesay.training.job import Job, spread, words_to_keep
from seesay.training.loop import Task
from seesay.training.sight import Sight
from seesay.unpaired.concepts import Lexicon, concept_names, photo_concepts
from seesay.unpaired.discriminator import Discriminator
from seesay.unpaired.game import Game
from seesay.unpaired.pseudo_captions import as_input, concept_features, pseudo_captions
from seesay.unpaired.teaching import writing_task

log = logging.getLogger(__name__)


class _Corpus(NamedTuple):
    sentences: list[list[str]]
    vocabulary: Vocabulary
    lexicon: Lexicon
    """Of the concepts that the corpus names."""


def train_unsupervised(job: Job, detector: Detector, settings: Settings) -> Part:
    sentences, vocabulary, lexicon = _read_corpus(job, settings)
    log.info("Finding %d concepts in %d photos.", len(lexicon.names), len(job.train))
    seen = photo_concepts(lexicon.names, job.train, detector, settings.concepts, settings.detector)
    numbered, shape = [vocabulary.number(sentence) for sentence in sentences], settings.captioner
    sight = Sight(job, detector, [], shape)
    reads = fingerprint(detector.fingerprint, asdict(shape), lexicon.names, seen.tobytes())

    writer = new_decoder(len(lexicon.names), vocabulary, shape, sentences).to(sight.device)
    named = [(own, found) for own, words in zip(numbered, sentences, strict=True) if (found := lexicon.mentions(words))]

    def concepts_of(rows: np.ndarray, random: np.random.Generator) -> Tensor:
        return as_input(concept_features([named[row][1] for row in rows], seen, random), sight.device)

    texts = [own for own, _ in named]
    task = writing_task("writer", writer, texts, concepts_of, settings.writer.batch_size, shape.smoothing)
    job.fit(task, settings.writer, reads)

    decoding = replace(first_decoding(shape), length_power=0.0)
    written = pseudo_captions(writer, vocabulary.words, seen, replace(decoding, n_best=settings.writer.pseudo_captions))
    owners = np.array([photo for photo, own in enumerate(written) for _ in own])
    view = EncoderView.fitted(sight.batch(np.array(spread(range(len(seen)), PHOTOS_FOR_MEANS)))[0][:, 0])

    def see(rows: np.ndarray) -> Tensor:
        return view(*(field[:, :1] for field in sight.batch(rows)))

    generator = new_decoder(detector.encoder.width, vocabulary, shape, sentences).to(sight.device)
    # Pseudo-captions use few of the corpus's words, so the generator starts with the writer's language.
    language = {name: value for name, value in writer.state_dict().items() if not name.startswith("embed_photo")}
    generator.load_state_dict(language, strict=False)
    texts = [caption for own in written for caption in own]
    task = writing_task(
        "generator", generator, texts, lambda rows, _: see(owners[rows]), shape.batch_size, shape.smoothing
    )
    job.fit(task, shape, reads := fingerprint(reads, asdict(settings.writer)))

    if settings.joint.epochs:
        torch.manual_seed(settings.discriminator.seed)
        discriminator = Discriminator(writer.word_vectors, shape.width).to(sight.device)
        # The generator never writes UNKNOWN, so that word alone would give a real sentence away.
        real = [sentence for sentence in numbered if UNKNOWN not in sentence] or numbered
        game = Game(generator, discriminator, see, real, vocabulary.words, lexicon, seen)
        job.fit(Task("discriminator", discriminator, len(seen), game.discriminator_loss), settings.discriminator, reads)
        losses = partial(game.joint_losses, settings=settings.joint)
        task = Task("generator and discriminator", game.players, len(seen), losses, readings=game.readings)
        job.fit(task, settings.joint, fingerprint(reads, asdict(settings.discriminator)))

    stages = {name: asdict(getattr(settings, name)) for name in ("concepts", "writer", "discriminator", "joint")}
    captioner = Captioner(generator, view, vocabulary.words, decoding)
    return captioner.as_part(detector.fingerprint, job.provenance(shape) | stages)


def _read_corpus(job: Job, settings: Settings) -> _Corpus:
    sentences = [words_to_keep(sentence) for sentence in job.corpus]
    offered = Lexicon(concept_names(settings.concepts, settings.detector))
    if not (shared := {number for words in sentences for number in offered.mentions(words)}):
        raise SeesayError(
            f"no sentence of the corpus names any of the {len(offered.names)} concepts ({first_few(offered.names)}); "
            "list the things that it speaks of, one a line, and give that file as --set concepts=FILE"
        )
    lexicon = Lexicon([offered.names[number] for number in sorted(shared)])
    return _Corpus(sentences, Vocabulary(sentences, settings.captioner), lexicon)
