"""Giving both views the same brightness and colour."""

import numpy as np

from ssrt.geometry.alignment import fit_misalignment
from ssrt.geometry.landmarks import Values, halved
from ssrt.geometry.matches import Matches

GRID = 40
LEVELS = np.linspace(0, 1, 256)
_QUANTILES = np.array([0.005, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 0.995])


def paired_colours(views: Values, matches: Matches) -> Values:
    """Return (2 views, points, 3) colours of the same things, from `working_copies`. There may be none.

    Matches lie on edges. A grid of points, each moved as its nearest match is, covers sky and walls too.
    """
    if (fitted := fit_misalignment(matches)) is None:
        return np.empty((2, 0, 3))
    while views.shape[2] > 8 * GRID and views.shape[1] > 2 * GRID:
        views = halved(views)
    sound = fitted[1]
    axis = np.linspace(-0.97, 0.97, GRID)
    grid = np.stack(np.meshgrid(axis, axis * matches.shape), axis=-1).reshape(-1, 2)
    nearest = np.linalg.norm(grid[:, None] - sound.left, axis=-1).argmin(axis=1)
    places = np.stack([grid, grid + (sound.right - sound.left)[nearest]]) / (1, matches.shape)
    places = places[:, (np.abs(places[1]) < 0.98).all(axis=1)]
    x, y = ((places + 1) / 2 * views.shape[2:0:-1]).astype(int).transpose(2, 0, 1)
    return views[np.arange(2)[:, None], y, x]


def fit_curves(colours: Values) -> Values | None:
    """Return (2 views, 3, 256): what each of `LEVELS` becomes, so that the views meet half way."""
    if colours.shape[1] < GRID:
        return None
    misfits = np.abs(np.diff(apply_curves(colours, _curves(colours)), axis=0))[0].sum(axis=1)
    # The rest are mostly hidden in one view.
    return _curves(colours[:, misfits <= np.quantile(misfits, 0.7)])


def _curves(colours: Values) -> Values:
    knots = np.quantile(colours, _QUANTILES, axis=1).transpose(1, 2, 0)
    changes = knots.mean(axis=0) - knots
    # Beyond the levels that were seen, the change fades out towards black and white.
    return LEVELS + np.array(
        [
            [
                np.interp(LEVELS, [-0.01, *levels, 1.01], [0, *change, 0])
                for levels, change in zip(*view, strict=True)
            ]
            for view in zip(knots, changes, strict=True)
        ]
    )


def apply_curves(colours: Values, curves: Values) -> Values:
    """Map (2 views, ..., 3) in 0 to 1."""
    result = np.empty_like(colours)
    for view, channel in np.ndindex(2, 3):
        result[view, ..., channel] = np.interp(colours[view, ..., channel], LEVELS, curves[view, channel])
    return result
