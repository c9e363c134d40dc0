"""The store as DVC versions and shares it: zip files in data/packs, one for each sweep.

DVC makes an output equal to what dvc.lock says, and so would delete the fits of an interrupted
sweep, or of another branch. Hence the store is no output, and the packs are a copy of it.
A pack never changes, so each fit is cached and pushed once, and DVC has few files to hash.
"""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4
from zipfile import BadZipFile, ZipFile

from dosa._utils.errors import InputError
from dosa._utils.files import atomic_write
from dosa_pipeline.storage.formats import read_json
from dosa_pipeline.storage.store import Store, made_at
from dosa_pipeline.storage.workspace import workspace

_MEMBER = re.compile(r"\w+/[\w-]+\.\w+")


def pack_store(root: Path) -> None:
    """Add a pack with all of the store that no pack holds."""
    store, folder = Store(root), root / "data" / "packs"
    folder.mkdir(parents=True, exist_ok=True)
    packed: set[tuple[str, int]] = set()
    for path in _packs(root):
        with _opened(path) as pack:
            packed.update((member.filename, member.CRC) for member in pack.infolist())
    files, with_model = _shared_files(store), store.finished(with_model=True)
    new = {name for name, path in files.items() if (name, _checksum(path)) not in packed}
    new.update(f"models/{key}.pkl" for key in with_model if f"fits/{key}.npz" in new)
    if not new:
        return
    path = folder / f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{uuid4().hex[:8]}.zip"
    with atomic_write(path) as file, ZipFile(file, "w", strict_timestamps=False) as pack:
        for name in sorted(new):
            # These raise for a damaged file, which must not reach a colleague.
            if name.endswith(".npz"):
                store.read(files[name].stem)
            elif name.endswith(".json"):
                read_json(files[name])
            pack.write(files[name], name)


def gather_store(root: Path) -> None:
    """Give the store each fit and record that it lacks, or of which a pack has a later one.

    A queued experiment first gets those of the workspace.
    """
    store = Store(root)
    store.fits.mkdir(parents=True, exist_ok=True)  # dvc.yaml has stages depend on it
    if workspace(root) != root:
        for name, path in _shared_files(Store(workspace(root))).items():
            _save(store.folder / name, path.read_bytes())
    for path in reversed(_packs(root)):
        with _opened(path) as pack:
            _take_in(pack, store.folder)


def _take_in(pack: ZipFile, folder: Path) -> None:
    members = {member.filename: member for member in pack.infolist()}
    for name, member in members.items():
        if name.startswith("models/"):
            continue  # it goes with its fit
        path, is_fit = folder / name, name.startswith("fits/")
        model = f"models/{path.stem}.pkl"
        if not path.is_file() or _checksum(path) != member.CRC:
            content = pack.read(member)
            if path.is_file() and made_at(path, content) <= made_at(path):
                continue
            if is_fit:
                (folder / model).unlink(missing_ok=True)
            _save(path, content)
        if is_fit and model in members and not (folder / model).is_file():
            _save(folder / model, pack.read(model))


def _checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())


def _save(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)


def _packs(root: Path) -> list[Path]:
    return sorted((root / "data" / "packs").glob("[!.]*.zip"))


def _shared_files(store: Store) -> dict[str, Path]:
    """The files in the store's folders. Those at its top describe one sweep on one machine."""
    named = ((f"{path.parent.name}/{path.name}", path) for path in store.folder.glob("*/*"))
    return {name: path for name, path in named if _MEMBER.fullmatch(name)}


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as pack:
            # A fit is a zip file too, and zipfile takes a pack that is cut short for its last fit.
            starts = min((member.header_offset for member in pack.infolist()), default=None)
            if starts != 0 or not all(map(_MEMBER.fullmatch, pack.namelist())):
                raise BadZipFile
            yield pack
    except BadZipFile:
        raise InputError(
            f"{path} is damaged. Delete it, then `dvc pull` fetches it anew, or `dvc repro` "
            "repeats the fits that only it held."
        ) from None
