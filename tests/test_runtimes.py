"""The checks that a GPU must pass, here on the CPU's exported graphs."""

from tests.gpu import parity


def test_exported_graphs_agree_with_the_modules(toy_model, toy_encoder, tmp_path):
    parity.check_inference(toy_model, toy_encoder.name, "cpu", tmp_path)


def test_every_loss_falls_in_the_training_loop(toy_model, toy_encoder, tmp_path):
    parity.check_training(toy_model, toy_encoder.name, "cpu", tmp_path)
