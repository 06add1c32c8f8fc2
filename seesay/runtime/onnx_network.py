"""The CPU runtime: a module is exported once, and from then on runs without torch."""

import logging
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime

from seesay.locations import cache_folder, replacing
from seesay.runtime.device import core_count
from seesay.runtime.network import OPSET, Blueprint

GRAPH_VERSION = 1
"""Raise this when a change to any exported module's code alters what its graph computes."""

_ONE_EXPORT_AT_A_TIME = threading.Lock()
"""torch's exporter keeps its state in globals."""

log = logging.getLogger(__name__)
onnxruntime.disable_telemetry_events()


class OnnxNetwork:
    """Runs row by row. One row gets all the cores; many get a core each, which wastes none on waiting."""

    def __init__(self, blueprint: Blueprint) -> None:
        self._path = cache_folder() / "graphs" / f"{blueprint.name}-{blueprint.key}-v{GRAPH_VERSION}.onnx"
        if not self._path.exists():
            with _ONE_EXPORT_AT_A_TIME:
                if not self._path.exists():
                    log.info("Preparing the %s for this machine; this happens once.", blueprint.name.replace("-", " "))
                    _export(blueprint, self._path)
        self._sessions: dict[int, onnxruntime.InferenceSession] = {}
        self._workers = ThreadPoolExecutor(core_count())

    def __call__(self, *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        rows = len(inputs[0])
        session = self._session(1 if rows > 1 else core_count())
        names = [argument.name for argument in session.get_inputs()]

        def run(row: int) -> list[np.ndarray]:
            return session.run(None, {name: a[row : row + 1] for name, a in zip(names, inputs, strict=True)})

        outputs = [run(0)] if rows == 1 else self._workers.map(run, range(rows))
        return tuple(np.concatenate(parts) for parts in zip(*outputs, strict=True))

    def _session(self, threads: int) -> onnxruntime.InferenceSession:
        if threads not in self._sessions:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = threads
            options.log_severity_level = 3
            options.add_session_config_entry("session.force_spinning_stop", "1")
            self._sessions[threads] = onnxruntime.InferenceSession(
                str(self._path), options, providers=["CPUExecutionProvider"]
            )
        return self._sessions[threads]


def _export(blueprint: Blueprint, path: Path) -> None:
    import torch

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"), replacing(path) as scratch:
        module, example = blueprint.build(True)
        length = torch.export.Dim.DYNAMIC
        torch.onnx.export(
            module.eval(),
            tuple(map(torch.from_numpy, example)),
            scratch,
            dynamo=True,
            dynamic_shapes=[{1: length} if n in blueprint.ragged_inputs else None for n in range(len(example))],
            external_data=False,
            opset_version=OPSET,
            optimize=False,
            verbose=False,
        )
