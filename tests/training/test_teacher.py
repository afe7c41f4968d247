"""Distillation."""

from pathlib import Path

import torch

import ssrt
from ssrt.training.data.batches import Batch
from ssrt.training.data.echoes import SPACING
from ssrt.training.data.teacher import Teacher
from ssrt.training.reading import read_recipe


def test_the_teacher_has_its_share_of_the_target():
    recipe = read_recipe("smoke", {"loss": {"teacher": "fast", "taught": 0.25}})
    inputs = torch.rand(2, 3, 3, 8, 16, generator=torch.Generator().manual_seed(0))
    teacher = Teacher(recipe, torch.device("cpu"), "fp32")
    (taught,) = teacher.teach(iter([Batch(inputs, torch.ones(2, 3, 3, 32, 64))]))
    results = torch.stack(ssrt.load("fast", precision="fp32")(*inputs, 0)).clamp(0, 1)
    assert torch.equal(taught.inputs, inputs)
    torch.testing.assert_close(taught.truth, 0.75 + 0.25 * results)


def test_the_teacher_runs_once_for_all_uses_of_a_batch(cli, data, monkeypatch):
    calls, upscale = [], ssrt.Upscaler.__call__
    monkeypatch.setattr(ssrt.Upscaler, "__call__", lambda *given: calls.append(1) or upscale(*given))
    Path("mine.toml").write_text("base = 'smoke'\nloss.teacher = 'fast'\ndata = { batch = 1, uses = 2 }")
    assert cli("train", "mine.toml", "--data", data, "--steps=4", "-o", "run").code == 0
    assert len(calls) == SPACING + 2
