"""Getting pinned files, from a mirror folder or else from their URLs."""

import hashlib
import os
import sys
import time
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from dosa._utils.errors import InputError
from dosa._utils.files import atomic_write

TIMEOUT_SECONDS = 20.0
RETRY_PAUSES_SECONDS = (0.5, 2.0)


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
        mirrored = Path(mirror, file.name) if mirror else None
        with atomic_write(target) as partial:
            partial.write(
                _read_mirrored(file, mirrored)
                if mirrored and mirrored.is_file()
                else _download(file)
            )


def _blob_hash(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content, usedforsecurity=False).hexdigest()


def _read_mirrored(file: RemoteFile, path: Path) -> bytes:
    if not file.matches(content := path.read_bytes()):
        is_page = content.lstrip().startswith(b"<")  # a proxy's answer, saved by mistake
        raise (UnavailableError if is_page else InputError)(
            f"{path} {'is a web page and ' * is_page}does not have the checksum {file.checksum}. "
            f"Put a true copy of {file.name} in the folder that DOSA_DATA_MIRROR names."
        )
    return content


def _download(file: RemoteFile) -> bytes:
    """A pinned URL never changes, so other content means that something stands in the way."""
    import pooch
    import requests

    reason = "DOSA_OFFLINE forbids downloads"
    is_allowed = os.environ.get("DOSA_OFFLINE", "").lower() in ("", "0", "false", "no")
    download = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT_SECONDS)
    for pause in (0.0, *RETRY_PAUSES_SECONDS) if is_allowed else ():
        time.sleep(pause)
        try:
            download(file.url, received := BytesIO(), None)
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
        else:
            if file.matches(received.getvalue()):
                return received.getvalue()
            reason = f"what came lacks the checksum {file.checksum}, and may be a proxy's page"
    raise UnavailableError(
        f"Cannot get {file.name}: {reason}. Try again later, or save {file.url} "
        "in the folder that DOSA_DATA_MIRROR names."
    )
