"""How long work tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[float], None]
"""Called now and then with the fraction of the work that is done, from 0 to 1."""


def ignore(fraction: float) -> None:
    """The `Progress` of a caller that shows none."""


def part(progress: Progress, index: int, count: int) -> Progress:
    """Return the `Progress` for piece `index` of `count` equal pieces of work."""
    return lambda fraction: progress((index + fraction) / count)
