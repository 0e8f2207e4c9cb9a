"""Extraction and synthesis on a multi-process Dask cluster, on the loopback interface."""

import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_worker

import texcore as tc
from texcore import workers
from texcore.data.image_file import ImageFile
from texcore.features import extraction
from texcore.features.networks.devices import limit_torch_threads
from texcore.features.networks.encoder import load_network

pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    settings = {"TEXCORE_CACHE": str(tmp_path_factory.mktemp("workers"))}
    with LocalCluster(
        n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None, env=settings
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def run_locally_and_remotely(address, tmp_path, monkeypatch):
    """Return a function that gives the results of `function` locally and on the cluster."""

    def run_twice(function):
        with limit_torch_threads(1):  # as on a worker, so that rounding is identical
            local = function()
        monkeypatch.setenv("TEXCORE_CACHE", str(tmp_path / "other"))
        with Client(address):
            return local, function()

    return run_twice


@pytest.mark.parametrize("options", [{}, {"layers": "all", "pooling": "flatten-compact"}])
def test_cluster_features_match_local_with_one_load_per_worker(
    image_directory, run_locally_and_remotely, options, tmp_path, monkeypatch
):
    log = tmp_path / "loads"

    def load_and_log(config, device):
        with log.open("a") as file:
            print(os.getpid(), file=file)
        return load_network(config, device)

    monkeypatch.setattr(extraction, "load_encoder", load_and_log)
    local, remote = run_locally_and_remotely(
        lambda: tc.extract(image_directory, "test_resnet", weights="random", **options)
    )
    np.testing.assert_array_equal(*(getattr(result, "joined", result).values for result in (local, remote)))
    process_ids = log.read_text().split()
    assert len(process_ids) == len(set(process_ids)) > 1


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("victor-conte", {}),
        ("portilla-simoncelli", {"scales": 2, "iterations": 3}),
        ("gatys", {"model": "resnet18", "weights": "random", "iterations": 2}),
    ],
)
def test_cluster_stimuli_match_local(image_directory, run_locally_and_remotely, method, settings):
    datasets = run_locally_and_remotely(lambda: tc.stimulus_set(image_directory, method, size=32, **settings).dataset)
    local, remote = (np.array([dataset.image(row) for row in range(12)], int) for dataset in datasets)
    np.testing.assert_array_equal(local, remote)


def test_extract_command_uses_scheduler_option(image_directory, address, tmp_path):
    (image_directory / "a/0.png").write_text("broken")
    command = [
        sys.executable,
        "-m",
        "texcore",
        "extract",
        image_directory,
        "--model=lbp",
        "--skip-unreadable",
        "-o",
        tmp_path / "f.npz",
    ]
    with Client(address) as client:
        initial_task_count = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        subprocess.run(
            [*command, "--scheduler", address], check=True, env=os.environ | {"TEXCORE_CACHE": str(tmp_path / "c")}
        )
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > initial_task_count
    features = tc.load_features(tmp_path / "f.npz")
    np.testing.assert_array_equal(features, tc.extract(image_directory, "lbp", skip_unreadable=True))
    assert list(features.skipped) == ["a/0.png"]


def test_killed_worker_does_not_change_features(make_images, run_locally_and_remotely, tmp_path):
    class KillWorkerOnce:
        def __call__(self, image):
            if sys.modules["texcore.workers"]._worker_models and not (flag := tmp_path / "killed").exists():
                flag.write_text(get_worker().address)
                os.kill(os.getpid(), signal.SIGKILL)
            return image

        def __repr__(self):
            return "unchanged"

    dataset = replace(tc.load_dataset(make_images(f"{n % 2}/{n}.png" for n in range(100))), view=KillWorkerOnce())
    local, remote = run_locally_and_remotely(lambda: tc.extract(dataset, "rgb-histogram"))
    assert (tmp_path / "killed").read_text().startswith("tcp://")
    np.testing.assert_array_equal(local, remote)


def test_image_missing_on_worker_raises_os_error(tmp_path):
    with pytest.raises(OSError, match="same path"):
        ImageFile(tmp_path / "elsewhere.png", None, "a digest").read()


def test_connection_error_names_scheduler_address(image_directory, monkeypatch):
    monkeypatch.setenv(workers.SCHEDULER, "nonsense://127.0.0.1:1")
    with pytest.raises(tc.TexcoreError, match="Cannot connect to a Dask scheduler at nonsense"):
        tc.extract(image_directory, "lbp")


def test_profile_scheduler_reaches_notebooks(address, project, tmp_path):
    settings = "{models: lbp, poolings: [], datasets: demo, pooling_datasets: [], per_class: 3}"
    (tmp_path / "profile.yaml").write_text(f"scheduler: {address}\nnotebooks:\n  02_in_the_wild: {settings}")
    with Client(address) as client:
        initial_task_count = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        command = [sys.executable, "-m", "texcore", "run", "profile.yaml", "--project", project, "-o", "run"]
        subprocess.run(command, check=True, cwd=tmp_path, env=os.environ | {"TEXCORE_CACHE": str(tmp_path / "c")})
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) >= initial_task_count + 36 / 4
