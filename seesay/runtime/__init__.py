"""Running torch modules for inference: as cached ONNX graphs on the CPU, in torch on a GPU."""
