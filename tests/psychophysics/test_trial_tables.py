"""Other laboratories' trials: no file is cut short, pooled or counted twice in silence."""

import json
import stat
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from texcore.cli import app
from texcore.data import tables
from texcore.errors import TexcoreError
from texcore.psychophysics import analyze, json_trials, read_trials, responses, trial_files


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def create_trials(seed=0, trial_count=120, ids=("ann", "bob", "cy")):
    rng = np.random.RandomState(seed)
    return pd.DataFrame(
        {
            "subject": np.resize(ids, trial_count),
            "trial": np.arange(trial_count) // len(ids),
            "kind": rng.choice(["near", "far"], trial_count),
            "rt": rng.randint(300, 900, trial_count),
            "correct": rng.rand(trial_count) < 0.7,
        }
    )


def create_run(seed):
    """Return the rows of one jsPsych run, which has no id."""
    rows = create_trials(seed, 12).drop(columns=["subject", "trial"]).assign(trial_type="keys").to_dict("records")
    return [row | {"trial_index": index} for index, row in enumerate([{"trial_type": "instructions"}, *rows])]


def read_tables(*frames, **options):
    for index, frame in enumerate(frames):
        frame.to_csv(f"{index}.csv", index=False)
    return read_trials([f"{index}.csv" for index in range(len(frames))], by=["kind"], **options)


def run_analyze(*arguments):
    return CliRunner().invoke(app, ["experiment", "analyze", *arguments, "-o", "out"])


def format_json_lines(values, separator="\n"):
    return separator.join(map(json.dumps, values))


@pytest.mark.parametrize(
    "format_records",
    [
        lambda rows: "\ufeff" + json.dumps(rows, indent=2),
        format_json_lines,
        lambda rows: format_json_lines([rows[:40], rows[40:80], rows[80:]], "\r\n\r\n"),
        lambda rows: format_json_lines([[row] for row in rows], ""),
        lambda rows: json.dumps([rows[:50], rows[50:]]),
        lambda rows: format_json_lines([{"consent": True}, {"study": 1, "data": rows}]),
        lambda rows: format_json_lines(row | {"data": [{"x": 1}]} for row in rows),
    ],
)
def test_json_forms_are_told_by_content(tmp_path, monkeypatch, format_records):
    monkeypatch.setattr(json_trials, "CHUNK_CELL_COUNT", 200)
    source = create_trials()
    (tmp_path / "results.csv").write_text(format_records(source.to_dict("records")), encoding="utf-8")
    trials = read_trials("results.csv", by=["kind"])
    assert trials.to_numpy().tolist() == source[["kind", "subject", "correct"]].to_numpy().tolist()


def test_json_wrapper_gives_its_id_to_its_trials(tmp_path):
    participants = [{"subject": name, "trials": create_run(seed)} for seed, name in enumerate(["007", "8"])]
    (tmp_path / "all.json").write_text(json.dumps(participants))
    assert read_trials("all.json", by=["kind"])["participant"].tolist() == ["007"] * 12 + ["8"] * 12


@pytest.mark.parametrize(("prefix", "line"), [("", 2), ("// exported today\n", 1)])
def test_invalid_json_names_line(tmp_path, prefix, line):
    (tmp_path / "results.txt").write_text(prefix + format_json_lines([create_run(0), create_run(1)])[:-30])
    with pytest.raises(TexcoreError, match=rf"results\.txt: .*not valid JSON.*line {line}"):
        read_trials("results.txt", by=["kind"])


def test_workbook_equals_csv():
    source = create_trials(ids=(1, 2, 30))
    source.to_excel("trials.xlsx", index=False, startrow=2)
    pd.testing.assert_frame_equal(read_trials("trials.xlsx", by=["kind"]), read_tables(source))


def test_same_file_name_in_several_directories_gives_several_participants(tmp_path):
    paths = [tmp_path / name for name in ("a/run/data.json", "b/run/data.json", "b/other.json")]
    for seed, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(create_run(seed)))
    trials = read_trials(paths, by=["kind"])
    assert trials["participant"].value_counts().to_dict() == {"a/run/data": 12, "b/run/data": 12, "other": 12}


