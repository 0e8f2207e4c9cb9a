"""The notebooks in real JupyterLab, in a browser."""

import json
import os
import re
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import jupytext
import pytest
from playwright.sync_api import expect

from tests.support.experiment_server import CHROMIUM, open_browser_page
from tests.support.small_parameters import reduce_parameters
from texcore.runner.notebooks import Notebook
from texcore.runner.project import copy_project

pytestmark = [pytest.mark.skipif(not CHROMIUM, reason="needs Chromium"), pytest.mark.xdist_group("lab")]
NAMES = [path.stem for path in sorted(Path(__file__).parents[1].glob("notebooks/*.py"))]
CNN, VIT = "resnet18.a1_in1k", "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
MODELS = {
    "models": [CNN, "lbp"],
    "poolings": [{"model": VIT, "pooling": "vortex"}],
    "timed_models": [CNN],
    "layer_models": [CNN, VIT],
    "own_models": [CNN],
    "datasets": ["demo-noisy"],
}


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    """A function that opens a notebook of a fresh copy, and that copy's directory."""
    root, token = tmp_path_factory.mktemp("lab"), uuid.uuid4().hex
    copy_project(root)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    variables = {f"JUPYTER_{kind}_DIR": str(root / f".{kind}") for kind in ("CONFIG", "DATA", "RUNTIME")}
    variables |= {"TEXCORE_CACHE": str(root / ".cache"), "TEXCORE_DATA": str(root / ".data")}
    options = [f"--port={port}", "--ip=127.0.0.1", f"--IdentityProvider.token={token}", "--allow-root", "--no-browser"]
    options += ["--LabApp.expose_app_in_browser=True", "--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=root, env=os.environ | variables, stderr=subprocess.DEVNULL) as server:
        try:
            while not list(root.glob(".RUNTIME/jpserver-*.json")):
                assert server.poll() is None
                time.sleep(0.2)
            with open_browser_page() as page:
                page.set_default_timeout(120_000)

                def open_notebook(name):
                    page.goto(f"http://127.0.0.1:{port}/lab/tree/notebooks/{name}.ipynb?reset&token={token}")
                    expect(page.locator(".jp-KernelName, .jp-Toolbar-kernelName").first).to_contain_text(
                        "Python 3", timeout=120_000
                    )
                    page.wait_for_function(
                        "jupyterapp.shell.currentWidget.sessionContext?.kernelDisplayStatus === 'idle'"
                    )
                    return page

                yield open_notebook, root
        finally:
            server.terminate()


def run_command(page, name):
    page.evaluate("name => jupyterapp.commands.execute(name).then(() => null)", name)


def test_saving_updates_the_script(lab):
    open_notebook, root = lab
    page, script = open_notebook("04_attention"), root / "notebooks/04_attention.py"
    before = script.read_text(encoding="utf-8")
    page.locator(".cm-line", has_text="repository, cache_on_drive").click()
    page.keyboard.press("End")
    page.keyboard.type("  # typed in the browser")
    run_command(page, "docmanager:save")
    assert script.read_text(encoding="utf-8") == before.replace('", False\n', '", False  # typed in the browser\n', 1)


@pytest.mark.pretrained
@pytest.mark.parametrize("name", NAMES)
def test_notebook_runs_top_to_bottom_on_pretrained_weights(lab, name, request):
    open_notebook, root = lab
    script = root / "notebooks" / f"{name}.py"
    changed = {} if request.config.getoption("--full-size") else reduce_parameters(Notebook(script).defaults, **MODELS)
    notebook = jupytext.read(script)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", ()))
    cell.source += "".join(f"\n{key} = {value!r}" for key, value in changed.items()) + "\nprint(sys.executable)"
    jupytext.write(notebook, script)
    page = open_notebook(name)
    run_command(page, "notebook:run-all-cells")
    run_command(page, "docmanager:save")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")

    cells = [
        cell for cell in json.loads(script.with_suffix(".ipynb").read_bytes())["cells"] if cell["cell_type"] == "code"
    ]
    outputs = [output for cell in cells for output in cell["outputs"]]
    assert not [output["evalue"] for output in outputs if output["output_type"] == "error"]
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    streams = "".join("".join(output.get("text", "")) for output in outputs)
    assert Path(streams.splitlines()[0]).parent == Path(sys.executable).parent
    assert "Warning" not in streams
    blocks = [output["metadata"]["texcore"] for output in outputs if "texcore" in output.get("metadata", {})]
    assert any(block["kind"] in ("figure", "claims") for block in blocks)
    assert not re.search("could not be downloaded", json.dumps(blocks))
