"""Pictures that show which words go with which regions of a photo."""

from seesay.draw.pictures import Label, draw_captions, draw_snippets
from seesay.draw.saving import is_drawing, save_picture

__all__ = ["Label", "draw_captions", "draw_snippets", "is_drawing", "save_picture"]
