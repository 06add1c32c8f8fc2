import os
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seesay import Caption, write_sidecars
from seesay.export.text import one_line
from seesay.export.xmp import with_description
from tests.export.texts import any_text

RDF, DC = "http://www.w3.org/1999/02/22-rdf-syntax-ns#", "http://purl.org/dc/elements/1.1/"
NOBODY = 65534
NAMESAKES = ["x.jpg", "x.JPG", "X.jpg", "x.png", "X.png", "x.cr2", "X.CR2", "x.nef"]


def packet(inside):
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        f'<r:RDF xmlns:r="{RDF}" xmlns:d="{DC}" xmlns:e="urn:edits">{inside}</r:RDF></x:xmpmeta>\n<?xpacket end="w"?>'
    ).encode()


def descriptions(xmp):
    items = ElementTree.fromstring(xmp).findall("*/*/d:description/r:Alt/r:li", {"r": RDF, "d": DC})
    return [(*item.attrib.values(), item.text or "") for item in items]


def photos_named(folder, *names):
    for name in names:
        (folder / name).touch()
    return [Caption(str(folder / name), f"about {name}", []) for name in names]


@given(any_text, any_text)
def test_xmp_is_valid_for_any_text_and_rewriting_leaves_no_trace(first, second):
    xmp = with_description(with_description(b"", first), second)
    assert descriptions(xmp) == [("x-default", one_line(second))]
    assert xmp == with_description(b"", second)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", ""),
        ('<r:Description e:Rating="5" e:Note="a&#xA;b > é"/>', '<r:Description e:Rating="5" e:Note="a&#xA;b > é">'),
        ("<r:Description xmlns:f='urn:f' f:a='1' d:description='old' f:b='2'/>", "xmlns:f='urn:f' f:a='1' f:b='2'>"),
        ("<r:Description><d:description>old</d:description><!-- é --><e:a/></r:Description>", "<!-- é --><e:a/>"),
        ("<r:Description/><r:Description><d:description/><e:a>1</e:a></r:Description>", "<r:Description><e:a>1</e:a>"),
        (
            "<r:Description><e:Face><r:Description><d:description>Ann</d:description></r:Description></e:Face>"
            "</r:Description>",
            "<e:Face><r:Description><d:description>Ann</d:description></r:Description></e:Face>",
        ),
    ],
)
def test_the_rest_of_an_xmp_file_keeps_its_bytes(before, after):
    xmp = with_description(packet(before), "new")
    assert descriptions(xmp) == [("x-default", "new")]
    assert after.encode() in xmp and b"old" not in xmp
    assert xmp.startswith(packet("")[:150]) and xmp.endswith(b'<?xpacket end="w"?>')


def test_descriptions_in_other_languages_are_kept():
    items = '<r:li xml:lang="x-default">old</r:li><r:li xml:lang="fr">un é &amp;\nb</r:li>'
    xmp = packet(f"<r:Description><d:description><r:Alt>{items}</r:Alt></d:description></r:Description>")
    assert descriptions(with_description(xmp, "new")) == [("x-default", "new"), ("fr", "un é &\nb")]


@pytest.mark.parametrize(
    "theirs", [b"notes", b"<a/>", packet("")[:-40], b"<!DOCTYPE a>" + packet(""), packet("").decode().encode("utf-16")]
)
def test_an_xmp_file_that_cannot_be_understood_is_never_replaced(tmp_path, theirs):
    (tmp_path / "x.jpg.xmp").write_bytes(theirs)
    (failure,) = write_sidecars(photos_named(tmp_path, "x.jpg"), "xmp", overwrite=True).failures
    assert "cannot write x.jpg.xmp" in failure.error
    assert (tmp_path / "x.jpg.xmp").read_bytes() == theirs


@pytest.mark.parametrize(
    ("kind", "names", "present", "sidecars"),
    [
        ("txt", ["x.jpg", "y.2.PNG"], [], ["x.txt", "y.2.txt"]),
        ("txt", ["x.jpg"], ["X.png"], ["x.jpg.txt"]),
        ("txt", ["x.txt"], [], ["x.txt.txt"]),
        ("xmp", ["x.CR2", "x.jpg", "y.jpg"], [], ["x.xmp", "x.jpg.xmp", "y.jpg.xmp"]),
        ("xmp", ["x.cr2", "x.dng"], [], ["x.cr2.xmp", "x.dng.xmp"]),
        ("xmp", ["x.nef", "y.jpg", "z.nef"], ["x.nef.xmp", "y.xmp", "z.XMP"], ["x.nef.xmp", "y.xmp", "z.XMP"]),
    ],
)
def test_sidecars_are_named_as_other_programs_expect(tmp_path, kind, names, present, sidecars):
    photos_named(tmp_path, *present)
    report = write_sidecars(photos_named(tmp_path, *names), kind, overwrite=True)
    assert [Path(file).name.lower() for file in report.written] == [name.lower() for name in sidecars]


@given(
    st.lists(st.sampled_from(NAMESAKES), min_size=2, max_size=4, unique=True),
    st.sampled_from(["txt", "xmp"]),
    st.booleans(),
    st.booleans(),
)
def test_photos_that_share_a_stem_lose_no_caption_in_separate_runs(names, kind, overwrite, arrive_one_by_one):
    with tempfile.TemporaryDirectory() as folder:
        photos_named(Path(folder), *([] if arrive_one_by_one else names))
        files = [write_sidecars(photos_named(Path(folder), name), kind, overwrite).written[0] for name in names]
        assert all(f"about {name}" in Path(file).read_text() for name, file in zip(names, files, strict=True))


def test_photos_named_after_other_photos_get_their_own_sidecars(tmp_path):
    written = write_sidecars(photos_named(tmp_path, "x.jpg", "x.png", "x.jpg.png")).written
    assert [Path(file).name for file in written] == ["x.jpg.txt", "x.png.txt", "x.jpg.png.txt"]


def test_an_existing_sidecar_is_replaced_only_when_asked_and_never_through_a_link(tmp_path):
    photos = photos_named(tmp_path, "x.jpg", "y.jpg")
    (tmp_path / "x.txt").write_text("mine")
    (tmp_path / "x.txt").chmod(0o600)
    (tmp_path / "y.txt").symlink_to("y.jpg")
    report = write_sidecars(photos + photos)
    assert (report.written, len(report.kept), (tmp_path / "x.txt").read_text()) == ([], 2, "mine")
    assert [failure.path for failure in write_sidecars(photos, overwrite=True).failures] == [photos[1].path]
    assert ((tmp_path / "x.txt").read_text(), (tmp_path / "y.jpg").read_text()) == ("about x.jpg\n", "")
    assert (tmp_path / "x.txt").stat().st_mode & 0o777 == 0o600


def test_a_read_only_folder_fails_photo_by_photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photos, user = photos_named(Path(), "x.jpg", "y.jpg"), os.geteuid()
    tmp_path.chmod(0o555)
    os.seteuid(user or NOBODY)
    try:
        report = write_sidecars(photos)
    finally:
        os.seteuid(user)
        tmp_path.chmod(0o700)
    assert [failure.error for failure in report.failures] == [
        f"{name}.jpg: cannot write {name}.txt: permission denied" for name in "xy"
    ]
