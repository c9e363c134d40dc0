"""A study folder's identity, which tells its runs from those of other folders in one database."""

import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from uuid import uuid4

from dosa_pipeline.storage.formats import read_json, write_json
from dosa_pipeline.tracking import scratch_folder


@dataclass(frozen=True)
class FolderIdentity:
    """A renamed folder keeps its name. A clone or a copy gets a new one.

    Attributes
    ----------
    name : str
        The value of its runs' tag ``folder``.
    originals : list of str
        The names of the folders that it is a copy of. Their runs in its own mlflow.db are copies
        too, and so belong to it.
    """

    name: str
    originals: list[str]

    @classmethod
    def of(cls, root: Path) -> Self:
        """Read it, or make it. The caller holds the writer's lock."""
        path = scratch_folder(root.resolve()) / "folder.json"
        # A rename keeps the inode. Some file systems do not keep inodes, but then the path stays.
        here = {"inode": path.parent.stat().st_ino, "path": f"{socket.gethostname()}:{path}"}
        known = read_json(path) if path.is_file() else {"names": []}
        names = known["names"]
        if all(known.get(mark) != value for mark, value in here.items()):
            names = [f"{root.resolve().name[:100]}-{uuid4().hex[:8]}", *names]
        if known != (current := {"names": names, **here}):
            write_json(path, current)
        return cls(names[0], names[1:])
