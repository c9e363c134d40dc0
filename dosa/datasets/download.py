"""Getting pinned files, from a mirror folder or else from their URLs."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import requests
from tqdm import tqdm

from dosa._utils.errors import InputError
from dosa._utils.files import atomic_write

TIMEOUT_SECONDS = 20.0
RETRY_PAUSES_SECONDS = (0.5, 2.0)
_LARGEST_DOWNLOAD = 2**28  # for a file whose size is not pinned


class UnavailableError(InputError):
    """A data set is in no local folder and cannot be downloaded now."""


@dataclass(frozen=True)
class RemoteFile:
    name: str
    url: str
    size: int | None = None
    sha256: str | None = None
    git_blob_sha1: str | None = None

    @property
    def checksum(self) -> str:
        return f"sha256:{self.sha256}" if self.sha256 else f"git-blob:{self.git_blob_sha1}"

    def matches(self, content: bytes) -> bool:
        if self.sha256:
            return hashlib.sha256(content).hexdigest() == self.sha256
        return _blob_hash(content) == self.git_blob_sha1


def git_blob_sha1(path: Path) -> str:
    """What ``git hash-object`` prints for the file."""
    return _blob_hash(path.read_bytes())


def fetch(files: Iterable[RemoteFile], folder: Path) -> None:
    """See that `folder` holds each file, verified. A damaged copy there is replaced."""
    for file in files:
        target = folder / file.name
        if target.is_file() and file.matches(target.read_bytes()):
            continue
        mirror = os.environ.get("DOSA_DATA_MIRROR")
        with atomic_write(target) as partial:
            if mirror and (mirrored := Path(mirror, file.name)).is_file():
                origin = str(mirrored)
                with mirrored.open("rb") as source:
                    shutil.copyfileobj(source, partial)
            else:
                origin = file.url
                _download(file, partial)
            partial.seek(0)
            if not file.matches(partial.read()):
                raise InputError(
                    f"{origin} does not have the checksum {file.checksum}, so it is not the "
                    f"expected file. Put a true copy of {file.name} in the folder that "
                    "DOSA_DATA_MIRROR names."
                )


def _blob_hash(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


def _download(file: RemoteFile, sink: BinaryIO) -> None:
    reason = "DOSA_OFFLINE forbids downloads"
    if os.environ.get("DOSA_OFFLINE", "").lower() in ("", "0", "false", "no"):
        for pause in (0.0, *RETRY_PAUSES_SECONDS):
            time.sleep(pause)
            try:
                return _download_once(file, sink)
            except requests.HTTPError as error:
                status = getattr(error.response, "status_code", 500)
                reason = f"the server answered {status}"
                if status < 500 and status not in (408, 429):
                    break
            except requests.Timeout:
                reason = f"the server did not answer in {TIMEOUT_SECONDS:g} s"
            except requests.exceptions.ChunkedEncodingError:
                reason = "the download was cut short"
            except requests.RequestException:
                reason = "the connection failed"
    raise UnavailableError(
        f"Cannot get {file.name}: {reason}. Try again later, or save {file.url} "
        "in the folder that DOSA_DATA_MIRROR names."
    )


def _download_once(file: RemoteFile, sink: BinaryIO) -> None:
    sink.seek(0)
    sink.truncate()
    with requests.get(file.url, stream=True, timeout=TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        with tqdm(
            desc=file.name, total=file.size, unit="B", unit_scale=True, leave=False, disable=None
        ) as progress:
            for chunk in response.iter_content(2**16):
                progress.update(sink.write(chunk))
                if sink.tell() > (file.size or _LARGEST_DOWNLOAD):
                    return  # too long to be the file, as its checksum will show
    # Without a Content-Length, a dropped connection looks like the end of the file.
    if "Content-Length" not in response.headers and sink.tell() < (file.size or 0):
        raise requests.exceptions.ChunkedEncodingError
