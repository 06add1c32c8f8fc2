"""What people would write instead of seesay. Run as a script, it is the peer's search command."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import torch
import transformers
from PIL import Image

BATCH = 32

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()


class Peer:
    """SigLIP 2 through transformers, batched, in float32, with a flat FAISS index of one vector a photo."""

    def __init__(self, encoder: str, index_file: Path) -> None:
        self.model: Any = transformers.AutoModel.from_pretrained(encoder).eval()
        self.processor: Any = transformers.AutoProcessor.from_pretrained(encoder)
        self.library = faiss.read_index(str(index_file))

    def index(self, folder: Path) -> None:
        paths, index = sorted(folder.iterdir()), faiss.IndexFlatIP(self.library.d)
        for start in range(0, len(paths), BATCH):
            index.add(self.photo_vectors([Image.open(path).convert("RGB") for path in paths[start : start + BATCH]]))

    def search(self, queries: Sequence[str]) -> list[list[int]]:
        batches = [queries[start : start + BATCH] for start in range(0, len(queries), BATCH)]
        return self.library.search(np.concatenate([self.text_vectors(batch) for batch in batches]), 10)[1].tolist()

    def photo_vectors(self, images: list[Image.Image]) -> np.ndarray:
        return self._unit(self.run("vision_model", self.processor(images=images, return_tensors="pt").pixel_values))

    def text_vectors(self, texts: Sequence[str]) -> np.ndarray:
        options = {"padding": "max_length", "max_length": 64, "truncation": True, "return_tensors": "pt"}
        return self._unit(self.run("text_model", self.processor(text=[t.lower() for t in texts], **options).input_ids))

    @torch.inference_mode()
    def run(self, tower: str, inputs: torch.Tensor) -> np.ndarray:
        return getattr(self.model, tower)(inputs).pooler_output.numpy()

    @staticmethod
    def _unit(vectors: np.ndarray) -> np.ndarray:
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class OnnxPeer(Peer):
    """The same, with both towers exported in float32 to ONNX Runtime by `export`."""

    def __init__(self, encoder: str, index_file: Path) -> None:
        import onnxruntime

        self.processor = transformers.AutoProcessor.from_pretrained(encoder)
        self.library = faiss.read_index(str(index_file))
        towers = "vision_model", "text_model"
        self.sessions = {t: onnxruntime.InferenceSession(index_file.with_name(f"{t}.onnx")) for t in towers}

    @staticmethod
    def export(encoder: str, folder: Path) -> None:
        model = transformers.AutoModel.from_pretrained(encoder).eval()
        examples = {"vision_model": torch.zeros(2, 3, 224, 224), "text_model": torch.ones(2, 64, dtype=torch.long)}
        for tower, example in examples.items():
            shapes = [{0: torch.export.Dim.DYNAMIC}]
            file = folder / f"{tower}.onnx"
            torch.onnx.export(getattr(model, tower), (example,), file, dynamic_shapes=shapes, verbose=False)

    def run(self, tower: str, inputs: torch.Tensor) -> np.ndarray:
        session = self.sessions[tower]
        return session.run(None, {session.get_inputs()[0].name: inputs.numpy()})[1]


class PapersWay(Peer):
    """DETR's top 19 boxes at its usual 800 pixels, then the encoder on each crop and on the whole photo."""

    def __init__(self, encoder: str, index_file: Path) -> None:
        super().__init__(encoder, index_file)
        self.detr: Any = transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50").eval()
        self.detr_processor: Any = transformers.AutoImageProcessor.from_pretrained("facebook/detr-resnet-50")

    @torch.inference_mode()
    def index(self, folder: Path) -> None:
        index = faiss.IndexFlatIP(self.library.d)
        for path in sorted(folder.iterdir()):
            image = Image.open(path).convert("RGB")
            outputs = self.detr(**self.detr_processor(images=image, return_tensors="pt"))
            (found,) = self.detr_processor.post_process_object_detection(outputs, 0.0, [image.size[::-1]])
            boxes = found["boxes"][found["scores"].argsort(descending=True)[:19]].int().tolist()
            index.add(self.photo_vectors([image, *(image.crop((a, b, c + 4, d + 4)) for a, b, c, d in boxes)]))


if __name__ == "__main__":
    encoder_folder, index_path, query = sys.argv[1:]
    print(Peer(encoder_folder, Path(index_path)).search([query]))
