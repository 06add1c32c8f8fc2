"""Captions made false by one small change, by rule. A new word is never in any caption of the photo."""

import random
from collections.abc import Callable, Sequence
from functools import partial

Words = list[str]
Change = Callable[[Words, set[str], random.Random], Words | None]

OBJECTS = [
    ["dog", "cat", "horse", "cow", "sheep", "bird", "bear", "giraffe", "zebra"],
    ["man", "woman"],
    ["boy", "girl"],
    ["car", "bus", "train", "truck", "boat", "bike", "motorcycle"],
    ["ball", "frisbee", "stick", "kite", "skateboard", "surfboard", "umbrella"],
    ["table", "bench", "chair", "bed", "couch", "fence", "wall"],
    ["shirt", "hat", "jacket", "dress", "helmet", "tie"],
    ["pizza", "cake", "sandwich", "banana"],
    ["grass", "snow", "water", "sand", "street"],
]
ATTRIBUTES = [
    ["red", "blue", "green", "yellow", "black", "white", "brown", "pink"],
    ["small", "large"],
    ["young", "old"],
]
RELATIONS = [["on", "under", "behind", "beside"], ["sitting", "standing", "running", "jumping"], ["into", "from"]]


def _places(words: Words, groups: Sequence[Words]) -> list[tuple[int, Words]]:
    return [(at, group) for at, word in enumerate(words) for group in groups if word in group]


def _unsaid(words: Words, said: set[str], chance: random.Random) -> str | None:
    return chance.choice([word for word in words if word not in said] or [None])  # type: ignore[list-item]


def _replace(groups: Sequence[Words], words: Words, said: set[str], chance: random.Random) -> Words | None:
    at, group = chance.choice(_places(words, groups) or [(0, [])])
    return [*words[:at], new, *words[at + 1 :]] if (new := _unsaid(group, said, chance)) else None


def _swap(groups: Sequence[Words], words: Words, _: set[str], chance: random.Random) -> Words | None:
    places = [at for at, _ in _places(words, groups)]
    pairs = [(a, b) for a in places for b in places if a < b and words[a] != words[b]]
    # "black and white" means the same both ways.
    if not (pairs := [(a, b) for a, b in pairs if set(words[a + 1 : b]) - {"and", "a", ","}]):
        return None
    a, b = chance.choice(pairs)
    return [*words[:a], words[b], *words[a + 1 : b], words[a], *words[b + 1 :]]


def _add_object(link: str, words: Words, said: set[str], chance: random.Random) -> Words | None:
    places, new = _places(words, OBJECTS), _unsaid(chance.choice(OBJECTS[:-1]), said, chance)
    if not (places and new):
        return None
    at = 1 + chance.choice(places)[0]
    return [*words[:at], link, "an" if new[0] in "aeiou" else "a", new, *words[at:]]


def _add_attribute(words: Words, said: set[str], chance: random.Random) -> Words | None:
    bare = [at for at, _ in _places(words, OBJECTS[3:7]) if at and words[at - 1].lower() in ("a", "the")]
    if not (bare and (new := _unsaid(ATTRIBUTES[0], said, chance))):
        return None
    at = chance.choice(bare)
    return [*words[:at], new, *words[at:]]


CHANGES: dict[str, Change] = {
    "Object added": partial(_add_object, "and"),
    "Attribute added": _add_attribute,
    "Relation added": partial(_add_object, "behind"),
    "Object replaced": partial(_replace, OBJECTS),
    "Attribute replaced": partial(_replace, ATTRIBUTES),
    "Relation replaced": partial(_replace, RELATIONS),
    "Objects swapped": partial(_swap, OBJECTS),
    "Attributes swapped": partial(_swap, ATTRIBUTES),
    "Relations swapped": partial(_swap, [["on", "in", "at", "with", "under", "over", "behind", "through"]]),
}


def near_misses(change: Change, captions: Sequence[Sequence[str]], most: int) -> list[tuple[int, str, str]]:
    """A photo's number, its caption and the false one; at most one for each photo."""
    chance, found = random.Random(0), []
    for row in chance.sample(range(len(captions)), len(captions)):
        said = {word.strip(".,").removesuffix(end) for word in " ".join(captions[row]).lower().split() for end in "s "}
        changed = ((caption, change(caption.split(), said, chance)) for caption in captions[row])
        found += [(row, caption, " ".join(words)) for caption, words in changed if words][:1]
    return found[:most]
