"""The names that the manual shows. Programs rely on them, so removing one needs a line in CHANGELOG.md."""

import inspect
import re
import sys
import tomllib
from dataclasses import fields
from importlib import import_module

import pytest
import typer
from helpers import ROOT, run

import ssrt
from ssrt.cli.app import app
from ssrt.jobs.request import Request
from ssrt.training.reading import STUDIES, bundled_names, read_recipe
from ssrt.weights.bundled import bundled_models

RUNNING = "--model --engine --device --precision --threads --window"
FLAGS = {
    "upscale": f"-o {RUNNING} --scale --search --for --size --denoise --align --no-align --converge "
    "--match-colour --layout --swap --to --quality --baseline --fov --codec --start --end "
    "--no-stereo-tag --overwrite --dry-run --ray --detail --detail-strength --strip-metadata --pair "
    "--projection --deinterlace --no-deinterlace",
    "ui": "--port --no-browser --shortcut --overwrite --folder --model --detail",
    "demo": "-o --model --scale",
    "eval": f"{RUNNING} --scale --search --json --results --save --metrics --format --sheet --detail --label",
    "inspect": "-o --model",
    "info": "--json --layout --window",
    "export": "-o --model --scale --search",
    "bench": "--only --plain --json --threads",
    "train": "-o --data --val --steps --minutes --model --scale --seed --stop-after --micro-batch --workers "
    "--resident --engine --device --precision --threads",
    "study": "-o --data --val --steps --minutes --json",
}
RECIPE_KEYS = {
    "": "version seed steps minutes checkpoint_every start weights grow layers stochastic_depth "
    "average activation_checkpointing micro_batch model_changes",
    "model": "scale channels stages neighbourhood channel_heads window feed_forward initial_gain "
    "upsampler blocks channel_attention merges cross_attention feed_forward_kind hidden unshuffle",
    "data": "batch height width degradation alone grey overexposed mismatched sharpen candidates "
    "sizes halve_middlebury overlap jitter flips shuffle_colours mixup mixup_alpha",
    "synthetic": "share drawn layers disparity row_offset exposure",
    "camera": "flawless grainy resaved mild mild_reach blur astigmatism fringe noise read_noise "
    "colour_gain bilinear edge_directed reduced reduction chroma_blur streaked blotched blotches "
    "false_coloured false_colour sharpened sharpening sharpening_radius unsharpened_blur resized "
    "oversampling uncompressed quality full_colour half_colour video quantiser",
    "loss": "spectral colour stray_colour texture perceptual grid absolute squared coarse agreement "
    "discriminator_rate teacher taught",
    "optimiser": "name rate final_rate adamw_share warmup_steps hold beta1 beta2 weight_decay",
}


@pytest.mark.parametrize(
    ("function", "parameters"),
    [
        (
            ssrt.load,
            "model='clean' * scale=None engine='auto' device='auto' precision='auto' window=None "
            "detail=None detail_strength=1",
        ),
        (
            ssrt.Upscaler.__call__,
            "self left right search='auto' * progress size=None denoise=None align=False converge=None "
            "match_colour=False",
        ),
        (ssrt.upscale, "inputs output * progress options"),
        (ssrt.read, "path right=None * layout='auto' swap=False projection='auto' deinterlace=None"),
        (
            ssrt.write,
            "path stereo * to='same' quality=None codec='same' overwrite=False baseline=None fov=None "
            "stereo_tag=None strip_metadata=False anaglyph=None",
        ),
        (ssrt.load_weights, "model='clean' * scale=None window=None"),
        (ssrt.save_weights, "model path * overwrite=False"),
    ],
)
def test_signatures(function, parameters):
    words = []
    for each in inspect.signature(function).parameters.values():
        if each.kind == each.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        words.append(each.name if callable(each.default) else f"{each.name}={each.default!r}")
    assert " ".join(words) == parameters


def test_python_names():
    homes = {
        ssrt.load("bicubic"): "scale engine device precision",
        ssrt.Stereo(None, None): "left right map",
        ssrt.Video: "map",
        ssrt.metrics: "psnr ssim lpips disparity consistency agreement",
        import_module("ssrt.model.variants"): "FEED_FORWARDS ATTENTIONS MERGES",
        import_module("ssrt.model.layers"): "Projection GatedFeedForward",
    }
    assert [name for home, names in homes.items() for name in names.split() if not hasattr(home, name)] == []
    keywords = (
        "model scale size denoise search layout swap start end align converge match_colour screen to quality "
        "codec stereo_tag baseline fov overwrite engine device precision threads window "
        "detail detail_strength strip_metadata pair anaglyph"
    )
    assert set(keywords.split()) <= {each.name for each in fields(Request)}


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command):
    parameters = typer.main.get_command(app).commands[command].params
    assert set(FLAGS[command].split()) <= {
        flag for each in parameters for flag in each.opts + each.secondary_opts
    }


@pytest.mark.parametrize("table", RECIPE_KEYS)
def test_recipe_keys(table):
    recipe = read_recipe("smoke")
    assert set(RECIPE_KEYS[table].split()) <= set(dir(getattr(recipe, table, recipe)))


def test_bundled_names_and_extras():
    recipes = (
        "paper-x2 paper-x4 paper-ablation trunk photo-trunk fast-trunk clean-branch photo-branch fast-branch "
        "clean-finish photo-finish photo-perceptual clean-x2 clean-x3 clean-x4 clean-x4-more photo-x2 "
        "photo-x3 photo-x4 smoke"
    )
    studies = "channel-attention blocks merges stages cross-attention merges-small"
    assert all(map(read_recipe, recipes.split()))
    assert set(studies.split()) <= set(bundled_names(STUDIES))
    assert all(
        {2, 3, 4} <= bundled_models()[name].keys() for name in ("clean", "clean-small", "photo", "fast")
    )
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert {"heic", "video", "lpips", "onnx", "ray", "ui", "all"} <= extras.keys()


def test_the_generated_reference_is_current():
    run(sys.executable, ROOT / "scripts/reference.py", "--check")


def test_the_manuals_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
