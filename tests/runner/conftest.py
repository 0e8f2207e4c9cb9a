"""A project of three tiny notebooks, and one run of it."""

from types import SimpleNamespace

import pytest

from tests.support.projects import SPECIAL_TEXT, create_project
from texcore.runner.profiles import make_plan
from texcore.runner.run import run_plan

WORKING_NOTEBOOK = """# %% [markdown]
# # A title
#
# Some *prose*.

# %% tags=["parameters"]
names = ["a"]
factor = 1.0
label = "plain"
output_dir = ""

# %%
import time
import pandas as pd
from matplotlib.figure import Figure
from texcore.runner.outputs import Outputs

out = Outputs("works", output_dir, demo=True)
table = pd.DataFrame({"name": names, "value": factor, "label": label, "seconds": time.time() % 1000})
out.save("numbers", table, keys=["name"], timings=["seconds"])
out.show(label, table)
out.figure("empty", Figure().subplots())
out.figure("sample", Figure().subplots(), pixels=True)
out.say([label, "Not run: no reason at all."])
out.record({"data": {"set": {"sha256": "abc"}}})
"""
FAILING_NOTEBOOK = '# %% tags=["parameters"]\nfactor = 1.0\n\n# %%\nraise KeyError("the cause")\n'
CRASHING_NOTEBOOK = '# %% tags=["parameters"]\nfactor = 1.0\n\n# %%\nimport os\nos._exit(1)\n'


@pytest.fixture(scope="package")
def tiny_project(tmp_path_factory):
    notebooks = {"works": WORKING_NOTEBOOK, "fails": FAILING_NOTEBOOK, "dies": CRASHING_NOTEBOOK}
    profile = "parameters: {factor: 2}\nnotebooks:\n  fails:\n  dies:\n  works: {names: [NA, '007']}"
    return create_project(tmp_path_factory.mktemp("a {project}"), notebooks, {"all": profile})


@pytest.fixture(scope="package")
def run_result(tiny_project):
    lines = []
    plan = make_plan(tiny_project, "all", settings=[f"label={SPECIAL_TEXT}"])
    succeeded = run_plan(plan, tiny_project, report=lines.append)
    (directory,) = (tiny_project / "outputs/runs").iterdir()
    return SimpleNamespace(succeeded=succeeded, log="\n".join(lines), directory=directory)


@pytest.fixture(scope="package")
def finished_run(run_result):
    return run_result.directory
