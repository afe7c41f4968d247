"""What a view borrows from the other. The values have their channels last, and `match` first."""

from ssrt.export.attention import Size, rolled, unit
from ssrt.export.graph import FLOAT, Value
from ssrt.model.merge import row_shifts


def _others(features: Value, height: Value, search: int, rows_per_cell: int) -> Value:
    """Return the model's `widen` of its `other_views`."""
    swapped = features.take([1, 0], 0)
    copies = (rolled(swapped, -shift * rows_per_cell, height, 1) for shift in row_shifts(search))
    return features.graph.node("Concat", *copies, axis=2) if search else swapped


def _neighbours(features: Value, mode: str) -> list[Value]:
    padded = features.then("Pad", [1] * 4, None, [1, 2], mode=mode)
    return [padded.cut(y, y - 2 or None, 1).cut(x, x - 2 or None, 2) for y in range(3) for x in range(3)]


def borrow_patches(match: Value, value: Value, size: Size, search: int, channels: int) -> Value:
    """Build the model's `CrossMerge.borrow`."""
    match = match.then("AveragePool", kernel_shape=[2, 2], strides=[2, 2]).permuted(0, 2, 3, 1)
    graph = match.graph
    rows = size.height // 2
    columns = size.width // 2
    own, other = (
        unit(graph.node("Concat", *_neighbours(each, "reflect"), axis=3))
        for each in (match, _others(match, rows, search, 1))
    )
    cosines = own @ other.permuted(0, 1, 3, 2)
    scores = cosines.then("ReduceMax", [3])
    winners = cosines.then("ArgMax", axis=3, keepdims=0)
    padded = _others(value, size.height, search, 2).then("Pad", [2, 2], None, [2], mode="reflect")
    table = padded.shaped(rows * 2, 2, -1, 2 * channels).permuted(0, 2, 1, 3).shaped(-1, 4 * channels)
    row_starts = (rows * 2).places().shaped(2, -1, 1) * (columns * (2 * search + 1) + 2)
    terms = (
        table.take(row_starts + winner + (2 - index % 3), 0) * score
        for index, (score, winner) in enumerate(
            zip(_neighbours(scores, "constant"), _neighbours(winners, "constant"), strict=True)
        )
    )
    down, across = (
        (length.places().then("Min", 1) + ((length - length.places()).then("Min", 2))).then("Cast", to=FLOAT)
        for length in (rows, columns)
    )
    mean = graph.node("Sum", *terms) / (down.shaped(-1, 1, 1) * across.shaped(-1, 1))
    return mean.shaped(2, rows, columns, 2, -1).permuted(0, 1, 3, 2, 4).shaped(2, *size, channels)


def borrow_pixels(match: Value, value: Value, size: Size, search: int, channels: int) -> Value:
    """Build the model's `PixelMerge.borrow`."""
    match = match.permuted(0, 2, 3, 1)
    keys, values = (_others(each, size.height, search, 1) for each in (match, value))
    return (match @ keys.permuted(0, 1, 3, 2) * (channels // 4) ** -0.5).then("Softmax", axis=-1) @ values
