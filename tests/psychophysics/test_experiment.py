"""The design, the built directory, the server, the database and the status table."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import texcore as tc
from tests.support.experiment_server import Server, create_response, read_database, wait_until
from tests.support.experiment_study import (
    extract_format_1_study,
    run_build,
    run_experiment_command,
    write_stimuli,
)
from texcore.psychophysics import Design, Planner, database, read_trials
from texcore.psychophysics.database import Database, Response
from texcore.psychophysics.design import POSITIONS, Stimulus
from texcore.psychophysics.directory import find_sets, load_experiment
from texcore.psychophysics.exclusions import get_exclusion_reasons
from texcore.psychophysics.progress import summarize_progress
from texcore.psychophysics.redirects import parse_redirects
from texcore.psychophysics.texts import load_texts, read_plain_text

PROLIFIC = "https://app.prolific.com/submissions/complete?cc="


def create_stimuli(sets, classes, per_class):
    return [
        Stimulus(f"{s}/{c}/{n}", f"set {s}", f"class {c}", f"{c}/{n}", f"{c}/{n}")
        for s in range(sets)
        for c in range(classes)
        for n in range(per_class)
    ]


def compute_count_range(table, columns, cell_count):
    counts = table.groupby(columns).size()
    return counts.max() - (counts.min() if len(counts) == cell_count else 0)


def test_default_design_matches_paper():
    planner = Planner(create_stimuli(4, 47, 120), Design())
    trials = pd.DataFrame(planner.trials("someone")).query("block > 0")
    assert (len(trials), trials["class"].nunique()) == (1410, 47)
    for _, block in trials.groupby("block"):
        assert block["class"].nunique() == 1
        assert (
            compute_count_range(block, ["odd", "reference"], 12),
            compute_count_range(block, ["odd_position"], 3),
        ) == (1, 0)
        assert len(set(block[list(POSITIONS)].to_numpy().ravel())) == 90
    assert planner.trials("someone") == planner.trials("someone") != planner.trials("another")


@given(st.integers(2, 6), st.integers(1, 3), st.integers(3, 5), st.integers(1, 7), st.integers(1, 40), st.text())
def test_design_is_balanced_and_uses_three_sources(sets, classes, per_class, blocks, size, participant):
    design = Design(blocks=blocks, trials_per_block=size, practice_trials=0)
    trials, conditions = (
        pd.DataFrame(Planner(create_stimuli(sets, classes, per_class), design).trials(participant)),
        sets**2 - sets,
    )
    assert compute_count_range(trials, ["odd", "reference"], conditions) <= 1
    assert compute_count_range(trials, ["odd_position"], 3) <= 1
    assert compute_count_range(trials, ["odd", "reference", "odd_position"], 3 * conditions) <= 1
    for trial in trials.to_dict("records"):
        image_parts = {position: trial[position].split("/") for position in POSITIONS}
        assert len({number for _, _, number in image_parts.values()}) == 3
        for position, (name, label, _) in image_parts.items():
            assert f"set {name}" == trial["odd" if position == trial["odd_position"] else "reference"]
            assert f"class {label}" == trial["class"]


def test_error_names_class_with_too_few_sources():
    with pytest.raises(tc.TexcoreError, match="fewer: set 1/class 1"):
        Planner(create_stimuli(2, 2, 3)[:-1], Design())


def test_set_name_comes_from_argument_or_path(make_images):
    benchmark_named, parenthesized = make_images(["a/1.png"], "FMD"), make_images(["a/1.png"], "x (folder)")
    arguments = [str(benchmark_named / "a/.."), str(parenthesized), f"other={benchmark_named}", "DEMO"]
    assert list(find_sets(arguments)) == ["FMD", "x (folder)", "other", "demo"]
    with pytest.raises(tc.TexcoreError, match="got FMD twice"):
        find_sets([str(benchmark_named)] * 2)


@pytest.fixture(scope="module")
def built_experiment(tmp_path_factory):
    root = tmp_path_factory.mktemp("lab")
    write_stimuli(root)
    result = run_build(root, "--completion=C0DE", "--screen-out= SCREENED ")
    assert f"Completed: {PROLIFIC}C0DE\nScreened out: {PROLIFIC}SCREENED\nNo consent: no redirect" in result.output
    assert "not empty" in str(run_build(root).exception)
    return root / "experiment"


@pytest.fixture
def experiment(built_experiment, tmp_path):
    return shutil.copytree(built_experiment, tmp_path / "experiment")


def test_public_directory_reveals_no_set_name_or_completion_code(built_experiment):
    for path in built_experiment.glob("public/**/*.*"):
        assert not any(word in path.name for word in ("dark", "light"))
        assert b"C0DE" not in path.read_bytes() or path.suffix == ".css"
    assert len(list(built_experiment.glob("public/images/*.png"))) == 16


def test_server_is_idempotent_and_isolates_sessions(experiment):
    ids = {"participant": "=1+1", "session": "s"}
    with Server(experiment, "--max-participants=2") as server:
        assert server.send_request("api/session", ids) == (200, {"trials": None})
        state = server.send_request("api/session", ids | {"consented": True})[1]
        assert [sorted(trial) for trial in state["trials"][1:3]] == [["answer", "block", "images"], ["block", "images"]]
        for batch, position in (([0, 1], 2), ([0, 1], 2), ([1, 2, 2, 5], 3)):
            reply = server.send_request(
                "api/responses", ids | {"responses": [create_response(t, POSITIONS[position - 2]) for t in batch]}
            )
            assert reply == (200, {"position": position, "completion_url": None})
        other = ids | {"session": "guessed"}
        assert server.send_request("api/responses", other | {"responses": [create_response(3)]})[0] == 403
        for fields in ({}, {"consented": True}):
            assert server.send_request("api/session", other | fields) == (
                403,
                b"You have already taken part in this study.",
            )
        unfilled = {"participant": "{{%PROLIFIC_PID%}}", "session": "{{%SESSION_ID%}}", "consented": True}
        assert server.send_request("api/session", unfilled)[0] == 403
        assert server.send_request("api/session", ids, Origin=server.url)[0] == 403  # a cached format 1 page
        assert server.send_request("api/session", ids | {"participant": "second", "consented": True})[0] == 200
        assert server.send_request("api/session", ids | {"participant": "third", "consented": True})[0] == 403
        for path in ("responses.sqlite", "experiment.json", "../experiment.json", "%2e%2e/responses.sqlite", "images/"):
            assert server.send_request(path)[0] == 404
        assert server.send_request("api/session", ids, "text/plain")[0] == 415
        assert server.send_request("api/session", ids | {"study": "x" * 70_000})[0] == 413
        for invalid_fields in (
            {"participant": "x" * 129},
            {"session": "a\nb"},
            {"responses": [create_response(3, rt_ms=float("nan"))]},
        ):
            assert server.send_request("api/responses", ids | invalid_fields)[0] == 422
        final_reply = server.send_request(
            "api/responses", ids | {"responses": [create_response(t) for t in range(3, 12)]}
        )[1]
        assert final_reply == {
            "position": 10,
            "completion_url": "https://app.prolific.com/submissions/complete?cc=C0DE",
        }
        assert b"C0DE" not in server.send_request("api/session", other)[1] + server.send_request("settings.json")[1]
        assert [server.send_request("api/session", ids)[0] for _ in range(31)][-1] == 429
    trials = read_trials(
        [experiment / "responses.sqlite", shutil.copy(experiment / "responses.sqlite", experiment / "copy")]
    )
    assert trials["response"].tolist() == ["left", "left", "right", *["left"] * 7]
    with closing(sqlite3.connect(experiment / "copy")) as connection:
        connection.execute("PRAGMA user_version = 3")
    with pytest.raises(tc.TexcoreError, match="Upgrade texcore"):
        read_trials(experiment / "copy")


def test_server_logs_arrivals_and_completions_with_escaped_ids(experiment, tmp_path):
    log, ids = tmp_path / "log.txt", {"participant": "a\u2028b %s", "session": "SECRET"}
    with log.open("w") as stdout, Server(experiment, stdout=stdout) as server:
        server.send_request("api/session", ids | {"participant": "undecided"})
        server.send_request("api/session", ids | {"consented": True})
        for _ in range(2):
            server.send_request("api/responses", ids | {"responses": [create_response(t) for t in range(10)]})
        wait_until(lambda: all(event in log.read_text() for event in ("arrived", "started", "finished")))
        assert "1 started: 1 finished, 0 active" in run_experiment_command("status", experiment).output
    events = sorted(line.partition("  ")[2] for line in log.read_text().splitlines()[2:])
    assert events == ["'a\\u2028b %s' finished", "'a\\u2028b %s' started", "A visitor arrived"]


def test_serve_on_a_used_port_prints_only_the_error(experiment):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = run_experiment_command("serve", experiment, "--port", listener.getsockname()[1])
    assert (result.output, type(result.exception)) == ("", tc.TexcoreError)
    assert "already in use. Choose another --port" in str(result.exception)
    assert not (experiment / "responses.sqlite").exists()


def test_edited_format_1_page_is_served_as_it_is(project, tmp_path):
    page = extract_format_1_study(project, tmp_path) / "public/index.html"
    page.write_bytes(page.read_bytes().replace(b"Texture study", b"Texturstudie"))
    with Server(page.parents[1]) as server:
        assert server.send_request("") == (200, page.read_bytes())
        assert server.send_request("api/session", {"participant": "a", "session": "b"}, Origin=server.url)[0] == 200


@pytest.mark.parametrize(
    "value", ["host:8000/done", "example.org/done", "www.example.org", "https://", "http://a:port/", "ftp://a/", "A B"]
)
def test_redirect_that_is_neither_code_nor_url_is_refused(value):
    with pytest.raises(tc.TexcoreError, match="--completion must be a Prolific code"):
        parse_redirects(completion=value)


@pytest.mark.parametrize("option", ["screen_out", "no_consent"])
@pytest.mark.parametrize("value", ["C1A2B3", "c1a2b3-NO", f"{PROLIFIC}C1A2B3", "https://example.org/?next=C1A2B3"])
def test_refusal_redirect_cannot_disclose_completion_code(option, value):
    with pytest.raises(tc.TexcoreError, match="must not contain the code"):
        parse_redirects(completion="C1A2B3", **{option: value})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rb"{\rtf1\ansi I agree.}", "an RTF document"),
        (b"%PDF-1.7", "a PDF document"),
        (b"PK\x03\x04", "a Word or OpenDocument file"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html><p>I agree.", "an HTML page"),
        ("Über".encode("latin-1"), "not UTF-8"),
        ("I agree.".encode("utf-16-le"), "not UTF-8"),
        (b" \n", "is empty"),
        (b"a" * 200_001, "at most 200,000 bytes"),
    ],
    ids=range(8),
)
def test_consent_that_is_not_plain_text_is_refused(tmp_path, content, message):
    (tmp_path / "consent.txt").write_bytes(content)
    with pytest.raises(tc.TexcoreError, match=f"consent.txt .*{message}"):
        read_plain_text(tmp_path / "consent.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_consent_is_read_as_notepad_saves_it(tmp_path, encoding):
    (tmp_path / "consent.txt").write_bytes("Über\r\n\r\n同意\r\n".encode(encoding))
    assert read_plain_text(tmp_path / "consent.txt") == "Über\n\n同意"


def test_text_template_round_trips_and_errors_name_the_key(tmp_path):
    path = tmp_path / "texts.yaml"
    assert run_experiment_command("texts", path).exit_code == 0
    assert load_texts(overrides=path) == load_texts()
    assert "exists" in str(run_experiment_command("texts", path).exception)
    path.write_text("language: no\nno_button: No\n")
    assert load_texts(overrides=path) == load_texts() | {"language": "no"}
    for text, message in (
        ("agree_buton: Ja", "Did you mean 'agree_button'"),
        ("break: Pause {fertig}", "break can contain {blocks} and {done}; got {fertig}"),
        ("title: [a]", "title must be text"),
        ("title: a: b", "not valid YAML"),
        ("Just a sentence.", "must have lines of `key: text`"),
    ):
        path.write_text(text)
        with pytest.raises(tc.TexcoreError, match=message):
            load_texts(overrides=path)


def test_build_names_near_copies_and_unreadable_images(tmp_path):
    write_stimuli(tmp_path)
    directory = tmp_path / "stimuli/dark/a"
    original = tc.load_dataset("demo").image(0)
    original.save(directory / "1.png")
    original.resize((original.width * 3 // 4, original.height * 3 // 4)).save(directory / "2.png")
    original.save(directory / "3.png", "JPEG", quality=90)
    assert "count once: dark/a/1.png, dark/a/2.png, dark/a/3.png" in str(run_build(tmp_path).exception)
    write_stimuli(tmp_path)
    (directory / "3.png").write_bytes((directory / "3.png").read_bytes()[:200])
    error = run_build(tmp_path).exception
    assert list(error.reasons) == [str(directory / "3.png")]
    assert sorted(path.name for path in tmp_path.iterdir() if path.name != "cache") == ["consent.txt", "stimuli"]


def test_stimuli_are_grey_unless_colour_is_set(built_experiment, tmp_path):
    write_stimuli(tmp_path)
    Image.new("RGB", (50, 40), (200, 30, 90)).save(tmp_path / "stimuli/dark/a/0.png")
    assert run_build(tmp_path, settings=["colour=true"]).exit_code == 0
    for study, expected_shape in ((built_experiment, (256, 256)), (tmp_path / "experiment", (256, 256, 3))):
        stimuli = json.loads((study / "experiment.json").read_bytes())["stimuli"]
        name = next(row["image"] for row in stimuli if (row["set"], row["source"]) == ("dark", "a/0"))
        disc = np.asarray(Image.open(study / "public/images" / name))
        assert disc.shape == expected_shape
    assert (disc[128, 128].tolist(), disc[0, 0].tolist()) == ([200, 30, 90], [128, 128, 128])


def read_schema(path):
    with closing(sqlite3.connect(path)) as connection:
        columns = [row[1] for row in connection.execute("PRAGMA table_info(responses)")]
        return connection.execute("PRAGMA user_version").fetchone()[0], columns


def test_format_1_database_is_read_without_a_change(project, tmp_path):
    study = extract_format_1_study(project, tmp_path)
    path = study / "responses.sqlite"
    content, files = path.read_bytes(), sorted(study.iterdir())
    path.chmod(0o400)
    study.chmod(0o500)
    assert len(read_database(path)) == 33
    assert "3 started: 2 finished" in run_experiment_command("status", study).output
    study.chmod(0o700)
    assert (path.read_bytes(), sorted(study.iterdir())) == (content, files)


def test_migration_is_atomic_and_keeps_every_value(project, tmp_path, monkeypatch):
    path = extract_format_1_study(project, tmp_path) / "responses.sqlite"
    content, expected = path.read_bytes(), read_database(path)
    with monkeypatch.context() as patch:
        patch.setattr(database, "_MIGRATIONS", [[], [*database._MIGRATIONS[1], "SELECT * FROM missing"]])
        with pytest.raises(tc.TexcoreError, match="no such table"):
            Database(path)
    assert path.read_bytes() == content

    for target in (path, path, tmp_path / "new.sqlite"):
        with closing(Database(target).connection) as connection:
            assert connection.execute("PRAGMA synchronous").fetchone()[0] == 3  # EXTRA
    assert read_schema(path) == read_schema(tmp_path / "new.sqlite")
    assert read_schema(path)[0] == 2
    migrated = read_database(path)
    pd.testing.assert_frame_equal(migrated[expected.columns], expected)
    assert migrated.drop(columns=expected.columns).isna().all(axis=None)
    assert get_exclusion_reasons(migrated).tolist() == get_exclusion_reasons(expected).tolist()


def test_database_restored_from_a_dump_opens(project, tmp_path):
    path = extract_format_1_study(project, tmp_path) / "responses.sqlite"
    for _ in range(2):  # in format 1, and then as migrated
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA user_version = 0")
        assert len(read_database(path)) == 33
        Database(path).connection.close()
        assert "repeated" in read_database(path)


def test_database_is_read_after_a_kill_during_a_commit(project, tmp_path):
    path = extract_format_1_study(project, tmp_path) / "responses.sqlite"
    script = """import os, sqlite3, sys