def test_runs_without_ids_are_not_pooled(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK_CELL_COUNT", 65)  # a chunk ends with the first run
    first, second = create_run(0), create_run(1)
    (tmp_path / "all.txt").write_text(format_json_lines([first[:5], first[5:], second]))
    (tmp_path / "all.csv").write_text("".join(pd.DataFrame(run).to_csv(index=False) for run in (first, second)))
    for name in ("all.txt", "all.csv"):
        assert read_trials(name, by=["kind"])["participant"].tolist() == ["all#1"] * 12 + ["all#2"] * 12
    with pytest.raises(TexcoreError, match="several runs, but it has no id column"):
        read_tables(pd.DataFrame(first + second))


@pytest.mark.parametrize("dropped_columns", [[], ["rt"], ["rt", "trial"]])
@pytest.mark.parametrize(
    "split_copies",
    [
        lambda rows: (rows, rows[rows.columns[::-1]]),
        lambda rows: (rows[:60], rows),
        lambda rows: (rows[:240], rows[120:]),
        lambda rows: (rows, rows[rows["subject"] == "bob"]),
        lambda rows: (rows, rows.sort_values("subject", kind="stable")),
    ],
)
def test_overlapping_files_are_refused(split_copies, dropped_columns):
    with pytest.raises(TexcoreError, match=r"1\.csv.*0\.csv.*count twice"):
        read_tables(*split_copies(create_trials(trial_count=360).drop(columns=dropped_columns)))


@pytest.mark.parametrize(
    "create_copies",
    [
        lambda rows: (rows, rows.assign(note="edited")),
        lambda rows: (rows, rows.sample(frac=0.8, random_state=0)),
        lambda rows: (pd.concat([rows, rows[30:90]]),),
        lambda rows: (pd.concat([rows, rows]).drop(columns="rt"),),
        lambda rows: (pd.concat([rows[:8], rows[7:]]),),
    ],
)
def test_edited_copies_and_repeated_rows_are_refused(create_copies):
    with pytest.raises(TexcoreError, match="count twice"):
        read_tables(*create_copies(create_trials()))


def test_partial_save_without_ids_is_refused():
    with pytest.raises(TexcoreError, match="repeat the response times"):
        read_tables(pd.DataFrame(create_run(0)), pd.DataFrame(create_run(0)[:11]))


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.sampled_from([[], ["rt"], ["rt", "trial"]]), st.sampled_from([1, 17, 100]))
def test_independent_sessions_are_combined_and_reported(tmp_path_factory, seed, dropped_columns, resolution_ms):
    directory = tmp_path_factory.mktemp("sessions")
    for index in range(3):
        session = create_trials(seed + index, 600)
        session["rt"] -= session["rt"] % resolution_ms
        session.drop(columns=dropped_columns).to_csv(directory / f"{index}.csv", index=False)
    trials = read_trials(sorted(directory.iterdir()), by=["kind"])
    assert len(trials) == 1800
    assert trials.attrs["notes"] == ["Combined the trials of 3 participants from several files: ann, bob, cy."]


@pytest.mark.parametrize(
    ("column", "practice", "main"),
    [
        ("task", "practice", "main"),
        ("Block", "Practice_2", "1"),
        ("trialType", "practiceTrial", "post_practice"),
        ("isPractice", True, False),
        ("practice", "yes", ""),
        ("practice_loop.thisN", 0, ""),
    ],
)
def test_practice_is_left_out_and_counted(column, practice, main):
    source = create_trials().assign(**{column: [practice] * 15 + [main] * 105})
    trials = read_tables(source)
    assert trials["correct"].tolist() == source["correct"][15:].tolist()
    assert trials.attrs["left_out"] == {f"practice, by the column {column}": 15}
    assert len(read_tables(source, practice="none")) == 120
    assert len(read_trials("0.csv", by=[column] if main else ["kind"], practice="auto" if main else "none")) == 120


@pytest.mark.parametrize(("column", "value"), [("screen", "practice"), ("phase", "training")])
def test_ambiguous_practice_is_refused_with_remedies(column, value):
    source = create_trials().assign(**{column: [value] * 15 + ["real"] * 105})
    with pytest.raises(TexcoreError, match=f"'{column}' may mark 15 trial.*--practice {column}"):
        read_tables(source)
    assert len(read_tables(source, practice=column)) == len(read_tables(source, where={column: "real"})) == 105


@pytest.mark.parametrize("column", ["kind", "subject"])
@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("1", "1.0", True),
        ("true", "TRUE", True),
        ("café", unicodedata.normalize("NFD", "café"), True),
        ("a b", "a\xa0b", True),
        ("Near", "near", False),
        ("7", "007", False),
        ("0.5", "0,5", False),
        ("1.1", "1.10", False),
    ],
)
def test_spellings_are_merged_or_refused(column, first, second, is_same):
    frames = create_trials(0).assign(**{column: first}), create_trials(1).assign(**{column: second})
    if is_same:
        assert set(read_tables(*frames)[column.replace("subject", "participant")]) == {first}
    else:
        with pytest.raises(TexcoreError, match=f"spelled both '{first}' and '{second}'"):
            read_tables(*frames)


def test_decomposed_text_is_composed():
    assert set(read_tables(create_trials().assign(kind="cafe\u0301"))["kind"]) == {"caf\xe9"}


