"""The JSON API. Each route checks its request at once, and does its work in a lane."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException

from seesay.data.photos import read_photo
from seesay.data.sources import holds_photos
from seesay.errors import UsageError
from seesay.locations import as_path
from seesay.results import Alignment, Caption, Failure, MatchResult
from seesay.web import parameters as given
from seesay.web.answers import Folder, Photo, PhotoHit, PhotoPage, SearchPage, Status, json_answer
from seesay.web.gallery import Source
from seesay.web.lanes import Lane
from seesay.web.limits import LIMITS
from seesay.web.pictures import Kind, render
from seesay.web.site import Site

router = APIRouter(prefix="/api", generate_unique_id_function=lambda route: route.name)
_RAW_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": {}}}}
_JPEG: dict = {200: {"content": {"image/jpeg": {}}}}


@router.get("/status", response_model=Status)
async def status(request: Request, site: given.TheSite) -> Response:
    """What the server is doing, how many photos it has, and its limits."""

    def work() -> Status:
        now, root = site.preparation, site.gallery.root
        folder = str(root) if root else None
        return Status(now.state, *now.progress, now.problem, now.report, folder, site.gallery.count(), LIMITS)

    return await _answer(site.status_lane, request, work)


@router.post("/rescan", response_model=Status)
async def rescan(request: Request, site: given.TheSite) -> Response:
    """Start to look for new, changed and deleted photos in the served folder. The status says when that is done."""
    site.preparation.rescan()
    return await status(request, site)


@router.get("/folders", response_model=list[Folder])
async def folders(request: Request, site: given.TheSite) -> Response:
    """The folders to filter by."""
    return await _answer(site.list_lane, request, site.gallery.folders)


@router.get("/search", response_model=SearchPage)
async def search(
    request: Request,
    site: given.TheSite,
    box: given.Box,
    plus: given.Texts,
    minus: given.Texts,
    q: given.Words = "",
    like: given.Like = None,
    folder: given.FolderId = None,
    after: given.Day = None,
    before: given.Day = None,
    k: given.Count = 10,
    offset: given.Offset = 0,
    score: given.Ranking = "blend",
) -> Response:
    """The photos that fit a text, an example photo, or both; with more of each `plus` and less of each `minus`."""
    end = offset + k
    if end > LIMITS.search_depth:
        raise UsageError(f"offset and k may add up to {LIMITS.search_depth} at most")

    def work() -> SearchPage:
        gallery = site.gallery
        example = gallery.source(like) if like else None
        with example.opened() if example else nullcontext() as file:
            found = site.app.search(
                q,
                gallery.folder(folder),
                end,
                score,
                like=file,
                box=box,
                plus=plus,
                minus=minus,
                after=after,
                before=before,
                update=False,
            )
        shown = gallery.describe_paths(hit.path for hit in found.results[offset:])
        hits = [PhotoHit(**vars(hit) | vars(shown[hit.path])) for hit in found.results if hit.path in shown]
        return SearchPage(found.query, hits, more=len(found.results) == end and end + k <= LIMITS.search_depth)

    return await _answer(site.search_lane, request, work)


@router.get("/photos", response_model=PhotoPage)
async def photos(
    request: Request,
    site: given.TheSite,
    folder: given.FolderId = None,
    after: given.Day = None,
    before: given.Day = None,
    k: given.Count = 100,
    offset: given.Offset = 0,
) -> Response:
    """The photos, newest first."""

    def work() -> PhotoPage:
        paths = site.app.photos(site.gallery.folder(folder), after, before, offset, k + 1)
        return PhotoPage(list(site.gallery.describe_paths(paths[:k]).values()), more=len(paths) > k)

    return await _answer(site.list_lane, request, work)


@router.get("/photos/{photo_id}", response_model=Photo)
async def photo(request: Request, site: given.TheSite, photo_id: given.PhotoId) -> Response:
    """One photo's path, size and URLs."""
    return await _answer(site.list_lane, request, lambda: site.gallery.describe(site.gallery.source(photo_id)))


@router.get("/photos/{photo_id}/caption", response_model=Caption)
async def caption(
    request: Request,
    site: given.TheSite,
    photo_id: given.PhotoId,
    box: given.Box,
    wording: given.CaptionWording,
    regions: given.Regions = False,
) -> Response:
    """A sentence about the photo. The phrase for `box` comes first in `regions`."""
    return await _about(request, site, photo_id, lambda file: site.app.caption(file, regions, box, **wording))


