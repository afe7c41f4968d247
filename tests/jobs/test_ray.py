"""`ssrt upscale --ray`, on a cluster on this machine's loopback."""

import subprocess
import sys
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
from helpers import missing, write_pictures


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


@pytest.mark.slow
def test_outputs_are_those_of_one_machine_even_if_workers_are_killed(cli, weights_x2):
    if find_spec("ray") is None:
        missing("Ray")
    write_pictures(Path("in"), *(f"{number}_SBS.png" for number in range(8)), size=(200, 400))
    Path("in/cut_SBS.png").write_bytes(Path("in/0_SBS.png").read_bytes()[:9999])
    arguments = ["upscale", "in", "--model", weights_x2.name, "--threads=1", "-o"]
    command = [sys.executable, "-m", "ssrt", *arguments, "far", "--ray=local"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as driver:
        while driver.poll() is None and not contents("far"):
            time.sleep(0.02)
        assert driver.poll() is None, driver.stderr.read()
        family = {}
        for each in psutil.Process(driver.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                family[each] = " ".join(each.cmdline())
        workers = [each for each, title in family.items() if title.startswith("ray::MapWorker")]
        for worker in workers:
            worker.kill()
        unfinished = 8 - len(contents("far"))
        out, err = driver.communicate(timeout=300)
    assert workers
    assert unfinished
    assert not [title for title in family.values() if "dashboard.py" in title]
    alone = cli(*arguments, "near")
    assert (driver.returncode, err.splitlines()[-1]) == (alone.code, alone.err.splitlines()[-1])
    assert sorted(out.replace("far", "near").split()) == sorted(alone.out.split())
    assert contents("far") == contents("near")
