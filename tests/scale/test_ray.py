import ipaddress
import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

import seesay
from seesay.cluster import workers
from seesay.cluster.indexing import Indexing, with_copies_together
from seesay.cluster.workers import Pool
from seesay.data.folders import PhotoFile, find_photos
from seesay.retrieval.intake import Intake
from tests.scale.stores import PATIENCE, numbered, scene, shard
from tests.test_index import counts


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@contextmanager
def running(*arguments, **options):
    """Whatever happens, neither the process nor its children outlive the block."""
    with psutil.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process
        finally:
            family = [*process.children(recursive=True), process] if is_running(process) else []
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            wait_until(lambda: not any(map(is_running, family)))


@pytest.fixture(scope="module")
def ray_settings(s3_server, toy_model):
    """Ray's sockets need a short path. On a busy machine, its nodes must not be taken for dead."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, pytest.MonkeyPatch.context() as patch:
        settings = {
            "PYTHONPATH": Path(__file__).parents[2],
            "RAY_TMPDIR": scratch,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": "test",  # Or Ray would write one into the home folder.
            "RAY_PROMETHEUS_HOST": f"http://127.0.0.1:{s3_server.port}",  # Where Ray Data's statistics would ask.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0,
            "RAY_health_check_failure_threshold": 100,
            "RAY_raylet_start_wait_time_s": PATIENCE,
            "RAY_worker_register_timeout_seconds": PATIENCE,
            "RAY_agent_register_timeout_ms": 1000 * PATIENCE,
            "RAY_memory_monitor_refresh_ms": 0,
        }
        for name, value in settings.items():
            patch.setenv(name, str(value))
        yield


@pytest.fixture(scope="module")
def cluster(ray_settings):
    with running("-m", "tests.scale.two_nodes", stdin=subprocess.PIPE) as process:
        process.address = process.stdout.readline().strip()
        assert process.address.startswith("127.0.0.1:")
        yield process


def driver(app, folder, address):
    options = ["--model", app.model.folder, "--index", app.index_folder, "--device", "cpu", "--json"]
    return running("-m", "seesay", "index", folder, "--ray", address, *options)


def stored(app):
    """Each path's content, date and record, and how many records there are."""
    with closing(sqlite3.connect(app.index_folder / "index.sqlite", PATIENCE)) as index:
        rows = index.execute("SELECT path, content, taken, record FROM photos JOIN regions USING (content)").fetchall()
        return {row[0].decode(): row[1:] for row in rows}, index.execute("SELECT count(*) FROM regions").fetchone()[0]


def downloader(s3, url, family):
    """The process whose download of `url` is being held."""
    port = wait_until(lambda: s3.downloads(url))[-1].client_port
    for process in family.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if any(each.laddr.port == port for each in process.net_connections()):
                return process
    raise AssertionError(f"no worker is downloading {url}")


def test_after_a_worker_and_then_the_driver_are_killed_the_index_is_one_process_s(app, cluster, s3, bucket, tmp_path):
    for number in range(100):
        bucket.put(f"{number:03}.jpg", scene(number))
    bucket.put("copy.jpg", scene(5))
    bad = bucket.put("bad.jpg", b"not a photo")
    bucket.put("set/000.tar", shard(numbered(range(200, 205)) | {"bad.png": b"nor this"}))
    with seesay.Seesay(app.model.folder, tmp_path / "alone", "cpu") as alone:
        assert counts(alone.index(bucket.url)) == (106, 0, 0, 0, 2)
    bucket.put("set/001.tar", shard(numbered(range(205, 210))))
    s3.requests.clear()
    s3.hold(held := f"{bucket.url}/000.jpg")
    with driver(app, bucket.url, cluster.address) as killed:
        worker = downloader(s3, held, cluster)
        worker.kill()
        wait_until(lambda: len(s3.downloads(held)) > 1 and stored(app)[0])
        successor = downloader(s3, held, cluster)
        killed.kill()
    s3.release_all()
    done = stored(app)[0]
    assert held not in done
    assert len(app.search("red", k=999).results) == len(done)
    wait_until(lambda: not is_running(successor))
    s3.requests.clear()
    report = app.index(bucket.url, ray=cluster.address)
    assert counts(report) == (111 - len(done), len(done), 0, 0, 2)
    assert {failure.path for failure in report.failures} == {bad, f"{bucket.url}/set/000.tar/bad.png"}
    assert done.keys().isdisjoint(each.url for each in s3.downloads())
    with alone:
        alone.index(bucket.url)
        assert stored(app) == stored(alone)
        assert (len(stored(app)[0]), stored(app)[1]) == (111, 110)
        assert app.search("a red block", k=20) == alone.search("a red block", k=20)