@router.get("/photos/{photo_id}/align", response_model=Alignment)
async def align(
    request: Request, site: given.TheSite, photo_id: given.PhotoId, sentence: given.Words, beta: given.Beta = None
) -> Response:
    """The sentence in snippets, each with the box that it is about."""
    return await _about(request, site, photo_id, lambda file: site.app.align(file, sentence, beta=beta))


@router.get("/photos/{photo_id}/match", response_model=MatchResult)
async def match(
    request: Request,
    site: given.TheSite,
    photo_id: given.PhotoId,
    sentence: given.Texts,
    k: given.Count = 10,
    score: given.Ranking = "blend",
) -> Response:
    """The sentences that fit the photo best."""
    return await _about(request, site, photo_id, lambda file: site.app.match(file, sentence, k, score))


@router.get("/photos/{photo_id}/thumbnail", response_class=Response, responses=_JPEG)
async def thumbnail(request: Request, site: given.TheSite, photo_id: given.PhotoId) -> Response:
    """The photo as a small, upright JPEG."""
    return await _jpeg(request, site, photo_id, "thumbnail")


@router.get("/photos/{photo_id}/picture", response_class=Response, responses=_JPEG)
async def picture(request: Request, site: given.TheSite, photo_id: given.PhotoId) -> Response:
    """The photo as an upright JPEG that fills a screen."""
    return await _jpeg(request, site, photo_id, "picture")


@router.get("/captions", response_model=list[Caption | Failure])
async def captions(request: Request, site: given.TheSite, photo_ids: given.PhotoIds) -> Response:
    """A caption or an error for each photo, in order."""

    def find(photo_id: str) -> Source | Failure:
        try:
            return site.gallery.source(photo_id)
        except HTTPException as error:
            return Failure(photo_id, error.detail)

    def work() -> list[Caption | Failure]:
        sources = list(map(find, photo_ids))
        # A folder may have taken a photo's place, and would stand for all that is in it.
        files = [
            source.file for source in sources if isinstance(source, Source) and not holds_photos(as_path(source.file))
        ]
        written = dict(zip(files, site.app.caption_many(files), strict=True))
        return [
            source
            if isinstance(source, Failure)
            else replace(written.get(source.file) or Failure("", f"{source.path}: no such file"), path=source.path)
            for source in sources
        ]

    return await _answer(site.grid_caption_lane, request, work)


@router.post("/uploads", response_model=Photo, openapi_extra=_RAW_BODY)
async def upload(request: Request, site: given.TheSite, name: given.FileName = "photo") -> Response:
    """Send a photo's file as the body. Its id then works as any other's, until later uploads push it out."""
    async with site.uploads.receiving(request, name) as file:
        with Source(file.stem, str(file), name).opened():
            size = await site.picture_lane.run(request, lambda: read_photo(file, min_side=1).size)
        return json_answer(site.gallery.describe(site.gallery.source(site.uploads.keep(file, name, size))))


async def _answer(lane: Lane, request: Request, work: Callable[[], object]) -> Response:
    return json_answer(await lane.run(request, work))


async def _about(
    request: Request, site: Site, photo_id: str, ask: Callable[[str], Caption | Alignment | MatchResult]
) -> Response:
    def work() -> object:
        source = site.gallery.source(photo_id)
        with source.opened() as file:
            return replace(ask(file), path=source.path)

    return await _answer(site.photo_lane, request, work)


async def _jpeg(request: Request, site: Site, photo_id: str, kind: Kind) -> Response:
    def look_up() -> tuple[Source, str, bytes | None]:
        source = site.gallery.source(photo_id)
        name = f"{site.gallery.version(source)}-{kind}.jpg"
        return source, name, site.pictures.get(name)

    def make() -> bytes:
        with source.opened() as file:
            made = render(file, kind)
        if not source.is_upload:
            site.pictures.put(name, made)
        return made

    source, name, cached = await site.list_lane.run(request, look_up)
    headers = {"ETag": f'"{name}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(cached or await site.picture_lane.run(request, make), headers=headers, media_type="image/jpeg")
