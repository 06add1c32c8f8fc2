"""How many labelled boxes a detector finds, whatever their class, by pycocotools' matching."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import NamedTuple

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from seesay.data.dataset import Box


class BoxRecall(NamedTuple):
    figures: dict[str, float]
    """In percent."""
    finders: list[list[Box | None]]
    """For each labelled box of each photo, the proposal that finds it at IoU 0.5. A proposal finds at most one."""


def box_recall(labelled: Sequence[Sequence[Box]], proposed: Sequence[Sequence[Box]], limit: int) -> BoxRecall:
    """Each photo's first `limit` proposals count. At least one photo has a labelled box."""
    with redirect_stdout(io.StringIO()):
        truth, guesses = _as_coco(labelled), _as_coco(proposed)
        judge = COCOeval(truth, guesses, "bbox")
        judge.params.useCats, judge.params.maxDets = 0, [limit]
        judge.params.areaRng, judge.params.areaRngLbl = judge.params.areaRng[:1], ["all"]
        judge.evaluate()
        judge.accumulate()
    recall = 100 * judge.eval["recall"].ravel()
    figures = {f"recall@{iou}": float(recall[np.isclose(judge.params.iouThrs, iou)][0]) for iou in (0.5, 0.75)}
    finders = [
        [guesses.anns[int(match)]["xyxy"] if match else None for match in photo["gtMatches"][0]] if photo else []
        for photo in judge.evalImgs
    ]
    return BoxRecall({**figures, "average_recall": float(recall.mean())}, finders)


def _as_coco(photos: Sequence[Sequence[Box]]) -> COCO:
    """Fractions serve as pixels, since stretching a photo changes no IoU. Ids start at 1: 0 means no match."""
    boxes = [(photo, rank, box) for photo, own in enumerate(photos) for rank, box in enumerate(own)]
    annotations = [
        {"id": number, "image_id": photo, "category_id": 1, "iscrowd": 0, "score": -rank, "xyxy": (x1, y1, x2, y2)}
        | {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": max(0, (x2 - x1) * (y2 - y1))}
        for number, (photo, rank, (x1, y1, x2, y2)) in enumerate(boxes, 1)
    ]
    coco = COCO()
    images = [{"id": photo} for photo in range(len(photos))]
    coco.dataset = {"images": images, "categories": [{"id": 1}], "annotations": annotations}
    coco.createIndex()
    return coco
