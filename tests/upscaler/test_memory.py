"""A pair that cannot fit is refused, with a size that can."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import ssrt
from ssrt.engines import heap
from ssrt.engines.heap import allocate, recycling
from ssrt.upscaler import memory
from ssrt.upscaler.sizing import Sizing


def test_the_suggested_size_fits_and_a_larger_one_does_not(monkeypatch):
    monkeypatch.setattr(memory, "free_bytes", lambda device: 1e9)
    upscale = ssrt.load(device="cpu")
    view = torch.zeros(1).expand(3, 1500, 2000)
    with pytest.raises(
        ssrt.SSRTError, match=r"2000x1500 pair at x4 needs 3\.\d GB .* 1\.0 GB is free"
    ) as refusal:
        upscale(view, view)
    width, height = map(int, re.search(r"up to (\d+)x(\d+)", str(refusal.value)).groups())
    memory.require_memory(upscale.engine_for(Sizing(upscale.scale)), width, height)
    with pytest.raises(ssrt.SSRTError):
        memory.require_memory(upscale.engine_for(Sizing(upscale.scale)), width + 2, height + 2)


@pytest.mark.parametrize("name", ["memory.max", "memory/memory.limit_in_bytes"])
@pytest.mark.parametrize(("limit", "binds"), [("1000\n", True), ("max\n", False)])
def test_a_containers_limit_counts(name, limit, binds, tmp_path, monkeypatch):
    if memory.sys.platform != "linux":
        pytest.skip("containers are Linux's")
    monkeypatch.setattr(memory, "CGROUP", tmp_path)
    (tmp_path / "memory").mkdir()
    (tmp_path / name).write_text(limit)
    assert (memory.free_bytes(torch.device("cpu")) == 0) == binds


def test_swap_is_not_an_apple_gpus_memory(monkeypatch):
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(available=5e9))
    monkeypatch.setattr(memory.psutil, "swap_memory", lambda: SimpleNamespace(free=50e9))
    monkeypatch.setattr(torch.mps, "current_allocated_memory", lambda: 1e9)
    for allowed, free in [(20e9, 5e9), (4e9, 3e9)]:
        monkeypatch.setattr(torch.mps, "recommended_max_memory", lambda allowed=allowed: allowed)
        assert memory.free_bytes(torch.device("mps")) == free


def test_an_array_is_recycled_only_when_nothing_refers_to_it():
    cpu = torch.device("cpu")
    with recycling():
        row = allocate(cpu, 4, 100).fill_(7)[3].numpy()
        assert allocate(cpu, 4, 100).fill_(1).sum() == 400
        assert (row == 7).all()
        del row
        assert sorted(float(each[3, 0]) for each in [allocate(cpu, 4, 100), allocate(cpu, 4, 100)]) == [1, 7]


def test_photos_of_one_size_share_their_arrays_but_not_their_results(tmp_path, monkeypatch):
    pairs = np.random.default_rng(0).integers(256, size=(4, 2, 32, 48, 3), dtype=np.uint8)
    for number, pair in enumerate(pairs):
        ssrt.write(tmp_path / f"in/{number}_FSBS.png", tuple(pair))
    arrays, take = [], heap._take
    monkeypatch.setattr(heap, "_take", lambda count: arrays.append((lent := take(count)).base) or lent)
    results = ssrt.upscale(tmp_path / "in", tmp_path / "out", model="fast")
    shared = [id(each) for each in arrays if each is not None]  # The engine's check has arrays of its own.
    assert 0 < len(set(shared)) <= len(shared) / 2
    for path, pair in zip(results, pairs, strict=True):
        assert np.array_equal(ssrt.read(path).right, ssrt.load("fast")(*pair)[1])
