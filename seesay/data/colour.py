"""Turn any of Pillow's pixel modes and colour profiles into plain 8-bit sRGB."""

import io
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image, ImageCms

_SRGB_GAMMA = 1 / 2.2
_SRGB_PROFILE_NAMES = ("sRGB IEC61966", "sRGB built-in")
_WHITE_16_BIT = 2**16 - 1
_WHITE_14_BIT = 2**14 - 1


def blendable_mode(image: Image.Image) -> str:
    """The nearest mode in which pixels can be averaged without losing depth or transparency."""
    base = Image.getmodebase(image.mode)
    if image.mode.startswith(("I", "F")):
        return "F"
    if image.has_transparency_data:
        return "LA" if base == "L" and image.mode != "PA" else "RGBA"
    if image.mode in ("CMYK", "LAB"):
        return image.mode
    return "L" if base == "L" else "RGB"


def to_srgb(image: Image.Image, info: Mapping[Any, Any]) -> Image.Image:
    """A new "RGB" image from one in a blendable mode, given its file's metadata. Transparency turns white."""
    alpha = None
    if image.mode == "F":
        if isinstance(clear_level := info.get("transparency"), int):
            alpha = Image.fromarray(np.asarray(image) != clear_level)
        image = _to_8_bit(image)
    elif image.mode in ("LA", "RGBA"):
        alpha = image.getchannel("A")
        image = image.convert(image.mode.removesuffix("A"))
    image = _apply_profile(image, info)
    if alpha is None:
        return image
    return Image.composite(image, Image.new("RGB", image.size, "white"), alpha)


def _to_8_bit(image: Image.Image) -> Image.Image:
    levels = np.nan_to_num(np.asarray(image), posinf=0, neginf=0)
    peak = float(levels.max())
    # Sensors store 10 to 14 bits in 16-bit files without saying so, which would come out nearly black.
    white = _WHITE_16_BIT if _WHITE_14_BIT < peak <= _WHITE_16_BIT else max(peak, 1.0)
    levels *= 255 / white
    return Image.fromarray(levels.clip(0, 255, out=levels).round(out=levels).astype(np.uint8))


def _apply_profile(image: Image.Image, info: Mapping[Any, Any]) -> Image.Image:
    profile = info.get("icc_profile")
    if isinstance(profile, bytes) and profile:
        transform = _transform_to_srgb(profile, image.mode)
        return transform.apply(image) if transform else image.convert("RGB")
    gamma = info.get("gamma")
    if isinstance(gamma, float) and gamma > 0 and "srgb" not in info and abs(gamma - _SRGB_GAMMA) > 0.01:
        curve = [round(255 * (level / 255) ** (_SRGB_GAMMA / gamma)) for level in range(256)]
        return image.convert("RGB").point(curve * 3)
    return image.convert("RGB")


@lru_cache(maxsize=32)
def _transform_to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where the profile is sRGB already, is damaged, or describes another mode: viewers ignore those."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if mode == "RGB" and ImageCms.getProfileDescription(source).startswith(_SRGB_PROFILE_NAMES):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
