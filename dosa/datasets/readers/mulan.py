"""Mulan's XML file, which names the labels of an ARFF file."""

from pathlib import Path
from xml.parsers import expat

from dosa._utils.errors import InputError
from dosa.datasets import limits
from dosa.datasets.readers.source import open_source
from dosa.datasets.readers.table import line_error


def read_label_names(path: Path) -> list[str]:
    """The labels at every depth. Entities are refused, so nothing expands or is fetched."""
    with open_source(path) as source:
        content = source.head(limits.XML_BYTES + 1)
    limits.check(path, len(content), limits.XML_BYTES, "bytes of XML")
    parser, names, depth = expat.ParserCreate(), [], 0

    def enter(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        limits.check(path, depth, limits.DEPTH, "nested elements")
        if tag.rpartition(":")[2].lower() == "label":
            if "name" not in attributes:
                raise line_error(path, parser.CurrentLineNumber, "a label has no name.")
            names.append(attributes["name"])

    def leave(_: str) -> None:
        nonlocal depth
        depth -= 1

    def refuse_entity(*_: object) -> None:
        raise line_error(path, parser.CurrentLineNumber, "XML entities are not read. Remove them.")

    parser.StartElementHandler, parser.EndElementHandler = enter, leave
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(content, True)
    except InputError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:
        reason = f"this is not well-formed XML ({error})."
        raise line_error(path, parser.CurrentLineNumber, reason) from None
    if not names:
        raise InputError(f'{path} names no label; expected elements such as <label name="sky"/>.')
    return names
