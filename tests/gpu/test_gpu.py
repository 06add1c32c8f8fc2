"""The shipped model on CUDA against the CPU, on a random encoder of the real one's shape. Needs no network."""

import tempfile
import unittest
from pathlib import Path

import torch

from seesay.locations import SHIPPED_MODEL
from seesay.runtime.device import choose_device
from tests import toys
from tests.gpu import parity


@unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")
class OnTheGpu(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.scratch = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        toys.write_siglip(cls.scratch / "encoder", **toys.FULL_SIZE)

    def test_cuda_is_the_default(self):
        assert choose_device() == "cuda"

    def test_inference_agrees_with_the_cpu(self):
        parity.check_inference(SHIPPED_MODEL, self.scratch / "encoder", "cuda", self.scratch)

    def test_training_agrees_with_the_cpu(self):
        parity.check_training(SHIPPED_MODEL, self.scratch / "encoder", "cuda", self.scratch)
