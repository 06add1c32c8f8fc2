"""Finding a pretrained model's files: in a folder, in Hugging Face's cache, or by downloading them once."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from seesay.errors import SeesayError
from seesay.locations import as_path


def pretrained_folder(name: str, files: Sequence[str], revision: str | None = None) -> Path:
    """The folder that holds `files`. The network is touched only if some are not on this machine."""
    if Path(name).is_dir():
        if missing := [file for file in files if not (Path(name) / file).is_file()]:
            raise SeesayError(f"{name}: this model folder lacks {', '.join(missing)}")
        return Path(name).resolve()

    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    try:
        cached = [try_to_load_from_cache(name, file, revision=revision) for file in files]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
        # With no network this fails at once, where a download would retry in silence for half a minute.
        get_hf_file_metadata(hf_hub_url(name, files[0], revision=revision))
        paths = [hf_hub_download(name, file, revision=revision) for file in files]
    except Exception as error:  # The hub's client raises its own, its HTTP library's and the system's errors.
        raise SeesayError(f"cannot download {name} from huggingface.co: {_cause(error)}") from error
    return Path(paths[0]).parent


def weights_file(name: str) -> Path:
    if not (path := as_path(name)).is_file():
        raise SeesayError(f"{name}: no such file of weights")
    return path.absolute()


def _cause(error: Exception) -> str:
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    if isinstance(error, HFValidationError | HfHubHTTPError):
        return str(error).splitlines()[0]
    if isinstance(error, OSError) and error.strerror and not isinstance(error, ConnectionError):
        return error.strerror.lower()
    return "no connection. It is needed once; after that seesay works offline"
