"""The checks that a GPU must pass, here on the CPU's exported graphs."""

import subprocess
import sys
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from seesay.runtime.batches import in_batches, one_ahead
from seesay.runtime.threads import small_products_on_one_thread
from tests.gpu import benchmark, parity


def test_exported_graphs_agree_with_the_modules(toy_model, toy_encoder, tmp_path):
    parity.check_inference(toy_model, toy_encoder.name, "cpu", tmp_path)


def test_every_loss_falls_in_the_training_loop(toy_model, toy_encoder, tmp_path):
    parity.check_training(toy_model, toy_encoder.name, "cpu", tmp_path)


def test_the_gpu_benchmark_runs_through(toy_model, toy_encoder, tmp_path):
    results = benchmark.measure(toy_model, toy_encoder.name, "cpu-float32", tmp_path, photos=4)
    assert [list(times) for times in results.values()] == [["seesay", "plain"]] * 4


def test_the_gpu_command_needs_only_torch_torchvision_and_transformers():
    absent = "faiss gensim pycocotools pycocoevalcap onnx onnxruntime sentencepiece platformdirs pytest threadpoolctl"
    program = f"import sys; sys.modules.update(dict.fromkeys({absent.split()})); import tests.gpu.__main__"
    run = subprocess.run([sys.executable, "-c", program], cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@given(st.lists(st.integers()), st.integers(1, 4))
def test_working_one_batch_ahead_keeps_the_order(numbers, size):
    assert [n for batch in one_ahead(list, list(in_batches(numbers, size))) for n in batch] == numbers


def test_overlapping_callers_leave_the_thread_limits_as_they_found_them():
    def blas_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool.get("threading_layer") == "pthreads"}

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        first, second = small_products_on_one_thread("cpu"), small_products_on_one_thread("cpu")
        first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
        assert blas_threads() <= {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before
