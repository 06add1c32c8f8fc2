import json
import shutil
import tarfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from seesay.data.dataset import SPLITS, Example, LabelledBox, fractional_box, split_by_photo
from seesay.data.formats import read_dataset
from seesay.errors import SeesayError

quick = settings(derandomize=True, max_examples=40, deadline=None, database=None)

TOKENS = (
    '1_a.jpg#0\tTwo dogs play .\n1_a.jpg#1\tA " café " sign\n2_b.jpg#0\tA cat .\n'
    "3_c.jpg#0\tA bird .\n4_d.jpg#0\tA fish .\nabsent.jpg.1#0\tA train .\n"
)
XML = """<annotation><size><width>200</width><height>100</height></size>
<object><name>7</name><bndbox><xmin>1</xmin><ymin>11</ymin><xmax>50</xmax><ymax>50</ymax></bndbox></object>
<object><name>7</name><name>8</name>
<bndbox><xmin>101</xmin><ymin>21</ymin><xmax>200</xmax><ymax>90</ymax></bndbox></object>
<object><name>9</name><scene>1</scene></object></annotation>"""
SENTENCES = "[/EN#7/animals Two dogs] in [/EN#9/scene a café] , [/EN#8/animals/other one] asleep .\n"


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def names(dataset):
    return [[example.path.name for example in dataset.split(split)] for split in SPLITS]


def make_flickr8k(root, text="", photos="Images"):
    write(root / text / "Flickr8k.token.txt", TOKENS)
    for split, listed in zip(SPLITS, [["2_b.jpg", "1_a.jpg"], ["3_c.jpg"], ["4_d.jpg"]], strict=True):
        write(root / text / f"Flickr_8k.{split}Images.txt", "\n".join(listed))
        for name in listed:
            write(root / photos / name)
    return root


def make_entities(root, packed):
    write(root / "Annotations/1.xml", XML)
    write(root / "Sentences/1.txt", SENTENCES)
    if packed:
        with tarfile.open(root / "entities.tar.xz", "w:xz", preset=0) as archive:
            for folder in ("Sentences", "Annotations"):
                archive.add(root / folder, folder)
                shutil.rmtree(root / folder)


def make_coco(root, tag, photos=None, count=2):
    images = [{"id": n, "file_name": f"{tag}{n}.jpg", "width": 200, "height": 100} for n in range(count, 0, -1)]
    captions = [{"id": n, "image_id": n, "caption": f" Café\nnumber {n} "} for n in range(1, count + 1)]
    boxes = [
        {"id": 1, "image_id": 1, "category_id": 5, "iscrowd": 0, "bbox": [20, 20, 200, 30]},
        {"id": 2, "image_id": 1, "category_id": 5, "iscrowd": 1, "bbox": [0, 0, 10, 10]},
        {"id": 3, "image_id": 1, "category_id": 5, "iscrowd": 0, "bbox": [5, 5, 0, 10]},
    ]
    for image in images:
        write(root / (photos or tag) / image["file_name"])
    instances = {"images": images, "annotations": boxes, "categories": [{"id": 5, "name": "dog"}]}
    write(root / f"annotations/instances_{tag}.json", json.dumps(instances))
    content = json.dumps({"images": images, "annotations": captions}, ensure_ascii=False)
    return write(root / f"annotations/captions_{tag}.json", "\ufeff" + content)


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    write(path, text.replace(old, new, 1))


@pytest.mark.parametrize(("text", "photos"), [("", "Images"), ("Flickr8k_text", "Flicker8k_Dataset")])
def test_flickr8k_from_its_folder_or_its_token_file(tmp_path, text, photos):
    dataset = read_dataset(make_flickr8k(tmp_path, text, photos))
    assert dataset.name == "flickr8k"
    assert names(dataset) == [["2_b.jpg", "1_a.jpg"], ["3_c.jpg"], ["4_d.jpg"]]
    assert dataset.train[1] == Example(tmp_path / photos / "1_a.jpg", ("Two dogs play .", 'A " café " sign'))
    assert read_dataset(tmp_path / text / "Flickr8k.token.txt") == dataset


def test_a_relative_path_gives_absolute_photos(tmp_path, monkeypatch):
    monkeypatch.chdir(make_flickr8k(tmp_path, "Flickr8k_text") / "Flickr8k_text")
    assert read_dataset(Path("Flickr8k.token.txt")) == read_dataset(tmp_path)


