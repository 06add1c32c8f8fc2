"""Put a caption into XMP as dc:description.

The bytes are edited in place. An XML library would write the file anew, renaming the prefixes and dropping the packet
wrapper that other programs look for.
"""

import re
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from seesay.errors import SeesayError
from seesay.export.text import one_line

_RDF, _DC = "http://www.w3.org/1999/02/22-rdf-syntax-ns#", "http://purl.org/dc/elements/1.1/"
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_TO_RESOURCE = (f"{_RDF} RDF", f"{_RDF} Description")
_DESCRIPTION = f"{_DC} description"

_EMPTY = f"""<?xml version="1.0" encoding="UTF-8"?>
<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="seesay">
 <rdf:RDF xmlns:rdf="{_RDF}">
  <rdf:Description rdf:about="">
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
""".encode()
_EMPTY_RESOURCE = f'\n  <rdf:Description xmlns:rdf="{_RDF}" rdf:about=""/>'.encode()

_TAG = re.compile(rb"""<([^\s/>]+)(?:[^>"']|"[^"]*"|'[^']*')*+>""")
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*(?:"[^"]*"|'[^']*')""")


@dataclass
class _Element:
    """`path` names it and its ancestors, from rdf:RDF down. `opening` is its start tag, and `end` an offset."""

    path: tuple[str, ...]
    attributes: list[str]
    opening: re.Match[bytes]
    end: int


def with_description(xmp: bytes, caption: str) -> bytes:
    """`xmp`, which may be empty, with this default description. Other languages' and all else are kept."""
    xmp = xmp.rstrip(b"\0") if xmp.strip() else _EMPTY
    if b"\0" in xmp or not _find(xmp, _TO_RESOURCE[:1]):
        raise SeesayError("it is not XMP in UTF-8")
    texts = {"x-default": one_line(caption), **_translations(xmp)}
    xmp = _without_description(xmp)
    if not _find(xmp, _TO_RESOURCE):
        xmp = _with_first_child(xmp, _find(xmp, _TO_RESOURCE[:1])[0], _EMPTY_RESOURCE)
    return _with_first_child(xmp, _find(xmp, _TO_RESOURCE)[0], _description(texts))


def _description(texts: dict[str, str]) -> bytes:
    """ASCII, to suit whatever encoding the file declares."""
    items = "".join(
        f"\n     <rdf:li xml:lang={quoteattr(language)}>{escape(text, {chr(13): '&#13;'})}</rdf:li>"
        for language, text in texts.items()
    )
    opening = f'<dc:description xmlns:dc="{_DC}" xmlns:rdf="{_RDF}">'
    element = f"\n   {opening}\n    <rdf:Alt>{items}\n    </rdf:Alt>\n   </dc:description>"
    return element.encode("ascii", "xmlcharrefreplace")


def _translations(xmp: bytes) -> dict[str, str]:
    graph = next(ElementTree.fromstring(xmp).iter(f"{{{_RDF}}}RDF"))
    items = graph.findall("rdf:Description/dc:description/rdf:Alt/rdf:li", {"rdf": _RDF, "dc": _DC})
    texts = {item.get(_LANGUAGE, "x-default"): item.text or "" for item in items}
    return {language: text for language, text in texts.items() if language.lower() != "x-default"}


def _without_description(xmp: bytes) -> bytes:
    for element in reversed(_find(xmp, (*_TO_RESOURCE, _DESCRIPTION))):
        xmp = xmp[: element.opening.start()].rstrip() + xmp[element.end :]
    for resource in reversed(_find(xmp, _TO_RESOURCE)):
        if _DESCRIPTION in resource.attributes:
            # The parser lists attributes in order, without the namespace declarations.
            pairs = _ATTRIBUTE.finditer(xmp, *resource.opening.span())
            written = [pair for pair in pairs if pair[1].split(b":")[0] != b"xmlns"]
            start, end = written[resource.attributes.index(_DESCRIPTION)].span()
            xmp = xmp[:start] + xmp[end:]
    return xmp


def _with_first_child(xmp: bytes, parent: _Element, child: bytes) -> bytes:
    at = parent.opening.end()
    if at == parent.end:
        return xmp[: at - len(b"/>")] + b">" + child + b"</" + parent.opening[1] + b">" + xmp[at:]
    return xmp[:at] + child + xmp[at:]


def _find(xmp: bytes, path: tuple[str, ...]) -> list[_Element]:
    parser = expat.ParserCreate(namespace_separator=" ")
    unclosed: list[_Element] = []
    closed: list[_Element] = []

    def start(name: str, attributes: dict[str, str]) -> None:
        above = unclosed[-1].path if unclosed and unclosed[-1].path[0] == _TO_RESOURCE[0] else ()
        opening = next(_TAG.finditer(xmp, parser.CurrentByteIndex))
        unclosed.append(_Element((*above, name), list(attributes), opening, opening.end()))

    def end(_: str) -> None:
        closed.append(element := unclosed.pop())
        if not element.opening[0].endswith(b"/>"):
            element.end = xmp.index(b">", parser.CurrentByteIndex) + 1

    def doctype(*_: object) -> None:
        raise SeesayError("it has a DOCTYPE, which XMP does not allow")

    parser.StartElementHandler, parser.EndElementHandler, parser.StartDoctypeDeclHandler = start, end, doctype
    try:
        parser.Parse(xmp, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise SeesayError(f"it is not valid XML ({error})") from error
    return [element for element in closed if element.path == path]
