"""The store as DVC versions and shares it: zip files in data/packs, one for each sweep.

DVC makes an output equal to what dvc.lock says, and so would delete the fits of an interrupted
sweep, or of another branch. Hence the store is no output and only grows, and the packs are a copy.
A pack never changes, so each fit is cached and pushed once, and DVC has few files to hash.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4
from zipfile import BadZipFile, ZipFile

from dosa._utils.errors import InputError
from dosa._utils.files import atomic_write
from dosa_pipeline.storage.store import Store
from dosa_pipeline.storage.workspace import workspace


def pack_store(root: Path) -> None:
    """Add a pack with all of the store that the packs lack, or hold in another version."""
    store, folder = Store(root), root / "data" / "packs"
    folder.mkdir(parents=True, exist_ok=True)
    packed: dict[str, int] = {}
    for path in _packs(root):
        with _opened(path) as pack:
            packed |= {member.filename: member.CRC for member in pack.infolist()}
    files = _shared_files(store)
    new = [
        name for name, path in files.items() if packed.get(name) != zlib.crc32(path.read_bytes())
    ]
    if not new:
        return
    # Names sort by age, so that a repeated fit wins over the first.
    path = folder / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid4().hex[:8]}.zip"
    with atomic_write(path) as file, ZipFile(file, "w", strict_timestamps=False) as pack:
        for name in new:
            if files[name].parent == store.fits:
                store.read(files[name].stem)  # a damaged fit must not come back from a pack
            pack.write(files[name], name)


def gather_store(root: Path) -> None:
    """Give the store what it lacks, from the packs and, in a queued experiment, the workspace."""
    store = Store(root)
    store.fits.mkdir(parents=True, exist_ok=True)  # dvc.yaml has stages depend on it
    held = set(_shared_files(store))

    def keep(name: str, content: bytes) -> None:
        with atomic_write(store.folder / name) as file:
            file.write(content)
        held.add(name)

    for name, path in _shared_files(Store(workspace(root))).items():
        if name not in held:
            keep(name, path.read_bytes())
    for path in reversed(_packs(root)):
        with _opened(path) as pack:
            for name in sorted(set(pack.namelist()) - held):
                if Path(name).anchor or ".." in Path(name).parts:
                    raise BadZipFile
                keep(name, pack.read(name))


def _packs(root: Path) -> list[Path]:
    return sorted((root / "data" / "packs").glob("[!.]*.zip"))


def _shared_files(store: Store) -> dict[str, Path]:
    """The files in the store's folders. Those at its top describe one sweep on one machine."""
    paths = sorted(store.folder.glob("*/[!.]*"))
    return {f"{path.parent.name}/{path.name}": path for path in paths}


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as pack:
            yield pack
    except BadZipFile:
        raise InputError(
            f"{path} is damaged. Delete it, then `dvc pull` fetches it anew, or `dvc repro` "
            "repeats the fits that only it held."
        ) from None