def test_captions_are_one_process_s_in_order_from_workers_without_the_model_folder(
    app, cluster, bucket, photos, tmp_path, monkeypatch
):
    app.index(photos / "more")
    for number in range(40):
        (photos / f"{number}.jpg").write_bytes(scene(number))
    url = bucket.put("0.tar", shard({"z.jpg": scene(50), "bad.jpg": b"?", "a.jpg": scene(51)}))
    monkeypatch.chdir(tmp_path)
    paths = ["photos", url, "none.jpg", bucket.put("last.jpg", scene(52))]
    with seesay.Seesay(shutil.copytree(app.model.folder, tmp_path / "model"), app.index_folder, "cpu") as other:
        other.model.part("captioner")
        shutil.rmtree(tmp_path / "model")
        other.model.encoder.encode_pixels = None
        spread = list(other.caption_many(paths, regions=True, n_best=2, ray=cluster.address))
    assert spread == list(app.caption_many(paths, regions=True, n_best=2))
    assert [Path(each.path).name for each in spread[-5:]] == ["z.jpg", "bad.jpg", "a.jpg", "none.jpg", "last.jpg"]


def test_a_local_cluster_keeps_to_loopback_prints_nothing_and_ends(app, ray_settings, s3, bucket, monkeypatch):
    monkeypatch.delenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER")
    gate = s3.hold(url := bucket.put("a.jpg", scene(1)))
    with driver(app, bucket.url, "local") as process:
        downloader(s3, url, process)
        family, addresses = process.children(recursive=True), set()
        for member in (process, *family):
            with suppress(psutil.NoSuchProcess):
                assert not any(part.endswith("dashboard.py") or "UsageCollection" in part for part in member.cmdline())
                sockets = member.net_connections()
                addresses |= {(member.name(), end.ip) for each in sockets for end in (each.laddr, each.raddr) if end}
        gate.set()
        assert json.loads(process.communicate(timeout=PATIENCE)[0])["added"] == 1
    assert all(each.url.startswith(bucket.url) for each in s3.requests)
    assert "raylet" in dict(addresses)
    assert [each for each in addresses if not ipaddress.ip_address(each[1].removeprefix("::ffff:")).is_loopback] == []
    wait_until(lambda: not any(map(is_running, family)))


def test_a_worker_encodes_neither_what_the_index_has_nor_a_copy(app, photos, monkeypatch):
    app.index(photos / "more")
    shutil.copy(photos / "red-blue.jpg", photos / "z.jpg")
    with app._open_store().reading():
        work = Indexing(app._open_store().contents(app.model.detector.fingerprint), 32)
    batches, encode = [], app.model.encoder.encode_pixels
    monkeypatch.setattr(
        app.model.encoder, "encode_pixels", lambda pixels: batches.append(len(pixels)) or encode(pixels)
    )
    (outcomes,) = work(app.model, find_photos(photos).photos)
    assert (batches, [each.record is None for each in outcomes]) == ([2], [True, False, False, False])


def test_a_photo_that_a_worker_cannot_see_stays_in_the_index(app, photos):
    intake = Intake(app.model.detector, lambda _: False, 1, threading.Event())
    ((skipped,),) = intake.outcomes([PhotoFile(str(photos / "elsewhere.jpg"), 1, 1)])
    assert (skipped.stays, skipped.error) == (True, f"{photos}/elsewhere.jpg: no such file")


def test_copies_share_a_job_and_no_photo_is_left_out():
    files = [PhotoFile(str(number), size, 0) for number, size in enumerate([1, 2, 3, 3, 1, 4, 4, 4, 4])]
    assert [[file.size for file in job] for job in with_copies_together(files, 3)] == [[1, 1, 2], [3, 3], [4] * 3, [4]]


def test_many_jobs_go_in_waves(monkeypatch):
    monkeypatch.setattr(workers, "_MOST_BYTES_A_WAVE", 250)
    assert list(map(len, workers._waves([bytes(100)] * 7))) == [3, 3, 1]


@pytest.mark.parametrize(
    ("nodes", "may_use_gpus", "pool"),
    [
        ([{}, {"CPU": 64}, {"CPU": 16}], True, (10, 8, False)),
        ([{"CPU": 2}, {"CPU": 5}], True, (3, 2, False)),
        ([{"CPU": 4}, {"CPU": 24, "GPU": 4}, {"CPU": 8, "GPU": 1}], True, (5, 6, True)),
        ([{"CPU": 16, "GPU": 4}], False, (2, 8, False)),
    ],
)
def test_workers_fit_the_cluster(nodes, may_use_gpus, pool):
    assert Pool.fitting(nodes, may_use_gpus) == pool


def test_a_wrong_address_or_a_missing_extra_gets_one_clear_line(cli, photos, s3, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address, status, message in [
            (f"127.0.0.1:{unused.getsockname()[1]}", 1, "connection refused"),
            (f"127.0.0.1:{s3.port}", 1, "something else listens there"),
            ("ray://head:10001", 2, "HOST:PORT"),
        ]:
            for command in ("index", "caption"):
                result = cli(command, photos, "--ray", address)
                assert (result.status, message in result.errors[-1]) == (status, True)
    monkeypatch.setitem(sys.modules, "ray", None)
    assert cli("index", photos, "--ray", "local").errors == ['seesay: --ray needs Ray Data: pip install "ray[data]"']