def test_responses_are_scored_against_expected():
    pairs = [("F", "f"), ("2.0", "2"), ("j", "f"), ("", "f"), ("None", "j"), ("na", "na"), ("NA", "na"), ("", "")]
    source = pd.DataFrame(pairs, columns=["key", "target"]).assign(subject="p", kind="a")
    scores = read_tables(source, response="KEY", expected="target")["correct"]
    assert scores.fillna(-1).tolist() == [1, 1, 0, -1, -1, 1, -1, -1]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"response": "kind"}, "must be given together"),
        ({}, {"response": "kind", "expected": "trial"}, "no value in common"),
        ({"target": ["near", ""] * 60}, {"response": "kind", "expected": "target"}, "row 3 has a response, but no"),
        ({}, {"correct": "score"}, "no column 'score'.*--response and --expected"),
        ({}, {"where": {"kind": "middle"}}, "No trial.*kind=middle"),
        ({}, {"where": {"kinds": "near"}}, "no column 'kinds'"),
        ({}, {"practice": "warm"}, "no column 'warm'"),
        ({"phase": "practice"}, {}, "Every trial is marked as practice"),
    ],
)
def test_invalid_options_are_refused(columns, options, message):
    with pytest.raises(TexcoreError, match=message):
        read_tables(create_trials().assign(**columns), **options)


def test_where_selects_rows_and_ignores_invalid_others():
    source = create_trials().astype({"correct": str})
    source.loc[source["subject"] == "cy", "correct"] = "skipped"
    trials = read_tables(source, where={"Subject": ["ANN", "bob"], "trial": [0, 1.0, 2]})
    assert trials["participant"].tolist() == ["ann", "bob"] * 3
    assert trials.attrs["left_out"] == {"not selected by --where": 114}


@pytest.fixture
def database(project, tmp_path):
    with zipfile.ZipFile(project / "tests/fixtures/format_1.zip") as archive:
        return archive.extract("experiment/responses.sqlite", tmp_path)


def test_where_does_not_change_exclusions_of_own_records(database):
    complete = analyze(read_trials(database))
    odd = complete.accuracy["odd"][0]
    selected = analyze(read_trials(database, where={"odd": odd}))
    pd.testing.assert_frame_equal(selected.accuracy, complete.accuracy[complete.accuracy["odd"] == odd])


def test_database_and_its_exported_trials_count_once(database):
    expected = analyze(read_trials(database, by=["block"]), ["block"])
    assert 0 not in expected.accuracy["block"].tolist()
    expected.trials.to_csv("trials.csv", index=False)
    for files in (["trials.csv"], [database, "trials.csv"]):
        trials = read_trials(files, by=["block"])
        pd.testing.assert_frame_equal(analyze(trials, ["block"]).accuracy, expected.accuracy)
    assert "Counted 33 trials once" in trials.attrs["notes"][0]


def test_size_limits_are_enforced(tmp_path, monkeypatch):
    for prefix, limit in ((b'[{"', json_trials.MAX_JSON_BYTES), (b"SQLite format 3\0", trial_files.MAX_DATABASE_BYTES)):
        with (tmp_path / "large").open("wb") as file:
            file.write(prefix)
            file.truncate(limit + 1)
        with pytest.raises(TexcoreError, match=f"at most {limit:,} bytes"):
            read_trials("large")
    monkeypatch.setattr(responses, "MAX_TRIAL_COUNT", 200)
    with pytest.raises(TexcoreError, match="at most 200 trials; got 240"):
        read_tables(create_trials(0), create_trials(1))


def test_command_counts_what_it_leaves_out_and_protects_files(tmp_path):
    source = create_trials().assign(odd="a", reference="b", answer="near", phase=["practice"] * 6 + ["test"] * 114)
    source.drop(columns="correct").to_csv("data.csv", index=False)
    options = ["data.csv", "--response=answer", "--expected=kind", "--where=subject=ann", "--where=Subject = bob"]
    output = run_analyze(*options).output
    assert "Left out 40 trials of 1 participant: not selected by --where" in output
    assert "Left out 4 trials of 2 participants: practice, by the column phase" in output
    assert "mean_accuracy" in output
    selected = source.query("subject != 'cy' and phase == 'test'")
    assert pd.read_csv("out/accuracy.csv")["n_correct"].item() == (selected["kind"] == "near").sum()
    assert pd.read_csv("out/exclusions.csv")["n_trials"].sum() == 44
    assert {stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "out").glob("*.csv")} == {0o600}
    assert (tmp_path / "out/pairs.png").exists()
    assert run_analyze(*options, "--by=kind").exit_code == 0
    assert not (tmp_path / "out/pairs.png").exists()
    assert "COLUMN=VALUE" in str(run_analyze("data.csv", "--where=phase!=test").exception)


def test_command_keeps_users_own_trials_file(tmp_path):
    create_trials().to_csv("data.csv", index=False)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/trials.csv").write_text("mine")
    assert "trials.csv" in str(run_analyze("data.csv", "--by=kind").exception)
    assert (tmp_path / "out/trials.csv").read_text() == "mine"
