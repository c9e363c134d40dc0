"""The hierarchical attribute that Clus adds to ARFF. A row has its classes' ancestors too."""

from collections import defaultdict
from itertools import accumulate

from dosa.datasets.readers.table import LIST_SEPARATOR


def with_ancestors(cells: list[str], declared: list[str]) -> list[str]:
    """Each cell such as ``a/b@c`` as a list of tags: a, a/b and c.

    A tree declares paths, and its cells hold paths. A graph declares edges as parent/child from
    "root", and its cells hold nodes.
    """
    parents: dict[str, list[str]] = defaultdict(list)
    if any(edge.startswith("root/") for edge in declared) and "/" not in "".join(cells):
        for edge in declared:
            parent, _, child = edge.rpartition("/")
            parents[child] += [parent] if parent not in ("", "root") else []

    def expand(cell: str) -> str:
        paths = (path.strip().split("/") for path in cell.split("@"))
        pending = [tag for path in paths for tag in accumulate(path, "{}/{}".format)]
        tags = set()
        while pending:
            if (tag := pending.pop()) not in tags:
                tags.add(tag)
                pending += parents[tag]
        return "".join(tag + LIST_SEPARATOR for tag in sorted(tags))

    return [expand(cell) for cell in cells]