@pytest.mark.parametrize(
    "text", ['image,caption\na.jpg,"a dog , wet"', "a.jpg#zhc#0 a dog , wet", '"a.jpg#0";"a dog , wet"']
)
def test_other_spellings_of_the_token_file(tmp_path, text):
    photo = write(tmp_path / "Images/a.jpg")
    write(tmp_path / "captions.txt", text)
    assert read_dataset(tmp_path).train == [Example(photo, ("a dog , wet",))]


def test_a_token_file_without_lists_is_split_by_photo(tmp_path, caplog):
    for file in make_flickr8k(tmp_path).glob("Flickr_8k.*"):
        file.unlink()
    assert [len(split) for split in names(read_dataset(tmp_path))] == [2, 1, 1]
    assert "absent.jpg.1" in caplog.text


@pytest.mark.parametrize("packed", [False, True])
def test_entities_give_boxes_and_phrases(tmp_path, packed):
    make_entities(make_flickr8k(tmp_path), packed)
    bare, example = read_dataset(tmp_path).train
    left, right, both = (0, 0.1, 0.25, 0.5), (0.5, 0.2, 1, 0.9), (0, 0.1, 1, 0.9)
    assert example.boxes == tuple(LabelledBox(box, "") for box in (left, right, both))
    [sentence] = example.grounded
    assert sentence.text == "Two dogs in a café , one asleep ."
    assert [(sentence.text[p.start : p.end], p.box) for p in sentence.phrases] == [
        ("Two dogs", both),
        ("one", right),
    ]
    assert bare.boxes == bare.grounded == ()


def test_chinese_captions_take_the_split_and_the_boxes_but_no_english_phrases(tmp_path):
    make_entities(make_flickr8k(tmp_path), packed=False)
    english = read_dataset(tmp_path)
    lines = [f"{name}#zhc#0 两只狗,在玩。" for split in names(english) for name in split]
    dataset = read_dataset(write(tmp_path / "flickr8kzhc.caption.txt", "\n".join(lines)))
    assert (dataset.name, names(dataset)) == ("flickr8k-cn", names(english))
    assert dataset.train[1] == Example(english.train[1].path, ("两只狗,在玩。",), english.train[1].boxes)
    assert names(read_dataset(write(tmp_path / "translated.txt", lines[-1]))) == [[], [], ["4_d.jpg"]]


def test_a_cut_off_archive_is_refused(tmp_path):
    make_entities(make_flickr8k(tmp_path), packed=True)
    archive = tmp_path / "entities.tar.xz"
    archive.write_bytes(archive.read_bytes()[:300])
    with pytest.raises(SeesayError, match=r"entities\.tar\.xz: not a complete"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("Flickr8k.token.txt", "#0\tA cat", " A cat", "line 3: no tab"),
        ("Flickr8k.token.txt", "3_c.jpg", "5_e.jpg", r"devImages\.txt: no caption.*3_c\.jpg \(line 1\)"),
        ("Flickr_8k.devImages.txt", "3_c.jpg", "v\nw\nx\ny\n3_c.jpg", r"4 photos: v \(line 1\), w \(line 2\)"),
        ("Flickr_8k.devImages.txt", "3_c.jpg", "1_a.jpg", r"two splits share 1 photo: .*1_a\.jpg"),
        ("Flickr_8k.devImages.txt", "3_c.jpg", "", "names no photos"),
        ("Annotations/1.xml", "</size>", "", r"1\.xml: not valid XML"),
        ("Annotations/1.xml", ">200<", ">0<", "must be positive"),
        ("Annotations/1.xml", ">101<", ">nan<", "expected a number"),
        ("Sentences/1.txt", "dogs]", "dogs", r"1\.txt, line 1: a phrase"),
    ],
)
def test_damaged_flickr8k_names_the_cause(tmp_path, file, old, new, message):
    make_entities(make_flickr8k(tmp_path), packed=False)
    edit(tmp_path / file, old, new)
    with pytest.raises(SeesayError, match=message):
        read_dataset(tmp_path)


