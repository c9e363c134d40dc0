"""Tags that a person typed, with some mark between them."""

import re
import unicodedata
from collections.abc import Callable, Collection

from dosa._utils.errors import InputError
from dosa.datasets.readers.table import quoted

Refusal = Callable[[str, str], InputError]  # from a cell and the reason

_CUSTOMARY = (",", ";", "|")
_LIKELY = "/\\+&@#:>~^*\t"
_QUOTED = r"""(?:"(?:[^"\\]|\\.|"")*+"|'[^']*+')"""
_QUOTED_TAG = re.compile(rf"(?<![^\s,;|]){_QUOTED}(?![^\s,;|])")
_BRACKETS = ("[]", "{}", "()")


def split_cells(
    cells: Collection[str], stated: list[str], refusal: Refusal
) -> dict[str, list[str]]:
    """The tags of each cell. Unless `stated`, a separator is found only if there is no doubt."""
    wrappers = _BRACKETS if all(cell.startswith("(") for cell in cells) else _BRACKETS[:2]
    bare = {cell: cell[1:-1] if cell[0] + cell[-1] in wrappers else cell for cell in cells}
    unquoted = {cell: _QUOTED_TAG.sub("", text) for cell, text in bare.items()}
    marks = stated or [_find_separator(unquoted, refusal)]
    between = "|".join(map(re.escape, marks))
    padding = "" if any(map(str.isspace, marks)) else r"\s*"
    item = re.compile(rf"{padding}({_QUOTED}){padding}(?:{between}|\Z)|(.*?)(?:{between}|\Z)", re.S)
    tags: dict[str, list[str]] = {}
    for cell, text in bare.items():
        tags[cell] = []
        for in_quotes, plain in item.findall(text)[:-1]:  # the last match is always empty
            if _is_misread(plain := plain.strip(), is_stated=bool(stated)):
                raise refusal(
                    cell,
                    f"the tag {quoted(plain)} holds brackets or quotes, or is cut short, so the "
                    'cell was probably misread. Write the tags as a JSON list, such as ["a", "b"], '
                    "or state the --tag-separator.",
                )
            tags[cell].append(re.sub(r'\\(.)|"(")', r"\1\2", in_quotes[1:-1]) or plain)
    return tags


def joined_tags(tags: Collection[str]) -> list[str]:
    """Those that are nothing but other tags with a slash or the like between them."""
    parts = {tag: re.split(r"\s*[^\w\s.&:'-]\s*", tag) for tag in tags}
    return [tag for tag, each in parts.items() if len(each) > 1 and all(p in parts for p in each)]


def _find_separator(unquoted: dict[str, str], refusal: Refusal) -> str:
    def holders(mark: str) -> list[str]:
        return [cell for cell, text in unquoted.items() if mark in text.strip()]

    signs = sorted(sign for sign in set("".join(unquoted.values())) if _is_foreign_sign(sign))
    commas = [
        sign for sign in signs if re.search("COMMA|SEMICOLON|VERTICAL", unicodedata.name(sign))
    ]
    found = [mark for mark in (*_CUSTOMARY, *commas) if holders(mark)] or ["\n"] * bool(
        holders("\n")
    )
    if len(found) == 1 and not commas:
        return found[0]
    is_mixed = len(found) > 1
    if not found:
        whole = set(unquoted.values())
        found = [mark for mark in (*_LIKELY, *signs, " ") if holders(mark)][:1] or [
            mark  # sci-fi is one tag, unless sci or fi occurs alone
            for mark in "-_."
            if any(whole.intersection(unquoted[cell].split(mark)) for cell in holders(mark))
        ]
        if not found or all(re.fullmatch(r"[-\d.]*", text) for text in whole):
            return ","
    if is_mixed:
        doubt, advice = " or ".join(map(repr, found)), ", once for each that separates them"
    else:
        doubt = f"{'spaces' if found[0] == ' ' else repr(found[0])}, or not at all"
        advice = "; ',' keeps them whole"
    example = min(map(holders, found), key=len)[0]
    reason = f"tags such as {quoted(example)} may be separated by {doubt}"
    raise refusal(example, f"{reason}. State the --tag-separator{advice}.")


def _is_foreign_sign(character: str) -> bool:
    """Punctuation beyond ASCII, but for brackets, quotes and dashes."""
    return not character.isascii() and unicodedata.category(character) in ("Po", "Sm")


def _is_misread(tag: str, *, is_stated: bool) -> bool:
    """Children's and Drama (TV) are names. What a stated separator leaves is trusted further."""
    if any(tag.count(left) != tag.count(right) for left, right in ("[]", "{}", "()")):
        return True
    if re.search(r"""[\[({]['"]|['"][\])}]|^\.\.\.$""", tag):
        return True
    return not is_stated and bool(re.search(r"""[\[{"“]|\w\(|^['<]|'$""", tag))
