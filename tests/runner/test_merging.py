"""An update or a shared copy never loses a measurement or a user's file."""

import errno
import json
import os
import shutil
import zipfile
from itertools import count

import pandas as pd
import pytest

import texcore as tc
from tests.support.projects import ENVIRONMENT, create_project, execute_in_process
from texcore.runner.profiles import make_plan
from texcore.runner.run import run_plan, share_run, update_run

STUDY_NOTEBOOK = """# %% tags=["parameters"]
models = ["a", "b"]
missing = []
has_extra_data = True
accuracy = 0.5
interrupt = False

# %%
import pandas as pd
from texcore.runner.outputs import Outputs

out = Outputs("NAME", output_dir, False)
not_run, measured = ("", None, "not run", "it has gone"), ("svm", accuracy, "measured", "")
rows = [(model, *(not_run if model in missing else measured)) for model in models]
table = pd.DataFrame(rows, columns=["model", "classifier", "accuracy", "status", "reason"])
out.save("accuracy", table, keys=["model", "classifier"])
if interrupt:
    raise KeyboardInterrupt
if has_extra_data:
    out.save("extra", pd.DataFrame({"condition": ["x"], "accuracy": accuracy}), keys=["condition"])
else:
    out.say(["Not run: the extra data has gone."])
out.show(f"Accuracy of {len(models)} models", table)
row = dict(id="NAME", source="abstract", claim="A claim.", rule="A rule.", basis="measured", evidence=f"{accuracy}")
out.save_verdicts("Verdicts", pd.DataFrame([row]).assign(verdict="not run" if "a" in missing else "holds"))
out.save_file("classifier.txt", lambda path: path.write_text(str(models)))
out.file("fixed.txt").write_text(str(models))
"""
GATHERING_NOTEBOOK = """# ---
# jupyter:
#   gathers: true
# ---

# %% tags=["parameters"]
demo = False

# %%
import pandas as pd
from texcore.runner.outputs import Outputs

out, tables = Outputs("claims", output_dir, demo), []
for name in ("first", "second"):
    if (table := out.load_verdicts(name)) is None:
        table = pd.DataFrame([dict(id=name, basis="measured", evidence=f"{name} saved none", verdict="not run")])
    tables.append(table)
out.save("claims", pd.concat(tables), keys=["id", "basis"])
"""


class Project:
    """Two studies and a gathering notebook. ``log`` has the messages of the last call."""

    def __init__(self, root):
        notebooks = {name: STUDY_NOTEBOOK.replace("NAME", name) for name in ("first", "second")}
        profiles = {"all": "notebooks: {first: , second: , claims: }"}
        self.root = create_project(root, notebooks | {"claims": GATHERING_NOTEBOOK}, profiles)
        self.log = []

    def create_run(self, name, *settings, only=()):
        assert run_plan(make_plan(self.root, "all", only, settings), self.root, self.root / name, len)
        return self.root / name

    def update_run(self, directory, *settings, only=()):
        self.log = []
        return update_run(make_plan(self.root, "all", only, settings), self.root, directory, self.log.append)

    def share_run(self, source, destination):
        self.log = []
        share_run(source, destination, self.log.append)
        return destination

    def has_message(self, *fragments):
        return any(all(fragment in line for fragment in fragments) for line in self.log)


@pytest.fixture
def studies(tmp_path, monkeypatch):
    monkeypatch.setattr("texcore.runner.notebooks.Notebook.execute", execute_in_process)
    monkeypatch.setattr("texcore.runner.run.describe_environment", lambda project: ENVIRONMENT)
    return Project(tmp_path)


@pytest.fixture
def run(studies):
    return studies.create_run("run")


@pytest.fixture(params=["update", "share"])
def destination(request, studies, run):
    return run if request.param == "update" else studies.share_run(run, studies.root / "public")


