"""What the API returns. The command line's JSON is these, field for field."""

from dataclasses import dataclass, field

PixelBox = tuple[int, int, int, int]
"""x1, y1, x2, y2 in pixels of the upright, full-size photo."""


class Pictured:
    """A result that a notebook shows as a picture."""

    def _repr_html_(self) -> str:
        from seesay.export.report import fragment

        return fragment(self)


@dataclass(frozen=True)
class Snippet:
    """`start` and `end` (exclusive) are offsets into the sentence as typed. `score` is between 0 and 1."""

    text: str
    start: int
    end: int
    box: PixelBox
    score: float


@dataclass(frozen=True)
class Hit:
    path: str
    score: float
    weak: bool
    snippets: list[Snippet]


@dataclass(frozen=True)
class SearchResult(Pictured):
    query: str
    results: list[Hit]


@dataclass(frozen=True)
class SentenceHit:
    sentence: str
    score: float


@dataclass(frozen=True)
class MatchResult(Pictured):
    path: str
    results: list[SentenceHit]


@dataclass(frozen=True)
class Alignment(Pictured):
    path: str
    sentence: str
    score: float
    snippets: list[Snippet]


@dataclass(frozen=True)
class RegionCaption:
    box: PixelBox
    score: float
    caption: str


@dataclass(frozen=True)
class Caption(Pictured):
    path: str
    caption: str
    regions: list[RegionCaption]
    alternatives: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Failure:
    """Stands in the place of one bad input's result."""

    path: str
    error: str


@dataclass
class IndexReport:
    """A changed photo counts as added."""

    added: int = 0
    unchanged: int = 0
    moved: int = 0
    removed: int = 0
    skipped: int = 0
    failures: list[Failure] = field(default_factory=list)


@dataclass
class SidecarReport:
    """`written` and `kept` are paths of sidecars. Those kept were there already, and are unchanged."""

    written: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)


@dataclass(frozen=True)
class FolderInfo:
    path: str
    photos: int
    present: bool
    """False for a folder that has gone, or whose drive is unplugged."""


@dataclass(frozen=True)
class DetectorInfo:
    """Fingerprints, and whether they are those of the model in use. Copies of a photo count once."""

    detector: str
    encoder: str
    photos: int
    is_this_detector: bool
    is_this_encoder: bool


@dataclass(frozen=True)
class IndexInfo:
    """`earliest` and `latest` are dates taken, as "2019-06-30 14:05:00", or None in an empty index."""

    location: str
    format: int
    photos: int
    folders: list[FolderInfo]
    bytes: int
    detectors: list[DetectorInfo]
    earliest: str | None
    latest: str | None
