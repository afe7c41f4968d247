"""Seeded properties of the parsers and layouts."""

import random

import fuzz
import numpy as np
import pytest
from helpers import noise

import ssrt
from ssrt.media import pictures
from ssrt.media.layouts import Layout, size_of
from ssrt.media.metadata import to_stored, to_upright


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    return list(fuzz.seeds(tmp_path_factory.mktemp("seeds")))


@pytest.mark.parametrize("seed", range(8))
def test_damage_gives_a_result_or_our_error(seeds, seed, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "MAX_PIXELS", fuzz.FEW_PIXELS)
    draw = random.Random(seed)
    for _ in range(100):
        data = bytearray(seeds[seed])
        for _ in range(draw.randint(1, 4)):
            place = draw.randrange(min(len(data), draw.choice([200, 800, 9999])))
            data[place : place + draw.choice([1, 1, 1, 1, 0, 4, 9999])] = [
                draw.choice([0, 1, 255, draw.randrange(256)])
            ]
        fuzz.exercise(bytes(data), tmp_path)
    (tmp_path / "whole").write_bytes(seeds[seed])
    assert list(ssrt.read(tmp_path / "whole", layout="sbs"))


@pytest.mark.parametrize("seed", range(20))
def test_splitting_undoes_joining_and_storing_undoes_turning(seed):
    draw = random.Random(seed)
    kind, size = draw.choice(["sbs", "over-under"]), (draw.randint(1, 20), draw.randint(1, 20))
    layout = Layout(kind, draw.random() < 0.5, aligned=kind == "sbs" and draw.random() < 0.5)
    views = [noise(*size, seed=n) for n in range(2)]
    joined = layout.join(*views)
    assert size_of(joined) == layout.stored_size(size[::-1])
    np.testing.assert_array_equal(layout.split(joined), views)
    np.testing.assert_array_equal(to_stored(to_upright(joined, seed % 9), seed % 9), joined)
