"""Detectors that list objects. detectron2 itself is tested in test_detectron2.py."""

import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image

from seesay.data.photos import Photo, read_photo
from seesay.detectors.classes import class_confidences, class_names
from seesay.detectors.grid import GRID
from seesay.detectors.making import fixed_detector
from seesay.detectors.objects import ObjectProposer, Objects
from seesay.detectors.settings import DetectorSettings
from seesay.encoder.base import load_encoder
from seesay.errors import SeesayError
from seesay.model import Model

SMALLEST = "fasterrcnn_mobilenet_v3_large_320_fpn"


@pytest.mark.parametrize("count", [0, 1, 2])
def test_too_few_objects_are_followed_by_the_grid_at_score_zero(count):
    object_then_speck = torch.tensor([[20.0, 10, 40, 90], [5, 5, 5, 5]])[:count]
    found = Objects(object_then_speck, torch.tensor([0.75, 0.9])[:count], torch.zeros(count))
    boxes, scores = ObjectProposer(lambda _: found, 0.5)([Photo(Image.new("RGB", (200, 100)), (400, 200))], None)
    np.testing.assert_allclose(boxes[0], [(0.1, 0.1, 0.2, 0.9), *GRID[:-1]] if count else GRID, atol=1e-6)
    assert scores[0].tolist() == [0.75 * bool(count)] + [0] * 18


@torch.no_grad()
def test_faster_rcnn_gives_torchvision_s_objects_from_the_model_folder_alone(toy_encoder, photos, tmp_path):
    torch.manual_seed(0)
    options = {"weights_backbone": None, "num_classes": 3, "min_size": 64, "max_size": 107, "box_score_thresh": 0.01}
    network, path = torchvision.models.get_model(SMALLEST, **options), photos / "red-blue.jpg"
    image = torchvision.transforms.functional.to_tensor(read_photo(path, 64).image)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum, layer.eps = 1, 1e-5
    network.eval().backbone.train()(network.transform([image])[0].tensors)  # So that features do not fade to nothing.
    (wanted,) = network.eval()([image])
    torch.save({"model": network.state_dict()}, weights := tmp_path / "weights.pth")
    settings = DetectorSettings(kind="torchvision", torchvision=SMALLEST, torchvision_side=64, weights=str(weights))

    with pytest.raises(SeesayError, match="name this detector's 2 classes"):
        class_names(settings)
    (tmp_path / "classes.txt").write_text("cat\ndog\n")
    names, confidences = class_confidences(replace(settings, classes=str(tmp_path / "classes.txt")), [path], "cpu")
    assert names == ["cat", "dog"]
    np.testing.assert_allclose(confidences[0], [wanted["scores"][wanted["labels"] == n].max() for n in (1, 2)], 1e-5)

    fixed_detector(load_encoder(toy_encoder.name, "cpu"), settings).save(tmp_path / "model")
    weights.unlink()
    record = next(Model(tmp_path / "model", "cpu").detector.detect([path]))
    best = wanted["boxes"][:1] / torch.tensor(image.shape[:0:-1] * 2)
    assert record["scores"][1] == pytest.approx(wanted["scores"][0].item())
    assert torchvision.ops.box_iou(torch.tensor(record["boxes"][1:2]), best) > 0.7


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "torchvision", "torchvision": "yolo"}, "choose from fasterrcnn_"),
        ({"kind": "torchvision", "weights": "absent.pth"}, "no such file"),
        ({"kind": "torchvision", "weights": "other.pth"}, "does not hold the weights of fasterrcnn_resnet50_fpn"),
        ({"kind": "detectron2"}, "needs a config"),
        ({"kind": "detectron2", "detectron2": "any.yaml"}, "needs detectron2 .* conda-forge"),
        ({"kind": "head"}, "need no training"),
    ],
)
def test_a_detector_that_cannot_be_made_says_why(settings, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "detectron2", None)
    torch.save({"other": torch.zeros(1)}, "other.pth")
    with pytest.raises(SeesayError, match=message):
        fixed_detector(None, DetectorSettings(**settings))
