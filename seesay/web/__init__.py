"""The web page and its JSON API: a thin layer over `Seesay`."""

from seesay.web.server import serve

__all__ = ["serve"]
