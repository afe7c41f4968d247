#!/usr/bin/env python3
"""Make the most of a short time on a GPU. Each command runs from the checkout, with nothing installed."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACK, RUNS = ROOT / "packed", ROOT / "runs" / "gpu"
ENVIRONMENT = os.environ | {
    "PYTHONPATH": os.pathsep.join([str(ROOT / "src"), os.environ.get("PYTHONPATH", "")])
}

PLAN = [
    ("photo-x4", "gpu-photo", None, 0.33),
    ("photo-x3", "gpu-photo", "photo-x4", 0.04),
    ("photo-x2", "gpu-photo", "photo-x3", 0.10),
    ("clean-x4", "gpu-clean", None, 0.40),
    ("clean-x3", "gpu-clean-more", "clean-x4", 0.04),
    ("clean-x2", "gpu-clean-more", "clean-x3", 0.09),
]
"""Each model has a recipe, perhaps a model that it starts from, and its share of the time."""

CHECK_SECONDS = 285


def pack(options: argparse.Namespace) -> None:
    """Copy DATA/train and DATA/val to packed/, within a size."""
    sys.path.insert(0, str(ROOT / "src"))
    from ssrt.training import packing

    room = options.mebibytes * 2**20 - sum(path.stat().st_size for path in (options.data / "val").rglob("*"))
    pairs, photographs = packing.pack([options.data / "train"], options.packed / "train", room)
    shutil.copytree(options.data / "val", options.packed / "val", copy_function=shutil.copyfile)
    print(f"{options.packed}: {pairs} pairs, {photographs} photographs, and the validation pictures")


def train(options: argparse.Namespace) -> None:
    """Train `photo` and `clean` for a while. Repeat it until it says that all are done."""
    end = time.monotonic() + 60 * options.stop_after
    options.output.mkdir(parents=True, exist_ok=True)
    for name, recipe, parent, share in PLAN:
        run, (family, scale), minutes = options.runs / name, name.split("-x"), share * options.minutes
        if not _is_done(run, minutes) and (left := (end - time.monotonic()) / 60) > 0:
            weights = options.runs / parent / "model.safetensors" if parent else vars(options)[family]
            start = ["--model", weights] if weights else []
            data = ["--data", options.packed / "train", "--val", options.packed / "val"]
            # The camera's codecs run on the CPU, where worker processes make those batches.
            data += ["--resident"] if family == "clean" else []
            budget = [f"--minutes={minutes}", f"--stop-after={left}", f"--engine={options.engine}"]
            command = [options.recipe or recipe, *data, *budget, "--scale", scale, *start, "-o", run]
            subprocess.run([sys.executable, "-m", "ssrt", "train", *command], env=ENVIRONMENT, check=True)
        if (run / "model.safetensors").exists():
            shutil.copyfile(run / "model.safetensors", options.output / f"{name}.safetensors")
        if not _is_done(run, minutes):
            print(f"{name} is not finished; repeat the command")
            return
    print(f"all are done, in {options.output}")


def _is_done(run: Path, minutes: float) -> bool:
    rows = (run / "metrics.jsonl").read_text().splitlines() if (run / "metrics.jsonl").exists() else []
    return bool(rows) and json.loads(rows[-1])["seconds"] / 60 / minutes >= 1


def check(options: argparse.Namespace) -> None:
    """Run the GPU tests and the benchmarks in under five minutes, and write what they say to a file."""
    bench = ["-m", "ssrt", "bench", "--precision=bf16", "--json"]
    steps = {
        "tests": (["-m", "pytest", "-q", "--tb=short", "tests/test_triton.py", "-k", options.tests], 0.55),
        "upscaling": ([*bench, "--only=upscaling"], 0.5),
        "training": ([*bench, "--only=training"], 1),
    }
    end, results = time.monotonic() + options.seconds, {}
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with options.output.open("x") as file:
        for name, (command, share) in steps.items():
            limit = f"{max(share * (end - time.monotonic()), 1):.0f}"
            timed = ["timeout", "--signal=INT", "--kill-after=4", limit, sys.executable, *command]
            ran = subprocess.run(
                timed, env=ENVIRONMENT, cwd=ROOT, capture_output=True, text=True, check=False
            )
            results[name] = ran.returncode
            print(
                f"# {name}: exit code {ran.returncode}",
                ran.stdout,
                ran.stderr,
                sep="\n",
                file=file,
                flush=True,
            )
    print(f"{options.output}: exit codes {results}; 124 is out of time")
    sys.exit(any(results.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    packing, training, checking = (
        commands.add_parser(each.__name__, help=each.__doc__) for each in (pack, train, check)
    )
    for each, command in ((packing, pack), (training, train), (checking, check)):
        each.set_defaults(command=command)
    for each in (packing, training):
        each.add_argument("--packed", type=Path, default=PACK)
    packing.add_argument("data", type=Path)
    packing.add_argument("--mebibytes", type=int, default=50)
    training.add_argument("-o", "--output", type=Path, required=True, help="a folder for the weights")
    training.add_argument("--minutes", type=float, default=18, help="of training, over all calls")
    training.add_argument("--stop-after", "--sitting", type=float, default=9, help="minutes for this call")
    for family in ("photo", "clean"):
        training.add_argument(
            f"--{family}", type=Path, help="weights to start from, in place of the recipe's"
        )
    training.add_argument("--engine", default="auto")
    training.add_argument("--runs", type=Path, default=RUNS)
    training.add_argument("--recipe", help="in place of the gpu-* recipes, such as smoke for a rehearsal")
    checking.add_argument("-o", "--output", type=Path, default=Path("gpu-check.txt"))
    checking.add_argument("--seconds", type=float, default=CHECK_SECONDS)
    checking.add_argument("--tests", default="", help="pytest's -k")
    options = parser.parse_args()
    options.command(options)


if __name__ == "__main__":
    main()
