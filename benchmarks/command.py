"""The run time of ``texcore evaluate`` with a cold cache, and with a warm one."""

import os
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

import typer
from timing import print_results, time_call


def main(data: str = "fmd", model: str = "ResNet50") -> None:
    with TemporaryDirectory() as directory:
        run = partial(subprocess.run, env=os.environ | {"TEXCORE_CACHE": directory}, check=True, capture_output=True)
        texcore = [sys.executable, "-m", "texcore"]
        command = [*texcore, "evaluate", data, "--model", model, "-o", directory]
        cold, _ = time_call(run, command)
        warm, _ = time_call(run, command)
        help_seconds, _ = time_call(run, [*texcore, "--help"], repeats=3)
    print_results([{"first s": cold, "second s": warm, "second / first": warm / cold, "--help s": help_seconds}])


if __name__ == "__main__":
    typer.run(main)
