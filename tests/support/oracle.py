"""Comparing an engine with the plain model."""

import pytest
import torch
import torch.nn.functional as F
from helpers import PARITY, shared
from safetensors.torch import load_file

import ssrt
from ssrt.engines import bands, create_engine
from ssrt.engines.native import library
from ssrt.engines.native import merge as native_merge
from ssrt.engines.search import Candidates, Guide
from ssrt.model import merge as model_merge
from ssrt.model.layers import pixels, planes
from ssrt.model.merge import describe, other_views, overlap, reflect, transfer
from ssrt.progress import ignore

FLOAT32_ENGINES = ["torch", "baseline", "avx2", "avx512"]


def thin_bands(patch):
    patch.setattr(bands, "CPU_BAND_BYTES", 1)
    patch.setattr(bands, "GPU_BAND_BYTES", 1)
    patch.setattr(library, "CALL_PIXELS", 1)
    patch.setattr(native_merge, "BAND_BYTES", 1)


def random_guide(seed):
    generator = torch.Generator().manual_seed(seed)
    offsets = 2 * torch.randn(2, 1, 2, 2, generator=generator) + 3 * (seed % 7 - 3)
    disparities = (60 * torch.randn(2, generator=generator)).sort().values
    return Guide(tuple(disparities.tolist()), torch.cat([offsets - 0.4, offsets + 0.4], dim=1))


def cosines(own, other):
    return describe(reflect(own, 1, 1)) @ describe(reflect(other, 1, 1)).mT


def checked_scores(all_cosines, winners, allowed=None):
    """Rounding may break a tie either way, so the model checks the engine's matches and then takes them."""
    if allowed is not None:
        all_cosines = all_cosines.masked_fill(~allowed, -2)
    scores = all_cosines.take_along_dim(winners[..., None], dim=-1)[..., 0]
    torch.testing.assert_close(scores, all_cosines.amax(-1), atol=3e-6, rtol=0)
    return scores


def borrow_guided(own, other, value, winners, where):
    """One view's merge at n = 0 with each shifted copy of the other, keeping the patches that won."""

    def cells(match):
        return pixels(F.avg_pool2d(planes(match[None]), 2))

    rows, columns = winners.shape
    shifts = where.shifts[:: columns + 2].tolist()
    each = [F.pad(cosines(cells(own), cells(other.roll(-shift, 0))), (0, 2)) for shift in shifts]
    starts = where.starts.repeat_interleave(where.tile_height, 0).repeat_interleave(where.tile_width, 1)
    place = torch.arange(len(where.shifts)) - starts[:rows, :columns, :, None]
    allowed = ((place >= 0) & (place < where.span)).any(dim=2)
    scores = checked_scores(torch.cat(each, dim=-1), winners[None], allowed)
    copy, column = winners[None] // (columns + 2), winners[None] % (columns + 2)
    return sum(
        transfer(value.roll(-shift, 0)[None], *overlap(scores * (copy == index), column))
        for index, shift in enumerate(shifts)
    )


def assert_engine_equals_model(model, engine, height, width, search, device="cpu"):
    picked = []

    def recording(match):
        def record(self, own, other, candidates):
            found = match(self, own, other, candidates)
            tables = (each.cpu() for each in candidates[:3])
            picked.append((found.winners.long().cpu(), Candidates(*tables, *candidates[3:])))
            return found

        return record

    def replay(own, other):
        winners = torch.stack([picked.pop(0)[0] for _ in own])
        return checked_scores(cosines(own, other), winners), winners

    def replay_guided(self, match, other_value, _):
        views = zip(match, other_views(match), other_value, strict=True)
        return torch.cat([borrow_guided(*view, *picked.pop(0)) for view in views])

    views, guided = torch.rand(2, 3, height, width), isinstance(search, Guide)
    with pytest.MonkeyPatch.context() as patch, torch.no_grad():
        prepared = create_engine(model, engine, device, "fp32")
        assert prepared.name == engine
        for merge in {type(step.run) for step in prepared.steps if hasattr(step.run, "match")}:
            patch.setattr(merge, "match", recording(merge.match))
        patch.setattr(model_merge, "best_matches", replay)
        if guided:
            patch.setattr(model_merge.CrossMerge, "borrow", replay_guided)
        result = prepared(views.to(device), search, ignore).cpu()
        expected = torch.cat(model(*views[:, None], 0 if guided else search))
    assert result.shape == (2, 3, height * model.config.scale, width * model.config.scale)
    torch.testing.assert_close(result, expected, atol=3e-5, rtol=0)


CASES = [
    ("two_stage_x2", 0),
    ("two_stage_x2", 2),
    ("narrow_x3", 0),
    ("narrow_x3", 1),
    ("paper_x4", 0),
    ("paper_x4", 4),
]


def load_case(name):
    folder = shared("parity") if name == "paper_x4" else PARITY
    model = ssrt.load_weights(folder / f"{name}.tar", window=8 if name == "narrow_x3" else None)
    return model, load_file(folder / f"{name}.safetensors")
