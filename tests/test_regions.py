"""Pooled and cropped regions, on every way from a photo to its record."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import ExifTags, Image

from seesay.data.dataset import Example
from seesay.detectors.cached import cached_regions
from seesay.detectors.detector import Detector
from seesay.detectors.making import fixed_detector, make_detector
from seesay.detectors.regions import decode_vectors, pixel_box
from seesay.detectors.settings import DetectorSettings
from seesay.encoder.base import load_encoder
from seesay.errors import SeesayError
from seesay.locations import SHIPPED_MODEL
from seesay.parts import load_part
from seesay.training.job import Job


def grid_detector(toy_encoder, regions):
    encoder = load_encoder(toy_encoder.name, "cpu")
    return Detector(fixed_detector(encoder, DetectorSettings(kind="grid", regions=regions)), encoder)


def test_a_cropped_region_is_the_whole_photo_vector_of_that_crop(toy_encoder, photos, tmp_path):
    detector, path = grid_detector(toy_encoder, "crops"), photos / "more/blue-green.png"
    plain, boxed = next(detector.detect([path])), next(detector.detect_with_box([path], (10, 20, 90, 170)))
    assert len({tuple(box) for box in plain["boxes"]}) == 20
    assert pixel_box(boxed, 19) == (10, 20, 90, 170)
    for record, region in [(plain, 0), (plain, 2), (plain, 9), (boxed, 19)]:
        Image.open(path).crop(pixel_box(record, region)).save(tmp_path / "crop.png")
        assert next(detector.detect([tmp_path / "crop.png"]))["codes"][0].tolist() == record["codes"][region].tolist()


@pytest.mark.parametrize("regions", ["pooled", "crops"])
def test_cached_regions_equal_detected_ones_and_are_then_only_read(toy_encoder, photos, regions, monkeypatch):
    sideways = Image.Exif()
    sideways[ExifTags.Base.Orientation] = 6
    Image.open(photos / "red-blue.jpg").save(photos / "turned.jpg", exif=sideways)
    detector, paths = grid_detector(toy_encoder, regions), sorted(photos.rglob("*.*"))
    examples = [Example(path, ()) for path in paths]
    cached, detected = cached_regions(detector, examples), np.array(list(detector.detect(paths)))
    assert cached["size"].tolist() == detected["size"].tolist() == [[300, 200]] * 3 + [[200, 300]]
    np.testing.assert_allclose(decode_vectors(cached["codes"]), decode_vectors(detected["codes"]), atol=0.01)
    monkeypatch.setattr("seesay.detectors.cached.PatchTokens", None)
    monkeypatch.setattr(detector, "read", None)
    assert cached_regions(detector, examples).tobytes() == cached.tobytes()


def test_data_with_no_boxes_keeps_the_base_detector_and_one_token_is_cropped(tmp_path):
    job, base, settings = Job([], [], tmp_path), load_part(SHIPPED_MODEL, "detector"), DetectorSettings()
    patches, one_token = (SimpleNamespace(name="any", fingerprint="0", grid=grid) for grid in (14, 1))
    assert make_detector(job, patches, settings, base, required=False).fingerprint == base.fingerprint
    cropping = make_detector(job, patches, replace(settings, regions="crops"), base, required=False)
    assert (cropping.config["regions"], cropping.weights) == ("crops", base.weights)
    assert make_detector(job, one_token, settings, base, required=False).config["regions"] == "crops"
    assert "regions" not in fixed_detector(one_token, replace(settings, kind="grid")).config
    for encoder, message in [(patches, "needs boxes"), (one_token, "gives one vector")]:
        with pytest.raises(SeesayError, match=message):
            make_detector(job, encoder, settings, base, required=True)
