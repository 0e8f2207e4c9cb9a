"""The dry run's totals, and the commands that it advises."""

import io
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import zipfile
from dataclasses import replace

import pytest

from texcore.cli import speeds
from texcore.commands import format_command
from texcore.data import BENCHMARKS
from texcore.errors import NotAvailableError

ARGUMENTS = ["run", "--dry-run", "--only=02_in_the_wild", "--set=models=lbp", "--set=poolings=[]"]
ARGUMENTS += ["--set=pooling_datasets=[]", "--set=per_class=null"]


@pytest.fixture(autouse=True)
def fix_speed(monkeypatch):
    """Each image takes 1 s and has 1,000 features, which are 4,000 bytes."""
    monkeypatch.setattr(speeds, "time_encoder", lambda model, device: (1.0, 1000))


def create_outex_archive():
    """Return Outex13 with empty images: 680 to train and 680 to test, in 68 classes."""
    lines = [f"{index:06}.bmp {index % 68}" for index in range(1360)]
    lists = {"classes": [f"t{index} {index} 1" for index in range(68)], "train": lines[:680], "test": lines[680:]}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, rows in lists.items():
            archive.writestr(f"Outex/Outex_TC_00013/000/{name}.txt", "\n".join([str(len(rows)), *rows]))
        for line in lines:
            archive.writestr(f"Outex/Outex_TC_00013/images/{line.split()[0]}", line)
    return buffer.getvalue()


def test_total_is_complete_if_every_set_is_downloaded_by_the_run(run_command):
    output = run_command(*ARGUMENTS, "--set=datasets=[fmd, dtd]", "--set=download=true")[1]
    assert "Total, estimated on this machine: 650 MB of downloads, 110.7 minutes of extraction" in output  # 6,640 s
    assert "and 27 MB of cache" in output
    assert "partial" not in output.lower()


@pytest.mark.parametrize("is_incomplete", [False, True])
def test_advised_commands_complete_a_partial_total(is_incomplete, run_command, server, tmp_path, monkeypatch):
    monkeypatch.setenv("TEXCORE_DATA", str(data_directory := tmp_path / "user's data"))
    server.files["/Outex.zip"] = create_outex_archive()
    for name in [name for name in BENCHMARKS if name.startswith("outex")]:
        monkeypatch.setitem(BENCHMARKS, name, replace(BENCHMARKS[name], url=f"{server.url}/Outex.zip"))
    if is_incomplete:
        (data_directory / "outex/Outex_TC_00013").mkdir(parents=True)
    arguments = [*ARGUMENTS, "--set=datasets=[outex13]", "--set=download=true"]
    output = run_command(*arguments)[1]
    assert "Partial total, estimated on this machine: 0 MB of downloads, 0 s of extraction" in output
    assert "outex13 will not run until fetched; that would add 22.7 minutes" in output  # 1,360 s
    commands = output.partition("To fetch the missing data, run:\n")[2].splitlines()
    assert len(commands) == 1 + is_incomplete
    for command in commands[:-1]:
        subprocess.run(command, shell=True, check=True)
    words = shlex.split(commands[-1])
    assert run_command(*words[words.index("data") :])[0] == 0
    assert "Total, estimated on this machine: 0 MB of downloads, 22.7 minutes" in run_command(*arguments)[1]


def test_unknown_sizes_and_unavailable_models_make_total_partial(run_command, monkeypatch):
    def raise_unavailable(config):
        raise NotAvailableError("no network")

    monkeypatch.setattr("texcore.cli.dry_run.get_architecture_cost", raise_unavailable)
    output = run_command(*ARGUMENTS, "--set=datasets=[batik]", "--set=download=true", "--set=models=[lbp, a/b]")[1]
    assert "Partial total" in output
    assert re.findall(r"^- (.*)", output, re.MULTILINE) == [
        "the download size of batik is unknown",
        "the time of a/b is unknown",
        "a/b is unavailable: no network",
    ]


@pytest.mark.parametrize("repository", ["openai/clip-vit-base-patch32", "timm/vit_base_patch32_clip_224.openai", "a/b"])
def test_clip_needs_no_download_if_either_copy_is_cached(repository, run_command, tmp_path, monkeypatch):
    cost = {"repository": "openai/clip-vit-base-patch32", "parameters_m": 87.5, "family": "vit", "gmacs": 4.4}
    monkeypatch.setattr("texcore.cli.dry_run.get_architecture_cost", lambda config: cost | {"features": 768})
    monkeypatch.setattr(speeds, "estimate_network_seconds", lambda *arguments: 1.0)
    monkeypatch.setattr("texcore.features.networks.backbone.HF_HUB_CACHE", tmp_path)
    snapshot = tmp_path / f"models--{repository.replace('/', '--')}/snapshots/main"
    snapshot.mkdir(parents=True)
    (snapshot / "model.safetensors").touch()
    output = run_command(*ARGUMENTS, "--set=datasets=[fmd]", "--set=download=true", "--set=models=[CLIP-B/32]")[1]
    assert bool(re.search(r"clip-vit-base-patch32 +350 MB", output)) == (repository == "a/b")


@pytest.mark.parametrize("is_on_path", [False, True])
def test_formatted_command_runs_in_shell(is_on_path, monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts") if is_on_path else os.defpath)
    command = format_command("data", "--help")
    assert shlex.split(command)[0] == ("texcore" if is_on_path else sys.executable)
    assert b"fetch" in subprocess.run(command, shell=True, check=True, capture_output=True).stdout
