"""Everyday words for COCO's objects. The lists are model-labelled."""

import re

_OTHER_WORDS = {
    "person": "man men woman women boy girl child children kid people guy lady baby player skier surfer snowboarder "
    "skateboarder toddler adult batter catcher chef officer rider",
    "bicycle": "bike",
    "car": "taxi van suv",
    "motorcycle": "motorbike scooter moped",
    "airplane": "plane jet jetliner airliner aircraft",
    "train": "locomotive trolley",
    "boat": "ship sailboat canoe kayak",
    "traffic light": "stoplight",
    "fire hydrant": "hydrant",
    "bird": "duck goose seagull pigeon parrot",
    "cat": "kitten",
    "dog": "puppy",
    "sheep": "lamb",
    "cow": "cattle bull calf",
    "handbag": "purse",
    "suitcase": "luggage",
    "skis": "ski",
    "sports ball": "ball",
    "baseball bat": "bat",
    "tennis racket": "racket racquet",
    "cup": "mug",
    "sandwich": "burger",
    "hot dog": "hotdog",
    "donut": "doughnut",
    "cake": "cupcake",
    "couch": "sofa",
    "dining table": "table desk",
    "tv": "television monitor",
    "laptop": "computer",
    "remote": "controller",
    "cell phone": "phone cellphone smartphone",
    "oven": "stove",
    "refrigerator": "fridge",
}


def objects_named(caption: str, names: set[str]) -> set[str]:
    """Longer names go first, so that a hot dog is no dog. "Orange" is mostly a colour, so only its plural counts."""
    words = {word: name for name in names for word in [name, *_OTHER_WORDS.get(name, "").split()]}
    if words.pop("orange", None):
        words["oranges"] = "orange"
    pattern = rf"\b({'|'.join(sorted(words, key=len, reverse=True))})(?:e?s)?\b"
    return {words[word] for word in re.findall(pattern, caption.lower())}
