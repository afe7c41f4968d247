#!/usr/bin/env python3
"""Make the most of a short time on a GPU. Each command runs from the checkout, with nothing installed."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACK = ROOT / "packed"
RUNS = ROOT / "runs" / "gpu"
ENVIRONMENT = os.environ | {
    "PYTHONPATH": os.pathsep.join([str(ROOT / "src"), os.environ.get("PYTHONPATH", "")]),
    "PYTHONUNBUFFERED": "1",
}

UPLOAD_BYTES = 64 * 2**20
RETURNED_BYTES = 13 * 2**20
"""Room in the upload for the weights that an earlier call returned."""

TIME_FRACTIONS = {4: 0.78, 3: 0.08, 2: 0.14}
"""The scales in the order of their training. Each starts from the one before."""
CORE_FRACTIONS = {"photo": 0.63, "clean": 0.25}
"""The models train side by side, and make their batches on these fractions of the CPU's cores."""
PROGRESS = "progress.json"
"""The file beside the weights that says what fraction of its training each has had."""

TELLING_TESTS = "recorded or training_gradients or parity"
BORROWED_MACHINE = """
import socket, sys
absent = "av simplejpeg imagecodecs pillow_heif fastapi ray tensorboard onnx onnxruntime"
sys.modules |= dict.fromkeys([*absent.split(), "ssrt.engines.native._kernels"])
sys.meta_path[:] = [each for each in sys.meta_path if "Scikit" not in type(each).__name__]

def refuse_network(event, arguments):
    if event == "socket.getaddrinfo" or (event == "socket.connect" and arguments[0].family != socket.AF_UNIX):
        raise OSError("the borrowed machine has no network")

sys.addaudithook(refuse_network)
"""
"""A `sitecustomize` that hides the network, the installed ssrt, and what a PyTorch machine may lack."""


