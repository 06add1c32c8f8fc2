"""Reading weights that a user names or that torchvision publishes. No file gets to run code."""

import logging
from pathlib import Path
from typing import Any

import torch
from safetensors import torch as safetensors_torch
from torch import Tensor

from seesay.errors import SeesayError

log = logging.getLogger(__name__)


def read_weights(path: Path) -> dict[str, Tensor]:
    """A safetensors file, or a torch file of plain tensors, perhaps within a training checkpoint."""
    try:
        if path.suffix == ".safetensors":
            return safetensors_torch.load_file(path)
        state = torch.load(path, map_location="cpu", weights_only=True)
        state = state.get("state_dict", state.get("model", state))
        return {name.removeprefix("module."): value for name, value in state.items() if isinstance(value, Tensor)}
    except Exception as error:  # Both readers report damage with many types of exception.
        raise SeesayError(
            f"{path} is neither a safetensors file nor a torch file of plain tensors, such as a state_dict"
        ) from error


def torchvision_weights(weights: Any, instead: str) -> Path:
    """The file of one of torchvision's published weights, downloaded once. `instead` is how to name another."""
    path = Path(torch.hub.get_dir()) / "checkpoints" / weights.url.rpartition("/")[2]
    if not path.is_file():
        log.info("Downloading %s; this happens once.", weights.url)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            hashed = torch.hub.HASH_REGEX.search(path.name)
            # torchvision's own `get_state_dict` would print to standard output, which is for results.
            torch.hub.download_url_to_file(weights.url, str(path), hashed and hashed[1], log.isEnabledFor(logging.INFO))
        except Exception as error:  # urllib's, http's and the hash check's.
            raise SeesayError(f"cannot download {weights.url} ({error}); name a copy of it with {instead}") from error
    return path