@pytest.fixture
def merge_results(studies, run, destination):
    """Return a function that reruns every notebook with some settings, and copies the results to ``destination``."""
    numbers = count()

    def merge_results(*settings):
        if destination == run:
            studies.update_run(run, *settings)
        else:
            studies.share_run(studies.create_run(f"run{next(numbers)}", *settings), destination)

    return merge_results


def read_files(directory, pattern="**/*"):
    return {path: path.read_bytes() for path in directory.glob(pattern) if path.is_file()}


def read_accuracies(directory, notebook):
    return pd.read_csv(directory / f"tables/{notebook}/accuracy.csv")["accuracy"].tolist()


def read_evidence(directory):
    return pd.read_csv(directory / "tables/claims/claims.csv")["evidence"].tolist()


def count_stale_pages(directory):
    return sum("out of date" in (directory / name).read_text(encoding="utf-8") for name in ("index.html", "README.md"))


@pytest.mark.parametrize(
    "settings",
    [["missing=[a, b]"], ["missing=[b]"], ["has_extra_data=false"], ["models=[a, c]", "missing=[c]"]],
    ids=["data", "model", "table without status", "other key"],
)
def test_measurement_is_not_replaced_by_not_run(studies, destination, merge_results, settings):
    expected = read_files(destination, "*/first/*")
    merge_results("accuracy=0.75", *(f"first.{setting}" for setting in settings))
    assert read_files(destination, "*/first/*") == expected
    assert read_accuracies(destination, "second") == [0.75, 0.75]
    assert studies.has_message("first: kept", "would be lost", "has gone")


def test_update_gathers_the_kept_verdicts_and_reports_failure(studies, run):
    assert not studies.update_run(run, "accuracy=0.75", "first.missing=[a]")
    assert (read_evidence(run), count_stale_pages(run)) == ([0.5, 0.75], 0)


def test_allow_loss_replaces_a_measurement_and_gathers_the_new_verdict(studies, run):
    plan = make_plan(studies.root, "all", ["first"], ["accuracy=0.75", "missing=[b]"])
    assert update_run(plan, studies.root, run, studies.log.append, allow_loss=True)
    assert (pd.Series(read_accuracies(run, "first")).count(), read_evidence(run)) == (1, [0.75, 0.5])
    assert studies.has_message("first: copied", "although 1 row of accuracy.csv")


def test_models_can_be_added_recovered_and_removed(studies, run):
    for models, missing, expected in [("a, b, c", "c", 2), ("a, c", "c", 1), ("a, c", "", 2), ("a", "", 1)]:
        assert studies.update_run(run, f"models=[{models}]", f"missing=[{missing}]", only=["first"])
        assert pd.Series(read_accuracies(run, "first")).count() == expected


def test_users_files_stay_and_stale_results_go(destination, merge_results):
    (destination / "tables/first/notes.csv").write_text("mine")
    merge_results("models=[a]")
    assert (destination / "tables/first/notes.csv").read_text() == "mine"
    assert {path.stem for path in destination.glob("latex/first/*")} == {"accuracy_of_1_models", "verdicts"}


@pytest.mark.parametrize("file", ["tables/first/accuracy.csv", "README.md", "latex/first/accuracy_of_1_models.tex"])
def test_edited_or_conflicting_file_is_refused(destination, merge_results, file):
    with (destination / file).open("a") as stream:
        stream.write("mine\n")
    expected = read_files(destination)
    with pytest.raises(tc.TexcoreError, match=f"overwrite {file}"):
        merge_results("models=[a]")
    assert read_files(destination) == expected