def checkout_files() -> list[Path]:
    """List the files that an upload of the checkout holds, relative to its root."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    return [Path(name) for name in names.split("\0") if (ROOT / name).is_file()]


def folder_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def pack(options: argparse.Namespace) -> None:
    """Copy DATA/train and DATA/val to packed/, small enough to upload with the checkout."""
    sys.path.insert(0, str(ROOT / "src"))
    from ssrt.training import packing

    if options.mebibytes:
        room = options.mebibytes * 2**20
    else:
        room = UPLOAD_BYTES - RETURNED_BYTES - sum((ROOT / name).stat().st_size for name in checkout_files())
    room -= folder_bytes(options.data / "val")
    pairs, photographs = packing.pack(
        [options.data / "train"], options.packed / "train", room, options.quality
    )
    shutil.copytree(options.data / "val", options.packed / "val", copy_function=shutil.copyfile)
    print(f"{options.packed}: {pairs} pairs, {photographs} photographs, and the validation pictures")


def train(options: argparse.Namespace) -> None:
    """Train `photo` and `clean` for a while. Repeat it until it says that all are done."""
    deadline = time.monotonic() + 60 * options.stop_after
    options.output.mkdir(parents=True, exist_ok=True)
    options.runs.mkdir(parents=True, exist_ok=True)
    if options.resume_from:
        for path in (options.resume_from / PROGRESS, *options.resume_from.glob("*.safetensors")):
            shutil.copyfile(path, options.output / path.name)
    saved = options.output / PROGRESS
    progress = {f"{family}-x{scale}": 0.0 for family in CORE_FRACTIONS for scale in TIME_FRACTIONS}
    progress |= json.loads(saved.read_text()) if saved.exists() else {}
    if find_spec("av") is None:
        print("PyAV is not installed, so `photo` trains on JPEG alone and sees no H.264")

    saving = threading.Lock()

    def train_family(family: str) -> None:
        start = vars(options)[family]
        for scale in TIME_FRACTIONS:
            name = f"{family}-x{scale}"
            minutes_left = (deadline - time.monotonic()) / 60
            weights = options.output / f"{name}.safetensors"
            if progress[name] < 1 and minutes_left > 0:
                start = weights if progress[name] else start
                draft = saved.with_name(f".{name}")
                for run, done in train_stretch(options, family, scale, start, progress[name], minutes_left):
                    with saving:
                        progress[name] = done
                        shutil.copyfile(run / "model.safetensors", draft).replace(weights)
                        draft.write_text(json.dumps(progress, indent=2))
                        draft.replace(saved)
            if progress[name] < 1:
                return
            start = weights

    with ThreadPoolExecutor() as pool:
        list(pool.map(train_family, CORE_FRACTIONS))
    if unfinished := [name for name, share in progress.items() if share < 1]:
        print(f"{', '.join(unfinished)}: not finished; repeat the command")
    else:
        print(f"all are done, in {options.output}")


def train_stretch(
    options: argparse.Namespace, family: str, scale: int, start: Path | None, done: float, minutes_left: float
) -> Iterator[tuple[Path, float]]:
    """Train one model from `start`. At each checkpoint, yield the run's folder and the fraction now done.

    Each stretch is a new run that takes up the learning rate's schedule, so only weights need be kept.
    """
    folder = Path(tempfile.mkdtemp(prefix=f"{family}-x{scale}-", dir=options.runs))
    recipe = f"gpu-{family}" if scale == 4 else f"gpu-{family}-more"
    if options.recipe:
        recipe = str(Path(options.recipe).resolve()) if Path(options.recipe).is_file() else options.recipe
    minutes = TIME_FRACTIONS[scale] * options.minutes
    settings = {
        "base": recipe,
        "seed": 100_000 * scale + round(10_000 * done),
        "minutes": (1 - done) * minutes,
        "optimiser.schedule_from": done,
    } | ({} if find_spec("av") or family != "photo" else {"camera.video": 0.0})
    if options.trial:
        settings |= {"data.batch": 1, "checkpoint_every": 1}
    (folder / "stretch.toml").write_text(
        "".join(f"{key} = {json.dumps(each)}\n" for key, each in settings.items())
    )
    command = [
        *(sys.executable, "-m", "ssrt", "train", folder / "stretch.toml", "-o", folder / "run"),
        *("--data", options.packed / "train", "--val", options.packed / "val", f"--scale={scale}"),
        *(f"--stop-after={minutes_left}", f"--engine={options.engine}", "--threads=1"),
        f"--workers={int(CORE_FRACTIONS[family] * options.cores)}",
        *(["--model", start] if start else []),
    ]
    with subprocess.Popen(
        [*map(str, command)], env=ENVIRONMENT, stderr=subprocess.PIPE, text=True
    ) as process:
        for line in process.stderr or ():
            print(f"{family}-x{scale}: {line}", end="", flush=True)
            if line.startswith("step ") and not line.startswith("step 0 "):
                last_row = json.loads((folder / "run" / "metrics.jsonl").read_text().splitlines()[-1])
                yield folder / "run", min(done + last_row["seconds"] / 60 / minutes, 1.0)
    if process.returncode:
        sys.exit(f"{family}-x{scale}: training failed with exit code {process.returncode}")


def check(options: argparse.Namespace) -> None:
    """Run the GPU tests and the benchmarks in under five minutes, and write what each says as it comes."""
    # Compiling kernels takes most of the tests' time, so they are spread over the cores.
    spread = [f"--numprocesses={min(options.cores, 8)}"] if find_spec("xdist") else []
    tests = ["-m", "pytest", "-v", "--tb=short", *spread, "tests/engines/test_triton.py", "-k"]
    bench = ["-m", "ssrt", "bench", "--precision=bf16", "--json"]
    steps = {
        "telling tests": ([*tests, options.tests or TELLING_TESTS], 0.4),
        **{
            f"{work}, {engine}": ([*bench, f"--only={work}", f"--engine={engine}"], 0.35)
            for work in ("upscaling", "training")
            for engine in ("triton", "torch")
        },
        **({} if options.tests else {"other tests": ([*tests, f"not ({TELLING_TESTS})"], 1)}),
    }
    end = time.monotonic() + options.seconds
    results = {}
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with options.output.open("x", buffering=1) as file:
        for name, (command, fraction_of_rest) in steps.items():
            limit = f"{max(fraction_of_rest * (end - time.monotonic()), 1):.0f}"
            timed = ["timeout", "--signal=INT", "--kill-after=4", limit, sys.executable, *command]
            print(f"# {name}", file=file)
            results[name] = subprocess.call(timed, env=ENVIRONMENT, cwd=ROOT, stdout=file, stderr=file)
            print(f"# {name}: exit code {results[name]}", file=file)
    print(f"{options.output}: exit codes {results}; 124 is out of time")
    sys.exit(any(results.values()))


def rehearse(options: argparse.Namespace) -> None:
    """Train briefly as on a borrowed machine: kill the first call, and go on from its output in a second."""
    with tempfile.TemporaryDirectory() as temporary:
        site = Path(temporary, "site")
        returned = None
        site.mkdir()
        (site / "sitecustomize.py").write_text(BORROWED_MACHINE)
        for call in (1, 2):
            machine = Path(temporary, "machine")
            output = Path(temporary, f"call-{call}")
            for name in checkout_files():
                (machine / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(ROOT / name, machine / name)
            shutil.copytree(options.packed, machine / "packed")
            resume: list[object] = (
                ["--resume-from", shutil.copytree(returned, machine / "returned")] if returned else []
            )
            if (size := folder_bytes(machine)) > UPLOAD_BYTES:
                sys.exit(f"call {call} would upload {size / 2**20:.1f} MiB; pack with fewer --mebibytes")
            shrink_validation(machine / "packed/val")
            budget = ["--trial", f"--minutes={options.minutes}", "--stop-after=60", "--cores=1"]
            command = [options.python.absolute(), "scripts/gpu.py", "train", "-o", output, *budget, *resume]
            environment = os.environ | {"PYTHONPATH": str(site)}
            with subprocess.Popen(
                [*map(str, command)], cwd=machine, env=environment, process_group=0
            ) as process:
                if call == 1:
                    kill_once_saved(process, output / PROGRESS)
            if process.returncode not in (0, -signal.SIGKILL):
                sys.exit(f"call {call} failed")
            print(f"call {call} returned {json.loads((output / PROGRESS).read_text())}", flush=True)
            shutil.rmtree(machine)
            returned = output


def shrink_validation(folder: Path) -> None:
    """Cut each picture down to a corner, which a CPU scores in moments."""
    from PIL import Image

    for path in folder.rglob("*.*"):
        with Image.open(path) as picture:
            corner = picture.crop((0, 0, 48, 48))
        corner.save(path)


def kill_once_saved(process: subprocess.Popen[bytes], path: Path) -> None:
    """Kill a process and all its children with no warning, as soon as it has written a file."""
    while process.poll() is None and not path.exists():
        time.sleep(0.05)
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    functions = pack, train, check, rehearse
    parsers = [commands.add_parser(each.__name__, help=each.__doc__) for each in functions]
    packing, training, checking, rehearsing = parsers
    for each, function in zip(parsers, functions, strict=True):
        each.set_defaults(command=function)
    for each in (packing, training, rehearsing):
        each.add_argument("--packed", type=Path, default=PACK)
    for each in (training, checking):
        each.add_argument("--cores", type=int, default=os.cpu_count(), help="of the CPU")
    packing.add_argument("data", type=Path)
    packing.add_argument("--mebibytes", type=int, help="the default is what an upload of 64 MiB has room for")
    packing.add_argument("--quality", type=int, default=90, help="AVIF's")
    training.add_argument("-o", "--output", type=Path, required=True, help="a folder for the weights")
    training.add_argument("--resume-from", type=Path, help="the output of an earlier call, if it was not -o")
    training.add_argument("--minutes", type=float, default=18, help="of training, over all calls")
    training.add_argument("--stop-after", "--sitting", type=float, default=9, help="minutes for this call")
    for family in CORE_FRACTIONS:
        training.add_argument(
            f"--{family}", type=Path, help="weights to start from, in place of the recipe's"
        )
    training.add_argument("--engine", default="auto")
    training.add_argument("--runs", type=Path, default=RUNS)
    training.add_argument("--recipe", help="in place of the gpu-* recipes")
    training.add_argument("--trial", action="store_true", help="one pair a step, and a checkpoint after each")
    checking.add_argument("-o", "--output", type=Path, default=Path("gpu-check.txt"))
    checking.add_argument("--seconds", type=float, default=285)
    checking.add_argument("--tests", default="", help="pytest's -k")
    rehearsing.add_argument("--python", type=Path, default=Path(sys.executable), help="with another PyTorch")
    rehearsing.add_argument("--minutes", type=float, default=0.2)
    options = parser.parse_args()
    options.command(options)


if __name__ == "__main__":
    main()
