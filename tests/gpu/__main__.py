"""`python -m tests.gpu`: the GPU tests and then, if they pass, the benchmark's GPU half."""

import sys
import tempfile
import unittest
from pathlib import Path

import torch

from seesay.locations import SHIPPED_MODEL
from tests import toys
from tests.gpu import benchmark

if __name__ == "__main__":
    if not unittest.main("tests.gpu.test_gpu", exit=False, verbosity=2).result.wasSuccessful():
        sys.exit(1)
    if torch.cuda.is_available():
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            toys.write_siglip(scratch / "encoder", **toys.FULL_SIZE)
            benchmark.report(benchmark.measure(SHIPPED_MODEL, scratch / "encoder", "cuda", scratch))
