"""detectron2's YAML and Python configs as plain data, and a network from that data that runs no other code."""

import functools
import json
import pydoc
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import yaml
from detectron2 import model_zoo
from detectron2.config import CfgNode, LazyConfig, get_cfg
from detectron2.data import MetadataCatalog
from detectron2.layers import ShapeSpec
from detectron2.modeling import build_model
from omegaconf import OmegaConf
from torch import nn

from seesay.errors import SeesayError
from seesay.locations import as_path

_LAYERS = ("detectron2.modeling.", "detectron2.layers.", "torch.nn.modules.")
_BUILDS_FROM_OTHER_CONFIGS = "detectron2.modeling.mmdet_wrapper"
_STAGE_MAKERS = ("ResNet.make_stage", "ResNet.make_default_stages")


@dataclass(frozen=True)
class Resolved:
    config: dict[str, Any]
    weights: str
    classes: int
    class_names: list[str] | None


def resolve(name: str) -> Resolved:
    """`name` is a file, or a config of the model zoo. This may run the code in it."""
    own = as_path(name).is_file()
    try:
        path = str(as_path(name)) if own else model_zoo.get_config_file(name)
    except RuntimeError:
        raise SeesayError(f"{name}: no such file, and no such config in detectron2's model zoo") from None
    config, weights, classes, dataset = _from_python(path) if path.endswith(".py") else _from_yaml(path)
    if not own:
        weights = model_zoo.model_zoo._ModelZooUrls.query(name) or weights
    names = MetadataCatalog.get(dataset).get("thing_classes", []) if dataset else []
    return Resolved(json.loads(json.dumps(config)), weights, classes, list(names) if len(names) == classes else None)


def build(config: Mapping[str, Any]) -> nn.Module:
    if "layers" in config:
        return _instantiate(config["layers"])
    node = get_cfg()
    node.merge_from_other_cfg(CfgNode(config["yaml"]))
    node.MODEL.DEVICE = "cpu"
    return build_model(node)


def _from_yaml(path: str) -> tuple[dict[str, Any], str, int, str | None]:
    node = get_cfg()
    node.merge_from_file(path)
    weights, node.MODEL.WEIGHTS = node.MODEL.WEIGHTS, ""
    config = {
        "yaml": yaml.safe_load(node.dump()),
        "side": node.INPUT.MIN_SIZE_TEST or 800,
        "longest_side": node.INPUT.MAX_SIZE_TEST,
        "bgr": node.INPUT.FORMAT == "BGR",
    }
    counts = {"RetinaNet": node.MODEL.RETINANET.NUM_CLASSES, "ProposalNetwork": 1}
    classes = counts.get(node.MODEL.META_ARCHITECTURE, node.MODEL.ROI_HEADS.NUM_CLASSES)
    return config, weights, classes, next(iter(node.DATASETS.TRAIN), None)


def _from_python(path: str) -> tuple[dict[str, Any], str, int, str | None]:
    lazy = LazyConfig.load(path)

    def setting(key: str, default: Any = None) -> Any:
        return OmegaConf.select(lazy, key, default=default)

    config = {
        "layers": _as_data(OmegaConf.to_container(lazy.model, resolve=True)),
        "side": setting("dataloader.test.mapper.augmentations.0.short_edge_length", 800),
        "longest_side": setting("dataloader.test.mapper.augmentations.0.max_size", 1333),
        "bgr": setting("model.input_format", setting("dataloader.test.mapper.image_format", "BGR")) == "BGR",
    }
    classes, dataset = setting("model.roi_heads.num_classes", setting("model.num_classes", 1)), None
    if isinstance(names := setting("dataloader.train.dataset.names"), str):
        dataset = names
    return config, setting("train.init_checkpoint", ""), classes, dataset


def _as_data(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _name(item) if key == "_target_" else _as_data(item) for key, item in value.items()}
    if isinstance(value, ShapeSpec):
        sizes = {size: getattr(value, size) for size in ("channels", "height", "width", "stride")}
        return {"_target_": _name(ShapeSpec), **sizes}
    if isinstance(value, list | tuple):
        return [_as_data(item) for item in value]
    if isinstance(value, functools.partial) and not value.args:
        return {"_partial_": _name(value.func), **_as_data(value.keywords)}
    return {"_partial_": _name(value)} if callable(value) else value


def _name(maker: Any) -> str:
    maker = pydoc.locate(maker) or maker if isinstance(maker, str) else maker
    return maker if isinstance(maker, str) else f"{maker.__module__}.{getattr(maker, '__qualname__', maker)}"


def _instantiate(value: Any) -> Any:
    if isinstance(value, list):
        return [_instantiate(item) for item in value]
    if not isinstance(value, dict):
        return value
    arguments = {key: _instantiate(item) for key, item in value.items()}
    if "_partial_" in arguments:
        return functools.partial(_layer(arguments.pop("_partial_")), **arguments)
    return _layer(arguments.pop("_target_"))(**arguments) if "_target_" in arguments else arguments


def _layer(name: str) -> Any:
    """Only a class that detectron2's or torch's layers define under this very name, or a ResNet's stages."""
    allowed = name.startswith(_LAYERS) and not name.startswith(_BUILDS_FROM_OTHER_CONFIGS)
    maker = pydoc.locate(name) if allowed else None
    if maker is None or _name(maker) != name or not (isinstance(maker, type) or name.endswith(_STAGE_MAKERS)):
        raise SeesayError(f"the detectron2 config calls {name}; a model folder may name only detectron2's own layers")
    return maker
