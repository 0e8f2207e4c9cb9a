from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from matplotlib.figure import Figure

from texcore.data.demo import DEMO_SETS
from texcore.runner.outputs import Outputs
from texcore.status import DEMO_DATASETS, Coverage, NotRun

COLUMNS = ["id", "source", "claim", "rule", "basis", "evidence", "verdict", "next_step"]


@pytest.fixture
def blocks(monkeypatch):
    """The report blocks of everything that is displayed."""
    blocks = []
    monkeypatch.setattr("texcore.runner.outputs.display", lambda output, metadata: blocks.append(metadata["texcore"]))
    return blocks


def create_verdicts(evidence):
    rows = [
        (f"{index:03}", "check", "A claim.", "A rule.", "measured", text, "holds", "")
        for index, text in enumerate(evidence)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


@pytest.mark.parametrize("demo", [False, True])
def test_verdicts_round_trip_as_text(tmp_path, blocks, demo):
    table = create_verdicts(["NA", "", "=1+1", "-0.5 points", " +3", "-5", "'-5", "'quoted'", 'a, "b"\né', "\tx"])
    Outputs("judge", str(tmp_path), demo).save_verdicts("Verdicts", table)
    pd.testing.assert_frame_equal(Outputs("claims", str(tmp_path), demo).load_verdicts("judge"), table)


def test_verdicts_are_displayed_as_wrapped_table(tmp_path, blocks):
    Outputs("judge", str(tmp_path), False).save_verdicts("Verdicts", create_verdicts(["word " * 40 + "end"]))
    (block,) = blocks
    assert block["kind"] == "table"
    assert "texcore-prose" in block["html"]
    assert "<td>A claim.</td><td>Measured: holds. word" in block["html"]
    assert "word end</td>" in block["html"]
    assert r"\linewidth}" in (tmp_path / block["file"]).read_text(encoding="utf-8")


def test_each_of_several_tables_has_its_own_latex_file(tmp_path, blocks):
    tables = {"Scores, first": pd.DataFrame({"name": ["oak"]}), "Scores, second": pd.DataFrame({"name": ["elm"]})}
    Outputs("scores", str(tmp_path), False).show_tables(tables)
    assert [block["caption"] for block in blocks] == list(tables)
    first_latex, second_latex = ((tmp_path / block["file"]).read_text(encoding="utf-8") for block in blocks)
    assert "oak" in first_latex
    assert "elm" in second_latex


def test_empty_verdict_table_round_trips(tmp_path, blocks):
    outputs = Outputs("judge", str(tmp_path), True)
    outputs.save_verdicts("Verdicts", create_verdicts([]))
    table = outputs.load_verdicts("judge")
    assert (list(table.columns), len(table)) == (COLUMNS, 0)


def test_missing_verdicts_load_as_none(tmp_path, blocks):
    assert Outputs("claims", str(tmp_path), False).load_verdicts("judge") is None
    outputs = Outputs("judge", "", False)
    outputs.save_verdicts("Verdicts", create_verdicts(["Evidence."]))
    assert outputs.load_verdicts("judge") is None


def test_placeholder_figure_is_marked(blocks):
    outputs = Outputs("figures", "", False)
    outputs.figure("result", Figure().subplots())
    outputs.figure("missing", Figure(gid="placeholder").subplots())
    assert [block.get("placeholder") for block in blocks] == [None, True]


@pytest.mark.parametrize("folder", ["", "run"])
def test_saved_file_never_replaces_a_different_one(tmp_path, monkeypatch, folder):
    def save_text(text):
        return Outputs("images", folder, False).save_file("classifier.txt", lambda path: path.write_text(text))

    monkeypatch.chdir(tmp_path)
    first, second = save_text("first"), save_text("second")
    assert save_text("first") == first
    first.write_text("edited")
    assert [path.read_text() for path in (save_text("first"), first, second)] == ["first", "edited", "second"]
    assert (first.parent, first.suffix) == (tmp_path / "run/files/images" if folder else tmp_path, ".txt")


@pytest.mark.parametrize(
    ("demo", "sources", "expected"),
    [
        (True, ["demo", {"source": "demo-noisy"}], [True, True, True]),
        (True, ["demo", "my_images"], [False, True, False]),
        (True, ["./demo"], [False, True, False]),
        (False, ["demo"], [False, False, False]),
    ],
)
def test_only_built_in_data_is_labelled_as_demo(tmp_path, blocks, demo, sources, expected):
    outputs = Outputs("study", str(tmp_path), demo, sources=sources)
    table = pd.DataFrame({"dataset": ["my_images", "demo (48 of 192 images)"], "accuracy": 0.5})
    outputs.show("Both", table)
    outputs.figure("built_in", Figure().subplots(), dataset="demo-noisy", data=table)
    outputs.figure("own", axes := Figure().subplots(), dataset=["my_images"])
    assert [block["demo"] for block in blocks] == expected
    assert ("Demo result" in axes.figure.get_suptitle()) == expected[2]
    saved = pd.read_csv(tmp_path / "figures/study/built_in.csv").reindex(columns=["scale"])
    assert saved["scale"].notna().tolist() == expected[:2]


@pytest.mark.parametrize(("source", "expected"), [("demo", True), ("my_images", False)])
def test_gathered_verdicts_are_demo_results_only_if_their_sources_are(tmp_path, blocks, source, expected):
    Outputs("judge", str(tmp_path), True, sources=[source]).save_verdicts("Verdicts", create_verdicts(["Evidence."]))
    outputs = Outputs("claims", str(tmp_path), True)
    outputs.show("Claims", outputs.load_verdicts("judge"))
    assert blocks[-1]["demo"] == expected


def test_demo_dataset_names_match_the_loader():
    assert set(DEMO_DATASETS) == set(DEMO_SETS)


def test_captioned_figure_defaults_to_the_latest_data(blocks):
    outputs = Outputs("study", "", False)
    outputs.record({"data": {"old": {"images": 1}}})
    outputs.record({"data": {"fmd": {"images": 1000}, "dtd": {"images": 5640}}})
    outputs.figure("measured", Figure().subplots(), caption="Measured.")
    outputs.figure(
        "published", Figure().subplots(), caption="Published.", dataset=[SimpleNamespace(name="published means")]
    )
    outputs.figure("uncaptioned", Figure().subplots())
    expected = [("fmd, dtd", "1,000 images (fmd), 5,640 images (dtd)"), ("published means", ""), ("", "")]
    assert [(block["dataset"], block["sample_size"]) for block in blocks] == expected


def test_not_run_is_stored_as_a_record(blocks):
    Outputs("study", "", False).say(["A finding.", NotRun("no weights.")])
    assert (blocks[0]["sentences"], blocks[0]["not_run"]) == (["A finding.", "Not run: no weights."], ["no weights"])


def test_stand_ins_do_not_count_as_coverage():
    record = Coverage.from_names("Table 1", "models", ["a", "b", "c"], ["x", "b", "b"])
    assert record == Coverage("Table 1", "models", 1, 3, covered=["b"], missing=["a", "c"], stand_ins=["x"])


def test_output_directory_expands_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    Outputs("study", "~/x", False).save("values", pd.DataFrame({"a": [1]}), keys=["a"])
    assert list(tmp_path.rglob("*.csv")) == [tmp_path / "home/x/tables/study/values.csv"]


@pytest.mark.parametrize(("directories", "expected"), [(["notebooks", "params"], "."), (["notebooks"], "notebooks")])
def test_interactive_notebook_resolves_paths_from_the_project_root(tmp_path, monkeypatch, directories, expected):
    for name in directories:
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")
    Outputs("study", "", False)
    assert Path.cwd() == tmp_path / expected
