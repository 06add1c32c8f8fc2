"""The routes, the page's files and the guard, put together."""

import mimetypes
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from seesay import __version__
from seesay.errors import PhotoError, SeesayError, UsageError
from seesay.web.access import Access, Guard
from seesay.web.answers import Problem, error_answer
from seesay.web.routes import router
from seesay.web.site import Site

_STATIC = Path(__file__).parent / "static"
mimetypes.add_type("text/javascript", ".js")  # Windows's registry may say text/plain, which browsers refuse to run.


def create_application(site: Site, access: Access) -> ASGIApp:
    api = FastAPI(title="seesay", version=__version__, docs_url=None, redoc_url=None, redirect_slashes=False)
    api.state.site = site
    api.include_router(router, responses={"4XX": {"model": Problem, "description": "What was wrong"}})
    api.add_route("/", lambda _: FileResponse(_STATIC / "index.html"))
    api.add_route("/docs", lambda _: FileResponse(_STATIC / "docs.html"))
    api.mount("/static", StaticFiles(directory=_STATIC))
    for kind in (HTTPException, RequestValidationError, SeesayError, ClientDisconnect, OSError, Exception):
        api.add_exception_handler(kind, _explain)
    return Guard(api, access)


async def _explain(_: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return error_answer(error.status_code, error.detail.lower() if error.detail.istitle() else error.detail)
        case RequestValidationError():
            first = error.errors()[0]
            return error_answer(400, f"{first['loc'][1]}: {first['msg'][0].lower()}{first['msg'][1:]}")
        case UsageError():
            return error_answer(400, str(error))
        case PhotoError():
            return error_answer(422, str(error))
        case ClientDisconnect():
            return error_answer(400, "the client left before its answer")
        case SeesayError() | OSError():  # The model, the index or the disk cannot do the job.
            return error_answer(503, str(error))
    return error_answer(500, "seesay failed unexpectedly; its terminal has the details")
