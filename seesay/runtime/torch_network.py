"""The GPU runtime: the module itself, on whole batches. On the CPU it is the plain path that tests trust."""

import torch

from seesay.runtime.device import torch_device
from seesay.runtime.network import Array, Blueprint


class TorchNetwork:
    def __init__(self, blueprint: Blueprint, device: str) -> None:
        self._device = torch.device(torch_device(device))
        self._module = blueprint.build(False)[0].eval().to(self._device)
        self._bfloat16 = blueprint.bfloat16 and _supports_bfloat16(self._device)

    @torch.inference_mode()
    def __call__(self, *inputs: Array) -> tuple[torch.Tensor, ...]:
        tensors = [self._to_device(torch.as_tensor(array)) for array in inputs]
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._bfloat16):
            outputs = self._module(*tensors)
        return outputs if isinstance(outputs, tuple) else (outputs,)

    def _to_device(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.is_cpu and self._device.type == "cuda":
            tensor = tensor.contiguous().pin_memory()
        return tensor.to(self._device, non_blocking=True)


def _supports_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
