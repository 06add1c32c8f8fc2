"""Every format gives the same data set, and bad data gets one message that names all of it."""

import csv
import io
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from seesay.data.checking import check_photos
from seesay.data.dataset import SPLITS, Example
from seesay.data.formats import read_dataset
from seesay.errors import SeesayError
from tests.test_datasets import make_entities, names, write

TAGS = ("train", "val", "test")


def table(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def flat(data):
    return [(photo, caption, tag) for photo, captions, tag in data for caption in captions]


def of_split(data, tag):
    return [(photo, captions) for photo, captions, own in data if own == tag]


def lists(data, name, keep_extension=False):
    listed = {tag: [photo if keep_extension else photo[:-4] for photo, _ in of_split(data, tag)] for tag in TAGS}
    return {name.format(tag): "\n".join(photos) for tag, photos in listed.items()}


def tokens(data):
    return table([(f"{photo}#{n}", caption) for n, (photo, caption, _) in enumerate(flat(data))], "\t")


def coco(photos):
    images = [{"id": n, "file_name": photo} for n, (photo, _) in enumerate(photos)]
    entries = [{"id": 0, "image_id": n, "caption": text} for n, (_, texts) in enumerate(photos) for text in texts]
    return json.dumps({"images": images, "annotations": entries})


def karpathy(data):
    images = [
        {
            "filepath": f"{tag}2014",
            "filename": photo,
            "imgid": n,
            "split": "restval" if tag == "train" and n % 2 else tag,
            "sentences": [{"tokens": caption.split(), "raw": caption} for caption in captions],
        }
        for n, (photo, captions, tag) in enumerate(data)
    ]
    return json.dumps({"images": images, "dataset": "coco"})


# Each format's photo folder, and its files.
FORMATS = {
    "coco": ("{}2014", lambda d: {f"annotations/captions_{tag}2014.json": coco(of_split(d, tag)) for tag in TAGS}),
    "karpathy": ("images/{}2014", lambda d: {"dataset_coco.json": karpathy(d)}),
    "flickr8k": ("Images", lambda d: {"Flickr8k.token.txt": tokens(d), **lists(d, "Flickr_8k.{}Images.txt", True)}),
    "flickr30k": ("flickr30k-images", lambda d: {"results_20130124.token": tokens(d), **lists(d, "{}.txt")}),
    "entities": (
        "flickr30k-images",
        lambda d: {
            **{f"Sentences/{photo[:-4]}.txt": "\n".join(f"[/EN#1/other {c}]" for c in own) for photo, own, _ in d},
            "Annotations/0.txt": "",
            **lists(d, "{}.txt"),
        },
    ),
    "ai challenger": (
        "ai_challenger_caption_{0}_2017/caption_{0}_images_2017",
        lambda d: {
            f"ai_challenger_caption_{tag}_2017/caption_{tag}_annotations_2017.json": json.dumps(
                [{"url": "", "image_id": photo, "caption": captions} for photo, captions in of_split(d, tag)]
            )
            for tag in TAGS
        },
    ),
    "csv": ("{}", lambda d: {"data.csv": table([("File Name", "Caption", "Split"), *flat(d)])}),
    "tsv, backwards": ("pics", lambda d: {"a.tsv": table([r[::-1] for r in [("img", "text", "set"), *flat(d)]], "\t")}),
    "a list in a cell": (".", lambda d: {"a.csv": table([("image", "captions", "split"), *d], ";")}),
    "numbered columns": (
        "photos",
        lambda d: {
            "a.csv": table(
                [("split", "image_id", "caption_1", "caption_2", "caption_3"), *((t, p[:-4], *c) for p, c, t in d)]
            )
        },
    ),
    "a table for each split": (
        "images",
        lambda d: {f"{tag}.txt": table([row[:2] for row in flat(d) if row[2] == tag], "\t") for tag in TAGS},
    ),
    "json lines": (
        "images",
        lambda d: {"a.jsonl": "\n".join(json.dumps({"image": p, "text": c, "split": t}) for p, c, t in flat(d))},
    ),
    "metadata in each split's folder": (
        "{}",
        lambda d: {
            f"{tag}/metadata.jsonl": "\n".join(json.dumps({"file_name": p, "captions": c}) for p, c in of_split(d, tag))
            for tag in TAGS
        },
    ),
    "captions by photo": (".", lambda d: {f"{tag}.json": json.dumps(dict(of_split(d, tag))) for tag in TAGS}),
    "sidecars": ("{}", lambda d: {f"{tag}/{photo[:-4]}.txt": "\n".join(captions) for photo, captions, tag in d}),
}

words = st.sampled_from(["dog", "Café", "草地", '"stop"', "it's", "wet,", ";", "|", "#1", '7"', "\\", "1,000"])
captions = st.lists(st.lists(words, min_size=1, max_size=4).map(" ".join), min_size=1, max_size=3)


@pytest.mark.parametrize("name", FORMATS)
@settings(derandomize=True, max_examples=8, deadline=None, database=None)
@given(st.lists(captions, min_size=3, max_size=6))
def test_the_same_data_in_each_format_reads_back_equal(name, captions):
    data = [(f"{n + 1}.jpg", own, TAGS[n % 3]) for n, own in enumerate(captions)]
    photo_folder, files = FORMATS[name]
    with TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        for file, text in files(data).items():
            write(root / file, text)
        expected = {
            split: [Example(write(root / photo_folder.format(tag) / p), tuple(own)) for p, own in of_split(data, tag)]
            for split, tag in zip(SPLITS, TAGS, strict=True)
        }
        dataset = read_dataset(root)
    assert {split: dataset.split(split) for split in SPLITS} == expected


def test_kaggles_flickr30k_with_its_broken_line(tmp_path):
    photo = write(tmp_path / "flickr30k_images/flickr30k_images/1.jpg")
    rows = ["image_name| comment_number| comment", '1.jpg| 3| A " wet " dog , asleep .', "1.jpg| 4   A dog sits ."]
    write(tmp_path / "flickr30k_images/results.csv", "\n".join(rows))
    assert read_dataset(tmp_path).train == [Example(photo, ('A " wet " dog , asleep .', "A dog sits ."))]


def test_entities_alone_keep_their_phrases(tmp_path):
    make_entities(tmp_path, packed=False)
    write(tmp_path / "flickr30k-images/1.jpg")
    [example] = read_dataset(tmp_path).train
    assert example.captions == (example.grounded[0].text,) == ("Two dogs in a café , one asleep .",)
    assert len(example.grounded[0].phrases) == 2


def test_spellings_of_one_photo_are_one_example(tmp_path):
    photo = write(tmp_path / "trip/Dog.JPG")
    rows = [f"{name},a dog" for name in ("trip/dog.jpg", "trip\\Dog.JPG", "./trip/Dog", photo)]
    file = write(tmp_path / "a.csv", "\n".join(["image,caption", *rows]))
    assert read_dataset(file).train == [Example(photo, ("a dog",) * 4)]


def test_a_name_that_fits_two_photos_is_not_guessed(tmp_path):
    for name in ("a.jpg", "b.jpg", "b.png"):
        write(tmp_path / name)
    with pytest.raises(SeesayError, match=r"lacks 1 photo: b \(line 3\)"):
        read_dataset(write(tmp_path / "a.csv", "image,caption\na,a dog\nb,a cat"))


def test_sidecars_beside_other_files(tmp_path, caplog):
    for name, text in {"train.txt": "a train\n\na tram", "b.png.TXT": "a bee", "b.txt": "no", "x.json": "{}"}.items():
        write(tmp_path / name, text)
    train, bee, _ = (write(tmp_path / name) for name in ("train.jpg", "b.png", "bare.jpg"))
    assert read_dataset(tmp_path).train == [Example(bee, ("a bee",)), Example(train, ("a train", "a tram"))]
    assert "bare.jpg" in caplog.text
    (tmp_path / "train.txt").write_bytes("a train".encode("utf-16"))
    with pytest.raises(SeesayError, match=r"train\.txt: UTF-16"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("name", "lines", "causes"),
    [
        (
            "a.csv",
            ["image,caption,split", "a.jpg,a,train", "a.jpg,,train", "a.jpg,a,b,c", "a.jpg,a,tst", "z.jpg,a,train"],
            [
                "3 bad lines",
                "line 3: the sentence is empty",
                "line 4: 4 col",
                "line 5: the split 'tst'",
                "z.jpg (line 6)",
            ],
        ),
        (
            "a.jsonl",
            ['{"image": "a.jpg", "text": "a"}', "{", '{"image": "a.jpg"}', "7", '{"image": "z.jpg", "text": "a"}'],
            ["line 2: not valid JSON", "line 3: no key such as 'caption'", "line 4: not a JSON", "z.jpg (line 5)"],
        ),
        (
            "a.json",
            ['[{"img": "a", "text": "a", "split": "val"}, {"img": "a", "text": "a"}, {"img": "a", "text": [7]}]'],
            ["entry 2: no split", "entry 3: a caption is not text"],
        ),
        ("a.csv", ["image,caption,split", "a.jpg,a,train", "a.jpg,b,test"], ["two splits share 1 photo"]),
        ("a.csv", ["image,caption"], ["holds no captions"]),
    ],
)
def test_one_message_names_every_fault(tmp_path, name, lines, causes):
    write(tmp_path / "a.jpg")
    with pytest.raises(SeesayError) as caught:
        read_dataset(write(tmp_path / name, "\n".join(lines)))
    assert [cause for cause in causes if cause not in str(caught.value)] == []


def test_formats_without_a_split_get_the_same_seeded_one(tmp_path):
    rows = [(write(tmp_path / f"{n}.jpg").name, "a dog") for n in range(20)]
    as_table = names(read_dataset(write(tmp_path / "a.csv", table(rows))))
    assert as_table == names(read_dataset(write(tmp_path / "a.json", json.dumps(dict(rows)))))
    assert list(map(len, as_table)) == [16, 2, 2]


def test_damaged_photos_are_named_together(tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8))
    for suffix in ("jpg", "png"):
        noise.save(whole := tmp_path / f"whole.{suffix}")
        (tmp_path / f"cut.{suffix}").write_bytes(whole.read_bytes()[:1500])
        (tmp_path / f"padded.{suffix}").write_bytes(whole.read_bytes() + b"trailer")
    check_photos(Example(path, ()) for path in tmp_path.iterdir() if path.stem != "cut")
    write(tmp_path / "page.jpg", "<html>")
    with pytest.raises(SeesayError, match=r"3 photos: .*cut\.jpg: .*cut short.*cut\.png.*page\.jpg: not a photo"):
        check_photos(Example(path, ()) for path in sorted(tmp_path.iterdir()))
