"""A captioner from sentences alone: the decoder learns to rebuild each from the encoder's noised vector of it."""

import random
from dataclasses import asdict, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from seesay.data.words import split_words
from seesay.detectors.detector import Detector
from seesay.encoder.cached import sentence_vectors
from seesay.generate.building import first_decoding, new_decoder
from seesay.generate.captioner import Captioner
from seesay.generate.views import SentenceView
from seesay.generate.vocabulary import Vocabulary
from seesay.parts import Part
from seesay.runtime.device import torch_device
from seesay.runtime.network import fingerprint
from seesay.training.choices import Settings
from seesay.training.job import Job
from seesay.unpaired.teaching import writing_task


def train_text_only(job: Job, detector: Detector, settings: Settings) -> Part:
    encoder, shape, text = detector.encoder, settings.captioner, settings.text
    texts = sorted(set(job.corpus))
    random.Random(0).shuffle(texts)
    del texts[text.most_sentences :]
    device = torch_device(encoder.device)
    view = SentenceView(
        {"sentences": sentence_vectors(encoder, texts), "sharpness": np.array([text.sharpness])}, device
    )
    sentences = [split_words(sentence) for sentence in texts]
    vocabulary = Vocabulary(sentences, shape)
    decoder = new_decoder(encoder.width, vocabulary, shape, sentences, encoder.embed_words).to(device)

    def noised(rows: np.ndarray, _: np.random.Generator) -> Tensor:
        vectors = view.sentences[rows, None]
        noise = text.noise * functional.normalize(torch.randn_like(vectors), dim=-1)
        return functional.normalize(vectors + noise, dim=-1) * encoder.width**0.5

    numbered = [vocabulary.number(sentence) for sentence in sentences]
    task = writing_task("captioner", decoder, numbered, noised, shape.batch_size, shape.smoothing)
    job.fit(task, shape, fingerprint(encoder.fingerprint, asdict(text)))
    captioner = Captioner(decoder, view, vocabulary.words, replace(first_decoding(shape), length_power=1.0))
    return captioner.as_part(detector.fingerprint, job.provenance(shape) | {"text": asdict(text)})
