import hashlib

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision import ops
from torchvision.transforms import Normalize

from seesay.data.photos import read_photo, squash
from seesay.detectors.boxes import generalised_iou, iou, patch_coverage, suppress
from seesay.detectors.classes import class_confidences, class_names
from seesay.detectors.detector import Detector
from seesay.detectors.making import fixed_detector
from seesay.detectors.regions import BOXES, decode_vectors, encode_vectors, pixel_box, region_record, to_code_space
from seesay.detectors.settings import DetectorSettings
from seesay.encoder.base import load_encoder
from seesay.errors import UsageError

seeds = st.integers(0, 2**31)


def random_boxes(seed, count):
    corners = torch.rand(count, 2, 2, generator=torch.Generator().manual_seed(seed)).sort(1).values.flatten(1)
    return corners * 0.95 + torch.tensor([0, 0, 0.05, 0.05])


@given(seeds)
def test_overlaps_agree_with_torchvision(seed):
    boxes = random_boxes(seed, 8)
    torch.testing.assert_close(iou(boxes[:, None], boxes), ops.box_iou(boxes, boxes))
    torch.testing.assert_close(generalised_iou(boxes[:, None], boxes), ops.generalized_box_iou(boxes, boxes))


@given(seeds)
def test_suppression_keeps_what_torchvision_keeps_and_pads_with_score_zero(seed):
    boxes, scores = random_boxes(seed, 24), torch.rand(24, generator=torch.Generator().manual_seed(seed + 1))
    wanted = ops.nms(boxes, scores, 0.3)[:BOXES]
    kept, kept_scores = suppress(boxes[None], scores[None], BOXES, 0.3)
    assert kept_scores[0].tolist() == scores[wanted].tolist() + [0] * (BOXES - len(wanted))
    assert iou(kept[0, : len(wanted)], boxes[wanted]).min() > 0.6


def test_coverage_is_each_patch_s_share_of_the_box_row_by_row():
    coverage = patch_coverage(torch.tensor([[0.25, 0.0, 1.0, 0.5], [1.0, 1.0, 1.0, 1.0]]), 2)
    torch.testing.assert_close(coverage, torch.tensor([[1 / 3, 2 / 3, 0, 0], [0, 0, 0, 1]]), atol=1e-3, rtol=0)


@given(seeds, st.sampled_from([64, 768, 2048]), st.booleans())
def test_the_code_keeps_vectors_even_with_an_outlier_or_one_sign(seed, width, one_sign):
    vectors = np.random.default_rng(seed).standard_normal((4, width), np.float32)
    vectors = np.abs(vectors) if one_sign else vectors
    vectors[:, 3] = 0.5 * width**0.5
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    codes = encode_vectors(vectors)
    assert np.linalg.norm(decode_vectors(codes) - vectors, axis=1).max() < 0.02
    np.testing.assert_allclose(codes @ to_code_space(vectors).T, decode_vectors(codes) @ vectors.T, atol=1e-5)


def test_the_code_never_changes_because_stored_indexes_hold_it():
    codes = encode_vectors(np.eye(768, dtype=np.float32))
    assert hashlib.sha256(codes.tobytes()).hexdigest()[:16] == "6b3d9ae633526e11"


@given(st.lists(st.floats(0, 1, width=32), min_size=4, max_size=4), st.integers(1, 9000), st.integers(1, 9000))
def test_a_pixel_box_has_area_and_lies_in_the_photo(box, width, height):
    photo = np.zeros(1, region_record(8))[0]
    photo["boxes"][1], photo["size"] = box, (width, height)
    x1, y1, x2, y2 = pixel_box(photo, 1)
    assert 0 <= x1 < x2 <= width
    assert 0 <= y1 < y2 <= height


@pytest.fixture(scope="module")
def toy_detr(tmp_path_factory):
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    backbone = ResNetConfig(embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, out_features=["stage4"])
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32}
    torch.manual_seed(0)
    config = DetrConfig(backbone_config=backbone, id2label={0: "N/A", 1: "cat", 2: "dog"}, init_std=0.3, **sizes)
    network, folder = DetrForObjectDetection(config).eval(), tmp_path_factory.mktemp("detr")
    network.save_pretrained(folder)
    return network, DetectorSettings(kind="detr", detr=str(folder), detr_side=64)


@pytest.mark.filterwarnings("ignore")
def test_detr_fits_the_same_interface_and_ignores_its_batch(toy_encoder, toy_detr, photos):
    encoder = load_encoder(toy_encoder.name, "cpu")
    detector = Detector(fixed_detector(encoder, toy_detr[1]), encoder)
    paths = sorted(photos.glob("*.jpg"))
    together = np.array(list(detector.detect(paths)))
    assert together[1].tobytes() == next(detector.detect(paths[1:])).tobytes()
    assert together["boxes"][:, 0].tolist() == [[0, 0, 1, 1]] * 2
    assert (np.diff(together["scores"]) <= 0).all()
    np.testing.assert_allclose(np.linalg.norm(decode_vectors(together["codes"]), axis=-1), 1, atol=0.01)


@pytest.mark.filterwarnings("ignore")
def test_detr_s_exported_graph_gives_transformers_confidences_once(toy_detr, photos, monkeypatch):
    (network, settings), paths = toy_detr, sorted(photos.glob("*.jpg"))
    pixels = torch.tensor(np.stack([squash(read_photo(path, 64), 64) for path in paths])).permute(0, 3, 1, 2)
    logits = network(Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))(pixels / 255)).logits
    names, confidences = class_confidences(settings, paths, "cpu")
    assert names == class_names(settings) == ["cat", "dog"]
    np.testing.assert_allclose(confidences, logits.softmax(-1).amax(1)[:, 1:3].detach(), atol=1e-4)
    monkeypatch.setattr("seesay.detectors.classes.read_photo", None)
    assert class_confidences(settings, paths[::-1], "cpu")[1].tolist() == confidences[::-1].tolist()
    with pytest.raises(UsageError, match="names no classes"):
        class_names(DetectorSettings(kind="grid"))
