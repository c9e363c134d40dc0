import hashlib
import subprocess
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from dosa._utils.errors import InputError
from dosa.datasets import UnavailableError, download
from dosa.datasets.download import RemoteFile, fetch

CONTENT = b"0123456789" * 20_000
PAGE = b"\n<!DOCTYPE html><title>Blocked by your administrator</title>"


class Handler(BaseHTTPRequestHandler):
    """Plays the server's script, a step for each request, and then answers properly."""

    def do_GET(self):
        self.server.requests += 1
        step = self.server.script.pop(0) if self.server.script else "whole"
        if step == "silent":
            self.server.closing.wait()
            return
        body = {"wrong": CONTENT[::-1], "page": PAGE}.get(step, CONTENT)
        self.send_response(step if isinstance(step, int) else 200)
        if step != "cut, no length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100_000] if str(step).startswith("cut") else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("DOSA_OFFLINE")
    monkeypatch.delenv("DOSA_DATA_MIRROR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "RETRY_PAUSES_SECONDS", (0, 0))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests, server.closing = [], 0, threading.Event()
        server.handle_error = lambda *_: None  # a client that hangs up is part of some scripts
        url = f"http://127.0.0.1:{server.server_port}/set.arff"
        server.file = RemoteFile("set.arff", url, len(CONTENT), hashlib.sha256(CONTENT).hexdigest())
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.closing.set()
        server.shutdown()


def held(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_downloads_once(server, tmp_path):
    fetch([server.file], tmp_path)
    fetch([server.file], tmp_path)
    assert held(tmp_path) == {"set.arff": CONTENT}
    assert server.requests == 1


def test_replaces_a_damaged_copy(server, tmp_path):
    (tmp_path / "set.arff").write_bytes(CONTENT[:-1])
    fetch([server.file], tmp_path)
    assert held(tmp_path) == {"set.arff": CONTENT}


@pytest.mark.parametrize("fault", [503, 429, "cut", "cut, no length"])
def test_tries_again_after_a_passing_fault(server, tmp_path, fault):
    server.script = [fault, fault]
    fetch([server.file], tmp_path)
    assert held(tmp_path) == {"set.arff": CONTENT}
    assert server.requests == 3


@pytest.mark.parametrize(
    ("script", "reason"), [([404], "answered 404"), ([500] * 3, "500"), (["cut"] * 3, "cut short")]
)
def test_a_lasting_fault_leaves_nothing_and_the_next_run_recovers(server, tmp_path, script, reason):
    server.script = list(script)
    with pytest.raises(UnavailableError, match=reason):
        fetch([server.file], tmp_path)
    assert (held(tmp_path), server.requests) == ({}, len(script))
    fetch([server.file], tmp_path)
    assert held(tmp_path) == {"set.arff": CONTENT}


def test_gives_up_on_a_silent_server(server, tmp_path, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.05)
    server.script = ["silent"] * 3
    with pytest.raises(UnavailableError, match="did not answer"):
        fetch([server.file], tmp_path)


@pytest.mark.parametrize("fault", ["wrong", "page"])
def test_other_content_counts_as_unavailable_and_is_not_kept(server, tmp_path, fault):
    server.script = [fault] * 3
    with pytest.raises(UnavailableError, match=r"checksum.*proxy"):
        fetch([server.file], tmp_path)
    assert held(tmp_path) == {}


def test_the_mirror_comes_first_and_is_verified_too(server, tmp_path, monkeypatch):
    monkeypatch.setenv("DOSA_DATA_MIRROR", str(tmp_path))
    (tmp_path / "set.arff").write_bytes(CONTENT)
    fetch([server.file], tmp_path / "good")
    assert held(tmp_path / "good") == {"set.arff": CONTENT}
    (tmp_path / "set.arff").write_bytes(b"other")
    with pytest.raises(InputError, match="checksum") as caught:
        fetch([server.file], tmp_path / "bad")
    assert not isinstance(caught.value, UnavailableError)
    (tmp_path / "set.arff").write_bytes(PAGE)
    with pytest.raises(UnavailableError, match="is a web page"):
        fetch([server.file], tmp_path / "bad")
    assert server.requests == 0


def test_offline_asks_no_server(server, tmp_path, monkeypatch):
    monkeypatch.setenv("DOSA_OFFLINE", "1")
    with pytest.raises(UnavailableError, match="DOSA_OFFLINE"):
        fetch([server.file], tmp_path)
    assert server.requests == 0


def test_a_file_pinned_by_its_git_hash(server, tmp_path):
    digest = subprocess.check_output(["git", "hash-object", "--stdin"], input=CONTENT, cwd=tmp_path)
    file = replace(server.file, size=None, sha256=None, git_blob_sha1=digest.decode().strip())
    server.script = ["wrong"] * 3
    with pytest.raises(InputError, match="checksum"):
        fetch([file], tmp_path)
    fetch([file], tmp_path)
    assert held(tmp_path) == {"set.arff": CONTENT}
