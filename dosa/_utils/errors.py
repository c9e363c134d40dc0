"""Errors that a user can mend, and the wording that they share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and the remedy, so the command prints it alone."""


def suggest(wrong: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest valid choice and lists the rest.

    >>> suggest("adma", ["adam", "sgd"])
    "Did you mean 'adam'? The choices are: adam, sgd."
    """
    names = [str(choice) for choice in choices]
    nearest = get_close_matches(str(wrong), names, n=1, cutoff=0.5)
    hint = f"Did you mean {nearest[0]!r}? " if nearest else ""
    shown = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return f"{hint}The choices are: {shown}."
