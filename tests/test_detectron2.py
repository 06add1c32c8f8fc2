"""detectron2 for real, with weights made here. `make test-detectron2` sets up an environment that has it."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

pytest.importorskip("detectron2")

from detectron2 import model_zoo
from detectron2.config import LazyConfig, get_cfg, instantiate
from detectron2.engine import DefaultPredictor
from detectron2.modeling import build_model

from seesay.detectors.classes import class_confidences, class_names
from seesay.detectors.libraries import object_finder, read_object_detector
from seesay.detectors.making import fixed_detector
from seesay.detectors.settings import DetectorSettings
from seesay.encoder.base import load_encoder
from seesay.errors import SeesayError
from seesay.model import Model

pytestmark = pytest.mark.filterwarnings("ignore")

FASTER_RCNN = "COCO-Detection/faster_rcnn_R_50_FPN_1x.yaml"
SMALL = """
_BASE_: {base}
MODEL:
  WEIGHTS: ""
  PIXEL_STD: [570.0, 570.0, 580.0]
  RESNETS: {{STEM_OUT_CHANNELS: 8, RES2_OUT_CHANNELS: 16, WIDTH_PER_GROUP: 4}}
  FPN: {{OUT_CHANNELS: 16}}
  ROI_BOX_HEAD: {{FC_DIM: 32}}
  ROI_HEADS: {{SCORE_THRESH_TEST: {least}}}
  RETINANET: {{SCORE_THRESH_TEST: {least}}}
  RPN: {{POST_NMS_TOPK_TEST: 20}}
INPUT: {{MIN_SIZE_TEST: 100, MAX_SIZE_TEST: 200, FORMAT: {colours}}}
"""
SMALL_IN_PYTHON = """
from functools import partial
from detectron2 import model_zoo
from detectron2.layers import ShapeSpec
from torch import nn

dataloader = model_zoo.get_config("common/data/coco.py").dataloader
dataloader.test.mapper.augmentations[0].short_edge_length = 100
model = model_zoo.get_config("common/models/mask_rcnn_fpn.py").model
model.pixel_std = [570.0, 570.0, 580.0]
model.roi_heads.box_head.update(conv_dims=[32], fc_dims=[32], conv_norm=partial(nn.BatchNorm2d, eps=0.1))
model.roi_heads.box_predictor.input_shape = ShapeSpec(channels=32)
model.roi_heads.box_predictor.test_score_thresh = 0.0
model.roi_heads.box_predictor.test_topk_per_image = 5
model.proposal_generator.post_nms_topk = (20, 20)
"""


def write_model(folder, base=FASTER_RCNN, colours="BGR", least=0.0, suffix=".pth"):
    """Our settings for a small model, and detectron2's own predictor for it."""
    (config := folder / "small.yaml").write_text(
        SMALL.format(base=model_zoo.get_config_file(base), colours=colours, least=least)
    )
    node = get_cfg()
    node.merge_from_file(str(config))
    node.MODEL.DEVICE, node.MODEL.WEIGHTS = "cpu", str(weights := folder / f"weights{suffix}")
    torch.manual_seed(0)
    state = build_model(node).state_dict()
    if suffix == ".pkl":
        weights.write_bytes(pickle.dumps({"model": {k: v.numpy() for k, v in state.items()}, "__author__": "test"}))
    else:
        torch.save({"model": state}, weights)
    return DetectorSettings(kind="detectron2", detectron2=str(config), weights=str(weights)), DefaultPredictor(node)


@torch.no_grad()
def our_objects(settings, image):
    detector = read_object_detector(settings)
    return object_finder("detectron2", detector.config, detector.arrays, "cpu")(image)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"colours": "RGB", "suffix": ".pkl"},
        {"base": "COCO-Detection/retinanet_R_50_FPN_1x.yaml"},
        {"base": "COCO-InstanceSegmentation/mask_rcnn_R_50_FPN_1x.yaml"},
        {"base": "COCO-Detection/rpn_R_50_FPN_1x.yaml"},
    ],
)
def test_objects_are_those_of_detectron2_s_own_predictor(tmp_path, photos, options):
    (settings, predictor), image = write_model(tmp_path, **options), Image.open(photos / "red-blue.jpg")
    (wanted,), found = predictor(np.array(image)[..., ::-1]).values(), our_objects(settings, image)
    boxes = wanted.pred_boxes if wanted.has("pred_boxes") else wanted.proposal_boxes
    assert len(boxes) > 10
    torch.testing.assert_close(found.pixel_boxes, boxes.tensor)
    torch.testing.assert_close(
        found.scores, wanted.scores if wanted.has("scores") else wanted.objectness_logits.sigmoid()
    )