connection = sqlite3.connect(sys.argv[1])
connection.execute("PRAGMA cache_size = 1")
connection.execute("UPDATE responses SET response = zeroblob(100000)")
os._exit(0)"""
    expected = read_database(path)
    subprocess.run([sys.executable, "-c", script, path], check=True)
    assert path.with_name("responses.sqlite-journal").exists()
    pd.testing.assert_frame_equal(read_database(path), expected)


def test_display_rules_exclude_only_measured_faults():
    valid = {"participant": "p", "session": "s", "block": 1, "correct": 1.0, "response": "left", "planned_trials": 2}
    valid |= {"rt_ms": 500, "focus_lost": 0, "exposure_ms": 200, "planned_exposure_ms": 200, "refresh_hz": 60}
    measured = {"repeated": 0, "disc_width_px": 256, "disc_height_px": 256, "min_disc_px": 204, "eccentricity_px": 192}
    measured |= {"viewport_width_px": 1366, "viewport_height_px": 768, "pixel_ratio": 1, "fullscreen": 1}
    cases = [
        ({}, ""),
        ({"disc_width_px": 204, "disc_height_px": 204}, ""),
        ({"viewport_width_px": 589, "viewport_height_px": 640}, ""),
        (dict.fromkeys(measured) | {"fullscreen": 0}, ""),  # format 1
        ({"repeated": 1}, "trial: it had been shown before"),
        ({"fullscreen": 0}, "trial: the page was not in full screen"),
        ({"disc_width_px": 522, "disc_height_px": 304}, "trial: the discs were not round"),
        ({"disc_width_px": 200, "disc_height_px": 200}, "trial: the discs were too small"),
        ({"viewport_height_px": 630}, "trial: the discs did not fit the window"),
        ({"viewport_width_px": 580}, "trial: the discs did not fit the window"),
    ]
    trials = pd.DataFrame([valid | measured | changes for changes, _ in cases])
    assert get_exclusion_reasons(trials).tolist() == [reason for _, reason in cases]
    assert set(get_exclusion_reasons(trials, keep_all=True)) == {""}
    assert set(get_exclusion_reasons(trials[[*valid, "fullscreen"]])) == {""}


@pytest.mark.parametrize("batch_size", [1, 25])
def test_status_reports_state_duration_and_flags(experiment, tmp_path, monkeypatch, batch_size):
    monkeypatch.setattr(database, "_PARTICIPANTS_PER_BATCH", batch_size)
    assert run_experiment_command("status", experiment).output == "0 started: 0 finished, 0 active, 0 inactive.\n"
    path, planner = experiment / "responses.sqlite", load_experiment(experiment).planner
    store = Database(path)
    assert summarize_progress(path).empty
    with closing(store.connection), store.connection:
        for participant, answer_count, minute in (("=done", 10, 30), ("007", 8, 55), ("gone", 3, 45), ("new", 0, 0)):
            plan = planner.trials(participant)
            run = store.create_run(participant, "session", "study", 200, plan)
            responses = [create_response(t["trial"], t["odd_position"], repeated=t["trial"] == 9) for t in plan]
            store.store_responses(run, [Response(**response) for response in responses[:answer_count]])
            store.connection.execute(f"UPDATE responses SET received = '2026-01-01 10:{minute}:30' WHERE run = {run}")
        store.connection.execute("UPDATE runs SET consented = '2026-01-01 10:00:00'")
    runs = summarize_progress(path, now=datetime(2026, 1, 1, 11, tzinfo=UTC))
    columns = ["state", "answered", "planned", "minutes", "accuracy", "usable_trials", "excluded_trials", "flags"]
    assert runs[columns].fillna(-1).to_numpy().tolist() == [
        ["finished", 10, 10, 30.5, 1, 7, 1, "trial: it had been shown before (1)"],
        ["active", 8, 10, 55.5, 1, 6, 0, ""],
        ["inactive", 3, 10, 45.5, 1, 0, 1, "participant: under half of the planned trials are usable (1)"],
        ["inactive", 0, 10, 0, -1, 0, 0, ""],
    ]

    csv = tmp_path / "status.csv"
    for mode in (0o600, 0o640):
        path.chmod(mode)
        output = run_experiment_command("status", experiment, "--csv", csv).output
        assert os.name == "nt" or csv.stat().st_mode & 0o777 == mode
    assert output.startswith("4 started: 1 finished, 0 active, 3 inactive.")
    assert pd.read_csv(csv, dtype=str)["participant"].tolist() == ["'=done", "007", "gone", "new"]
    for target, message in ((path, "a new file or an earlier status"), (experiment / "public/a.csv", "be outside")):
        assert message in str(run_experiment_command("status", experiment, "--csv", target).exception)
    assert "not a built experiment" in str(run_experiment_command("status", tmp_path).exception)
