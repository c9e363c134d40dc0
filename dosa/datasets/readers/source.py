"""Opening a file: compression, text encoding, line ends and size."""

import bz2
import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from tqdm import tqdm

from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.readers.table import line_error

_CHUNK = 2**20
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


@dataclass
class Source:
    """An open file, decompressed. `n_lines` and `encoding` are settled by `check_text`."""

    path: Path
    file: IO[bytes]
    encoding: str | None = None
    n_lines: int = 0
    notes: list[str] = field(default_factory=list)

    def head(self, size: int = 4096) -> bytes:
        self.file.seek(0)
        return self.file.read(size)

    def lines(self) -> Iterator[str]:
        """The lines from the start, each ended by a plain newline whatever the file uses."""
        self.file.seek(0)
        text = io.TextIOWrapper(self.file, self.encoding)
        try:
            yield text.readline().lstrip("\ufeff")
            with tqdm(
                desc=self.path.name, total=self.n_lines, delay=2, leave=False, disable=None
            ) as progress:
                while batch := text.readlines(2**16):
                    batch[-1] = batch[-1].rstrip("\x1a")  # how DOS programs end a file
                    yield from batch
                    progress.update(len(batch))
        finally:
            if not self.file.closed:
                text.detach()

    def check_text(self) -> None:
        """Go through the file once, so that no reader meets a bad byte or an endless line."""
        stated = self.encoding or _evident_encoding(self.head())
        for encoding in [stated] if stated else ["utf-8", "cp1252"]:
            try:
                self._scan(encoding)
            except UnicodeError as error:
                seen = getattr(error, "object", b"")
                before = seen[: getattr(error, "start", 0)].decode(encoding, "ignore")
                line = self.n_lines + before.count("\n")
                if not seen.decode("utf-8", "ignore").isascii():
                    break  # UTF-8 in part, which another encoding would garble
            else:
                if encoding == "cp1252" and not stated:
                    self.notes.append("The file is not UTF-8, and was read as Windows-1252.")
                self.encoding = encoding
                return
        reason = f"this is not {encoding} text. Save the file as UTF-8, or state its --encoding."
        raise line_error(self.path, line, reason)

    def _scan(self, encoding: str) -> None:
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), True)
        self.file.seek(0)
        self.n_lines, open_line = 1, 0
        while chunk := self.file.read(_CHUNK):
            text = decoder.decode(chunk)
            if "\0" in text:
                line = self.n_lines + text.count("\n", 0, text.index("\0"))
                reason = "there is a zero byte, so the file is damaged or is not text."
                raise line_error(self.path, line, reason)
            self.n_lines += text.count("\n")
            open_line = len(text) - text.rfind("\n") if "\n" in text else open_line + len(text)
            limits.check(self.path, open_line, limits.LINE_BYTES, "characters in a line")
        decoder.decode(b"", final=True)


@contextmanager
def open_source(path: Path, encoding: str | None = None) -> Iterator[Source]:
    """Open `path`. Compression is told from the content, and undone into a temporary file."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    with file:
        start = file.peek(10)
        unpacked: io.BufferedIOBase = file
        if start.startswith(b"\x1f\x8b"):
            unpacked = gzip.GzipFile(fileobj=file)
        elif start.startswith(b"BZh") and start[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
            unpacked = bz2.BZ2File(file)
        elif file.seekable():
            limits.check(path, file.seek(0, io.SEEK_END), limits.BYTES, "bytes")
            yield Source(path, file, encoding)
            return
        with TemporaryFile() as copy:
            try:
                while chunk := unpacked.read(_CHUNK):
                    size = copy.tell() + len(chunk)
                    limits.check(path, size, limits.BYTES, "bytes, decompressed")
                    copy.write(chunk)
            except (OSError, EOFError, zlib.error) as error:
                raise InputError(f"Cannot decompress {path}: {error}. Get a new copy.") from None
            yield Source(path, copy, encoding)


def _evident_encoding(head: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(even - odd) > len(head) / 4:  # Latin letters in UTF-16
        return "utf-16-be" if even > odd else "utf-16-le"
    return None