def test_each_class_gets_its_highest_score(tmp_path, photos):
    (settings, predictor), path = write_model(tmp_path), photos / "more/blue-green.png"
    Image.open(path).resize((150, 100)).save(path)
    wanted = predictor(np.array(Image.open(path))[..., ::-1])["instances"]
    names, confidences = class_confidences(settings, [path], "cpu")
    assert (names[:2], len(names), names) == (["person", "bicycle"], 80, class_names(settings))
    best = [max(wanted.scores[wanted.pred_classes == number].tolist(), default=0) for number in range(80)]
    np.testing.assert_allclose(confidences[0], best, atol=1e-6)


@pytest.mark.parametrize("least", [0.0, 0.99])
def test_a_model_folder_needs_neither_config_nor_pickle(toy_encoder, tmp_path, photos, monkeypatch, least):
    settings = write_model(tmp_path, least=least, suffix=".pkl")[0]
    fixed_detector(load_encoder(toy_encoder.name, "cpu"), settings).save(tmp_path / "model")
    for file in ("small.yaml", "weights.pkl"):
        (tmp_path / file).unlink()
    monkeypatch.setattr(pickle, "load", None)
    monkeypatch.setattr(torch, "load", None)
    record = next(Model(tmp_path / "model", "cpu").detector.detect([photos / "red-blue.jpg"]))
    assert (record["scores"][1] > 0) == (least == 0)
    assert (record["boxes"][:, 2:] > record["boxes"][:, :2]).all()


def test_a_python_config_becomes_data_that_names_only_layers(tmp_path, photos):
    (config := tmp_path / "small.py").write_text(SMALL_IN_PYTHON)
    torch.manual_seed(0)
    network = instantiate(LazyConfig.load(str(config)).model).eval()
    torch.save(network.state_dict(), tmp_path / "weights.pth")
    settings = DetectorSettings(kind="detectron2", detectron2=str(config), weights=str(tmp_path / "weights.pth"))
    image = Image.open(photos / "red-blue.jpg").resize((150, 100))
    wanted = network([{"image": torch.tensor(np.array(image)).flip(2).permute(2, 0, 1).float()}])[0]["instances"]
    assert len(wanted) == 5
    torch.testing.assert_close(our_objects(settings, image).pixel_boxes, wanted.pred_boxes.tensor.detach())
    assert class_names(settings)[0] == "person"
    for name in ("builtins.print", "detectron2.layers.wrappers.torch.zeros", "detectron2.modeling.build_model"):
        with pytest.raises(SeesayError, match="only detectron2's own layers"):
            object_finder("detectron2", {"layers": {"_target_": name}}, {}, "cpu")


def test_missing_weights_are_never_left_random(tmp_path):
    settings = write_model(tmp_path)[0]
    backbone = {k: v for k, v in torch.load(settings.weights)["model"].items() if k.startswith("backbone.")}
    torch.save(backbone, tmp_path / "backbone.pth")
    for change, message in [
        ({"weights": ""}, "names no weights"),
        ({"weights": str(tmp_path / "backbone.pth")}, "lacks proposal_generator"),
        ({"weights": str(tmp_path / "absent.pkl")}, "no such file"),
        ({"detectron2": "nothing.yaml"}, "no such config"),
        ({"detectron2": FASTER_RCNN}, "cannot load .*size mismatch"),
    ]:
        with pytest.raises(SeesayError, match=message):
            read_object_detector(replace(settings, **change))


def test_a_zoo_config_brings_its_published_weights_and_not_its_backbone_s():
    from seesay.detectors.detectron_configs import resolve

    assert resolve(FASTER_RCNN).weights == model_zoo.get_checkpoint_url(FASTER_RCNN)
