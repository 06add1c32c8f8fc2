"""Everything that one server holds."""

from contextlib import ExitStack, closing
from pathlib import Path

from seesay.api import Seesay
from seesay.data.patterns import is_pattern
from seesay.data.sources import require_source
from seesay.errors import UsageError
from seesay.locations import as_path, cache_folder, resolved
from seesay.web.gallery import Gallery
from seesay.web.lanes import Lane
from seesay.web.pictures import PictureCache
from seesay.web.preparation import Preparation
from seesay.web.uploads import Uploads


class Site:
    def __init__(self, app: Seesay, folder: Path | None) -> None:
        root = None
        if folder is not None:
            require_source(as_path(folder))
            if is_pattern(root := resolved(as_path(folder))):
                raise UsageError("serve takes a folder or one shard; index the pattern, and serve with no FOLDER")
        self.app = app
        self.pictures = PictureCache(cache_folder() / "pictures")
        with ExitStack() as parts:
            self.uploads = parts.enter_context(closing(Uploads()))
            self.gallery = parts.enter_context(closing(Gallery(app, root, self.uploads)))

            def lane(name: str, width: int) -> Lane:
                return parts.enter_context(closing(Lane(name, width)))

            self.search_lane, self.photo_lane = lane("search", 2), lane("photo", 1)
            self.grid_caption_lane, self.picture_lane = lane("grid-caption", 1), lane("picture", 2)
            self.list_lane, self.status_lane = lane("list", 2), lane("status", 1)
            self.preparation = parts.enter_context(closing(Preparation(app, root)))
            self._parts = parts.pop_all()

    def close(self) -> None:
        self._parts.close()
