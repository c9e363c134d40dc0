"""Opening a file: compression, text encoding, line ends and size."""

import bz2
import codecs
import gzip
import io
import lzma
import math
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from tqdm import tqdm

from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.options import COMPRESSION_SUFFIX
from dosa.datasets.readers.table import line_error, listed

_CHUNK = 2**20
_COMPRESSIONS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh.(1AY&SY|\x17rE8P\x90)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
_MARKED_ENCODINGS = ["utf_16", "utf_32"]  # tried only on a byte-order mark
_SYSTEM_FILE = re.compile(r"__MACOSX/.*|(.*/)?(\.[^/]*|Thumbs\.db|)")  # or a folder


@dataclass
class Source:
    """An open file, decompressed. `n_lines` and `encoding` are settled by `check_text`.

    `member` is the name that the file has within a zip archive.
    """

    path: Path
    file: IO[bytes]
    encoding: str | None = None
    member: str = ""
    n_lines: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def suffix(self) -> str:
        name = (self.member or self.path.name).lower()
        return Path(re.sub(f"{COMPRESSION_SUFFIX}$", "", name)).suffix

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

    def check_text(self, *, limits_lines: bool = True) -> None:
        """Go through the file once, so that no reader meets a bad byte or an endless line."""
        if self.encoding is None:
            self.encoding = self._find_encoding()
            if self.encoding == "cp1252":
                self.notes.append("The file is not UTF-8, and was read as Windows-1252.")
        try:
            self._scan(self.encoding, limits_lines)
        except UnicodeError as error:
            seen = getattr(error, "object", b"")[: getattr(error, "start", 0)]
            line = self.n_lines + seen.decode(self.encoding, "ignore").count("\n")
            reason = f"this is not {self.encoding} text. Save it as UTF-8, or state its --encoding."
            raise line_error(self.path, line, reason) from None

    def _find_encoding(self) -> str:
        """By the first lines that are not plain ASCII. More candidates would garble short files."""
        self.file.seek(0)
        chunks = iter(lambda: self.file.read(_CHUNK) + self.file.readline(_CHUNK), b"")
        sample = next((chunk for chunk in chunks if not chunk.isascii() or b"\0" in chunk), b"")
        if abs(sample[::2].count(0) - sample[1::2].count(0)) > len(sample) / 8:
            candidates = [*_MARKED_ENCODINGS, "utf_16_le", "utf_16_be"]
        elif sample.isascii() or _has_utf_8(sample):
            return "utf-8"  # if only in part, that is an error: Windows-1252 would garble it
        else:
            candidates = [*_MARKED_ENCODINGS, "cp1252"]
        from charset_normalizer import from_bytes

        sample += self.file.read(-len(sample) % 4)
        best = from_bytes(sample, cp_isolation=candidates, threshold=math.inf).best()
        return codecs.lookup(best.encoding if best else "cp1252").name

    def _scan(self, encoding: str, limits_lines: bool) -> None:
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
            if limits_lines:
                limits.check(self.path, open_line, limits.LINE_BYTES, "characters in a line")
        decoder.decode(b"", final=True)


@contextmanager
def open_source(path: Path, encoding: str | None = None) -> Iterator[Source]:
    """Open `path`. Compression is told from the content, and undone into a temporary file."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    with file, ExitStack() as stack:
        source = Source(path, file, encoding)
        start = file.peek(10)
        unpack = next((how for mark, how in _COMPRESSIONS.items() if re.match(mark, start)), None)
        if unpack or not file.seekable():
            source.file = stack.enter_context(_copied(path, unpack(file) if unpack else file))
        limits.check(path, source.file.seek(0, io.SEEK_END), limits.BYTES, "bytes")
        if source.head(2) == b"PK" and source.head(4)[2:] in (b"\3\4", b"\5\6"):
            with refusing_damage(path, "a zip archive"), open_zip(path, source.file) as archive:
                if zipped_format(archive) is None:
                    source.member = _only_member(path, archive)
                    source.file = stack.enter_context(_copied(path, archive.open(source.member)))
        yield source


def open_zip(path: Path, file: IO[bytes]) -> zipfile.ZipFile:
    """zipfile gives no more of a member than it declares, so the declared sizes are checked."""
    archive = zipfile.ZipFile(file)
    size = sum(member.file_size for member in archive.infolist())
    limits.check(path, size, limits.BYTES, "bytes, decompressed")
    return archive


def zipped_format(archive: zipfile.ZipFile) -> str | None:
    """The formats that are zip archives themselves."""
    names = archive.namelist()
    if "[Content_Types].xml" in names or "mimetype" in names:
        return "excel"
    return "npz" if names and all(name.endswith(".npy") for name in names) else None


@contextmanager
def refusing_damage(path: Path, kind: str) -> Iterator[None]:
    """Libraries raise a dozen kinds of error on a damaged file, and a Rust panic is none."""
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        reason = " ".join(str(error).split())[:300]
        raise InputError(
            f"{path} is damaged or is not {kind} ({reason}). Get a new copy."
        ) from None


def _only_member(path: Path, archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not _SYSTEM_FILE.fullmatch(name)]
    if len(names) != 1:
        raise InputError(
            f"{path} holds {listed(names) or 'nothing'}, but a zip archive is read only if "
            "it holds one file. Unpack it, and give the data file."
        )
    if archive.getinfo(names[0]).flag_bits & 1:
        raise InputError(f"{path} has a password. Unpack it, and give the data file.")
    return names[0]


@contextmanager
def _copied(path: Path, stream: IO[bytes]) -> Iterator[IO[bytes]]:
    with TemporaryFile() as copy:
        with refusing_damage(path, "the archive that it seems to be"):
            while chunk := stream.read(_CHUNK):
                limits.check(path, copy.tell() + len(chunk), limits.BYTES, "bytes, decompressed")
                copy.write(chunk)
        yield copy


def _has_utf_8(sample: bytes) -> bool:
    """After the byte-order mark of UTF-16 or UTF-32, bytes can look like UTF-8 by chance."""
    return sample[0] not in b"\0\xfe\xff" and not sample.decode("utf-8", "ignore").isascii()
