"""How long work tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called now and then with the share of the work that is done, from 0 to 1."""


def ignore(share: float) -> None:
    """Be the `Progress` of a caller that shows none."""


def part(progress: Progress, index: int, count: int) -> Progress:
    """Return the `Progress` for piece `index` of `count` equal pieces of work."""
    return lambda share: progress((index + share) / count)


def between(progress: Progress, start: float, end: float) -> Progress:
    """Return the `Progress` for the piece of work that lies between two shares of the whole."""
    return lambda share: progress(start + share * (end - start))
