"""The requests' parameters, with their limits and descriptions."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request
from pydantic import StringConstraints

from seesay.align.scoring import Score
from seesay.checks import MAX_BEAM, Wording, check_box
from seesay.errors import UsageError
from seesay.web.limits import LIMITS
from seesay.web.site import Site


async def _site(request: Request) -> Site:
    return request.app.state.site


async def _box(
    box: Annotated[str | None, Query(description="X1,Y1,X2,Y2 in pixels of the upright, full-size photo")] = None,
) -> list[float] | None:
    if not box:
        return None
    try:
        x1, y1, x2, y2 = map(float, box.split(","))
    except ValueError:
        raise UsageError("box: give four numbers, such as 10,20,300,400") from None
    check_box(edges := [x1, y1, x2, y2])
    return edges


async def _wording(
    beam: Annotated[int | None, Query(description=f"The beam's size, up to {MAX_BEAM}")] = None,
    n_best: Annotated[int | None, Query(description="Give up to this many distinct captions")] = None,
    sample: Annotated[bool, Query(description="Draw words at random")] = False,
    temperature: Annotated[float | None, Query(description="How freely sample draws")] = None,
    seed: Annotated[int | None, Query(description="Makes sample repeat itself")] = None,
) -> Wording:
    return Wording(beam=beam, n_best=n_best, sample=sample, temperature=temperature, seed=seed)


Text = Annotated[str, StringConstraints(max_length=LIMITS.text_characters)]
Id = Annotated[str, StringConstraints(pattern=r"^[0-9A-Za-z_-]{1,64}$")]

TheSite = Annotated[Site, Depends(_site)]
Box = Annotated[list[float] | None, Depends(_box)]
CaptionWording = Annotated[Wording, Depends(_wording)]
PhotoId = Annotated[Id, Path(description="A photo's id, from a search, a listing or an upload")]
PhotoIds = Annotated[list[Id], Query(alias="id", max_length=LIMITS.list_items, description="A photo's id; repeat it")]
Like = Annotated[Id | None, Query(description="The id of an example photo; box narrows it to a part")]
FolderId = Annotated[Id | None, Query(description="A folder's id, from /api/folders")]
Day = Annotated[str | None, Query(max_length=10, description="Inclusive: 2019, 2019-06 or 2019-06-30")]
Count = Annotated[int, Query(ge=1, le=LIMITS.k, description=f"How many results, up to {LIMITS.k}")]
Offset = Annotated[int, Query(ge=0, lt=2**31, description="How many results to pass over")]
Ranking = Annotated[Score, Query(description="blend, alignment or photo")]
Words = Annotated[Text, Query(description=f"Up to {LIMITS.text_characters} characters")]
Texts = Annotated[list[Text], Query(max_length=LIMITS.list_items, default_factory=list, description="May be repeated")]
Beta = Annotated[float | None, Query(ge=0, le=10**4, description="0 frees each word, and more makes longer snippets")]
Regions = Annotated[bool, Query(description="Also caption the photo's main regions")]
FileName = Annotated[str, Query(min_length=1, max_length=255, description="What to call the photo in answers")]
