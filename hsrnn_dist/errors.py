"""The errors that end a command with one line."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A mistake in the input or the settings. The command prints its message as one line and exits 2."""


class NoRoom(UserError):
    """The cluster does not have the workers that were asked for, or other jobs hold them."""


class ClusterError(Exception):
    """Workers kept failing. The command prints its message as one line and exits 1."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """The end of an error message: the nearest choice, or all of them."""
    choices = list(choices)
    nearest = get_close_matches(name, choices, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from: {', '.join(choices)}"


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def last_line(error: BaseException) -> str:
    """Ray's errors end with the worker's own, except that for lack of memory they end with advice."""
    if "out of memory issue" in str(error):
        return "its node ran out of memory"
    return (str(error).strip().splitlines() or [type(error).__name__])[-1].strip()[:300]