@pytest.mark.parametrize("tags", [("train", "dev", "test"), ("train2017", "val2017")])
def test_coco_layouts(tmp_path, capsys, tags):
    for tag in tags:
        make_coco(tmp_path, tag)
    dataset = read_dataset(tmp_path)
    assert dataset.name == "coco"
    assert [split for split in names(dataset) if split] == [[f"{tag}2.jpg", f"{tag}1.jpg"] for tag in tags]
    assert dataset.dev[1].captions == ("Café number 1",)
    assert dataset.dev[1].boxes == (LabelledBox((0.1, 0.2, 1, 0.5), "dog"),)
    assert read_dataset(tmp_path / "annotations") == dataset
    assert capsys.readouterr().out == ""


def test_one_coco_file_fills_only_its_split(tmp_path):
    write(make_coco(tmp_path, "train"), "never read")
    assert names(read_dataset(make_coco(tmp_path, "test"))) == [[], [], ["test2.jpg", "test1.jpg"]]


def test_a_coco_file_that_names_no_split_is_split_by_photo(tmp_path):
    dataset = read_dataset(make_coco(tmp_path, "festival", photos="images", count=20))
    assert [len(split) for split in names(dataset)] == [16, 2, 2]


def test_two_coco_years_need_a_choice(tmp_path):
    make_coco(tmp_path, "val2014")
    make_coco(tmp_path, "val2017")
    with pytest.raises(SeesayError, match="give the one to read"):
        read_dataset(tmp_path)


def test_coco_photos_without_captions_are_left_out(tmp_path, caplog):
    edit(make_coco(tmp_path, "dev"), "Café\\nnumber 1", "")
    assert names(read_dataset(tmp_path)) == [[], ["dev2.jpg"], []]
    assert "dev1.jpg" in caplog.text


@pytest.mark.parametrize(
    ("kind", "old", "new", "message"),
    [
        ("captions", "]}", "]", "line 1: not valid JSON"),
        ("captions", '"images"', '"photos"', "neither COCO's format"),
        ("instances", '"images"', '"photos"', "not in COCO's format"),
        ("captions", '"caption"', '"text"', 'has no "caption"'),
        ("captions", '"image_id": 1', '"image_id": "1"', "no image has: '1'"),
        ("captions", '"id": 2', '"id": 1', "share the id 1"),
        ("captions", "dev1.jpg", "lost.jpg", r"lacks 1 photo: lost\.jpg"),
        ("instances", "[20, ", "[", "does not allow"),
        ("instances", "[20, ", "[NaN, ", "does not allow"),
        ("instances", '"category_id": 5', '"category_id": 6', "category_id 6"),
    ],
)
def test_damaged_coco_names_the_file_and_the_cause(tmp_path, kind, old, new, message):
    make_coco(tmp_path, "dev")
    edit(tmp_path / f"annotations/{kind}_dev.json", old, new)
    with pytest.raises(SeesayError, match=rf"{kind}_dev\.json.*{message}"):
        read_dataset(tmp_path)


def test_a_data_set_without_its_photos_says_where_they_go(tmp_path):
    make_coco(tmp_path, "dev", photos="elsewhere")
    with pytest.raises(SeesayError, match=r"none of its 2 dev photos.*put them in .*dev$"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(("name", "message"), [(".", "holds neither"), ("absent", "cannot be read")])
def test_paths_that_are_no_data_set(tmp_path, name, message):
    with pytest.raises(SeesayError, match=message):
        read_dataset(tmp_path / name)


def test_an_unknown_split_is_refused():
    with pytest.raises(SeesayError, match="train, dev, test"):
        split_by_photo("empty", []).split("name")


@quick
@given(st.lists(st.integers(0, 99), unique=True))
def test_the_seeded_split_is_a_partition_whatever_the_order(numbers):
    examples = [Example(Path(f"{number}.jpg"), ("a dog",)) for number in numbers]
    splits = names(split_by_photo("any", examples))
    assert sorted(name for split in splits for name in split) == sorted(e.path.name for e in examples)
    assert names(split_by_photo("any", examples[::-1])) == [split[::-1] for split in splits]


@quick
@given(st.tuples(*[st.floats(-50, 500)] * 4), st.integers(1, 400), st.integers(1, 400))
def test_boxes_lie_inside_the_photo(pixels, width, height):
    if box := fractional_box(pixels, width, height):
        assert 0 <= box[0] < box[2] <= 1 and 0 <= box[1] < box[3] <= 1
