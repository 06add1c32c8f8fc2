"""An S3 server on loopback that can be watched, held up and switched off, and shards to put in it."""

import io
import logging
import tarfile
import threading
import uuid
from typing import NamedTuple

from PIL import Image

from tests import toys

PATIENCE = 400


class Request(NamedTuple):
    method: str
    url: str
    range: str | None
    client_port: int


class S3Server:
    def __init__(self):
        from moto.server import DomainDispatcherApplication, create_backend_app

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._moto = DomainDispatcherApplication(create_backend_app)
        self.requests, self.forbidden, self._gates, self.port = [], set(), {}, 0
        self.start()

    def start(self):
        from werkzeug.serving import make_server

        self._server = make_server("127.0.0.1", self.port, self._answer, threaded=True)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def hold(self, url):
        """Downloads of it wait until the returned event is set."""
        return self._gates.setdefault(url, threading.Event())

    def release_all(self):
        while self._gates:
            self._gates.popitem()[1].set()

    def downloads(self, url=""):
        return [each for each in self.requests if each.method == "GET" and each.url.startswith(url)]

    def _answer(self, environ, start_response):
        url, method = "s3:/" + environ["PATH_INFO"], environ["REQUEST_METHOD"]
        if "list-type" not in environ["QUERY_STRING"]:
            self.requests.append(Request(method, url, environ.get("HTTP_RANGE"), int(environ["REMOTE_PORT"])))
        if method == "GET" and (gate := self._gates.get(url)):
            gate.wait(PATIENCE)
        if method == "GET" and url in self.forbidden:
            start_response("403 Forbidden", [])
            return [b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"]
        return self._moto(environ, start_response)


class Bucket:
    def __init__(self, client):
        self._client, self._name = client, uuid.uuid4().hex
        self.url = f"s3://{self._name}"
        client.create_bucket(Bucket=self._name)

    def put(self, key, content):
        self._client.put_object(Bucket=self._name, Key=key, Body=content, ACL="public-read")
        return f"{self.url}/{key}"

    def delete(self, key):
        self._client.delete_object(Bucket=self._name, Key=key)


def scene(number, kind="JPEG"):
    """The bytes of a photo that no other number gives."""
    colours = list(toys.COLOURS.values())
    image = Image.new("RGB", (96, 64), colours[number % 4])
    image.paste(colours[(number + 1) % 4], (0, 0, 8 + number % 80, 8 + number // 80 * 8))
    image.save(file := io.BytesIO(), kind)
    return file.getvalue()


def shard(members):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mtime = len(content), 1_600_000_000
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def numbered(numbers):
    """As WebDataset lays them out: each photo with its text."""
    return {f"{n:04}.{ending}": content for n in numbers for ending, content in (("jpg", scene(n)), ("txt", b"a"))}