@pytest.mark.parametrize("function_name", ["shutil.copyfile", "os.replace"])
def test_full_disk_leaves_the_old_copy_whole(studies, run, monkeypatch, function_name):
    destination = studies.share_run(run, studies.root / "public")
    source, expected = studies.create_run("new", "accuracy=0.75"), read_files(destination)
    function = shutil.copyfile if function_name == "shutil.copyfile" else os.replace
    for failing_index in (0, 5, 12) if function is shutil.copyfile else (0, 12, 30):
        indices = count(-failing_index)

        def fail_once(*paths, indices=indices):
            if next(indices) == 0:
                raise OSError(errno.ENOSPC, "No space left on device")
            return function(*paths)

        monkeypatch.setattr(function_name, fail_once)
        with pytest.raises(OSError, match="No space"):
            studies.share_run(source, destination)
        assert read_files(destination) == expected


@pytest.mark.parametrize("only", [["first"], ["first", "claims"]])
def test_sharing_a_partial_run_marks_gathered_verdicts_until_they_are_refreshed(studies, run, only):
    destination = studies.share_run(run, studies.root / "public")
    studies.share_run(studies.create_run("partial", "accuracy=0.75", only=only), destination)
    assert (read_evidence(destination), count_stale_pages(destination)) == ([0.5, 0.5], 2)
    assert studies.has_message("out of date", "those in first differ", "--only claims --update")
    assert studies.update_run(destination, only=["claims"])
    assert (read_evidence(destination), count_stale_pages(destination)) == ([0.75, 0.5], 0)
    assert not (destination / "notebooks").exists()


def test_run_without_saved_verdicts_keeps_its_gathered_ones(studies, run):
    """A version 1 run has no marker, no verdicts.csv and no ``gathers`` key."""
    manifest = json.loads((run / "manifest.json").read_bytes())
    for name, entry in manifest["notebooks"].items():
        del entry["gathers"]
        if entry["tables"].pop(file := f"tables/{name}/verdicts.csv", None):
            (run / file).unlink()
    (run / "manifest.json").write_text(json.dumps(manifest))
    (run / ".texcore-run.json").unlink()
    assert not studies.update_run(run, only=["claims"])
    assert (read_evidence(run), studies.has_message("claims: kept", "first saved none")) == ([0.5, 0.5], True)
    assert studies.update_run(run, "accuracy=0.75", only=["first", "second"])
    assert (read_evidence(run), count_stale_pages(run)) == ([0.5, 0.5], 2)
    assert studies.update_run(run, only=["claims"])
    assert (read_evidence(run), count_stale_pages(run)) == ([0.75, 0.75], 0)


def test_released_run_is_replaced_without_its_users_files(project, tmp_path):
    with zipfile.ZipFile(project / "tests/fixtures/format_1.zip") as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist() if name.startswith("run/")])
    private = shutil.ignore_patterns("notebooks", "pictures", "files")
    destination = shutil.copytree(tmp_path / "run", tmp_path / "public", ignore=private)
    (notes := destination / "tables/02_in_the_wild/notes.csv").write_text("mine")
    table = destination / "tables/02_in_the_wild/table3.csv"
    os.utime(table, (0, table.stat().st_mtime + 3600))
    with pytest.raises(tc.TexcoreError, match=r"overwrite tables/02_in_the_wild/table3\.csv in"):
        share_run(tmp_path / "run", destination, len)
    table.unlink()
    share_run(tmp_path / "run", destination, len)
    assert (table.is_file(), notes.read_text()) == (True, "mine")


def test_update_keeps_every_saved_file(studies, run):
    for models in ("c", "c", "d"):
        assert studies.update_run(run, f"models={models}", only=["first"])
    for pattern in ("files/first/classifier*", "files/first/fixed*"):
        assert sorted(read_files(run, pattern).values()) == [b"['a', 'b']", b"['c']", b"['d']"]
    assert (run / "files/first/fixed.txt").read_text() == "['d']"


def test_update_completes_an_interrupted_run(studies):
    with pytest.raises(KeyboardInterrupt):
        studies.create_run("run", "second.interrupt=true")
    assert studies.update_run(studies.root / "run", "accuracy=0.75", only=["second"])
    assert read_evidence(studies.root / "run") == [0.5, 0.75]
