"""Output never replaces a user's file, and a failure at any step leaves the earlier output whole."""

import errno
import os
import stat
import zipfile
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from texcore.errors import TexcoreError
from texcore.files import write_atomically
from texcore.output_directory import check_output_file, replace_outputs
from texcore.output_directory.transaction import recover_directory

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs FIFOs, links, permissions or fork")
OLD = {"a.csv": "old a", "b.csv": "old b", "errors/1.png": "old figure"}
NEW = {"a.csv": "new a", "c.csv": "new c", "figures/2.png": "new figure"}


def write_files(directory, contents):
    for name, text in contents.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


def write_outputs(directory, contents, command="example", **options):
    with replace_outputs(directory, command, **options) as staging_directory:
        write_files(staging_directory, contents)


def read_files(directory):
    """Return the text of each file except the markers."""
    paths = [path for path in directory.rglob("*") if path.is_file() and not path.match(".texcore-*.json")]
    return {path.relative_to(directory).as_posix(): path.read_text() for path in paths}


def interrupt_rename(monkeypatch, failing_index, interrupt):
    indices, rename = count(), os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: interrupt() if next(indices) == failing_index else rename(*paths))


def raise_disk_full(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@given(st.lists(st.tuples(st.booleans(), st.sets(st.sampled_from(["a", "b", "c", "d/e"]), min_size=1)), max_size=6))
def test_any_sequence_of_commands_and_edits_keeps_the_users_files(steps):
    user_files, outputs = {}, {}
    with TemporaryDirectory() as name:
        for index, (is_user, names) in enumerate(steps):
            contents = dict.fromkeys(names, f"step {index}")
            if is_user:
                write_files(Path(name), contents)
                user_files |= contents
            elif names & set(user_files):
                with pytest.raises(TexcoreError, match=min(names & set(user_files))):
                    write_outputs(Path(name), contents)
            else:
                write_outputs(Path(name), contents)
                outputs = contents
            assert read_files(Path(name)) == outputs | user_files


def test_earlier_output_is_replaced_whole_and_other_commands_stay(tmp_path):
    write_outputs(tmp_path, OLD)
    write_outputs(tmp_path, {"other.csv": "other"}, "other")
    write_outputs(tmp_path, NEW)
    assert read_files(tmp_path) == NEW | {"other.csv": "other"}
    assert not (tmp_path / "errors").exists()
    with pytest.raises(TexcoreError, match=r"a\.csv"):
        write_outputs(tmp_path, {"a.csv": "other"}, "other")


@pytest.mark.parametrize(
    ("command", "name"),
    [("evaluate", "summary.csv"), ("data audit", "classes.png"), ("experiment analyze", "trials.csv"), ("fit", "x")],
)
def test_conflict_is_refused_on_entry(tmp_path, command, name):
    write_files(tmp_path, {name: "mine"})
    with pytest.raises(TexcoreError, match=name), replace_outputs(tmp_path, command, names=["x"]):
        pytest.fail("The work started.")
    assert os.listdir(tmp_path) == [name]  # noqa: PTH208


def test_earlier_output_is_not_replaced_while_it_is_an_input(tmp_path):
    write_outputs(tmp_path, OLD)
    with pytest.raises(TexcoreError, match="overwrite the input"):
        write_outputs(tmp_path, NEW, inputs=["demo", tmp_path / "errors/../b.csv"])
    assert read_files(tmp_path) == OLD


def test_failed_command_creates_no_directory(tmp_path):
    with pytest.raises(OSError, match="No space"), replace_outputs(tmp_path / "new", "example"):
        raise_disk_full()
    assert not (tmp_path / "new").exists()


def test_concurrent_command_is_refused(tmp_path):
    with replace_outputs(tmp_path, "example") as staging_directory:
        write_files(staging_directory, OLD)
        with pytest.raises(TexcoreError, match="Another texcore process"):
            write_outputs(tmp_path, NEW)
    assert read_files(tmp_path) == OLD


def test_failure_at_any_rename_leaves_the_old_output(tmp_path, monkeypatch):
    write_outputs(tmp_path, OLD)
    for failing_index in count():
        with monkeypatch.context() as patch:
            interrupt_rename(patch, failing_index, raise_disk_full)
            try:
                write_outputs(tmp_path, NEW)
            except OSError:
                assert read_files(tmp_path) == OLD
            else:
                break
    assert failing_index > len(OLD) + len(NEW)
    assert read_files(tmp_path) == NEW


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_commit_of_a_killed_process_is_rolled_back(tmp_path, monkeypatch):
    write_outputs(tmp_path, OLD)
    for failing_index in count():
        if (process_id := os.fork()) == 0:
            exit_code = 2
            try:
                interrupt_rename(monkeypatch, failing_index, lambda: os._exit(1))
                write_outputs(tmp_path, NEW)
                exit_code = 0
            finally:
                os._exit(exit_code)
        if (exit_code := os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1])) != 1:
            break
        recover_directory(tmp_path, "example")
        assert read_files(tmp_path) == OLD
    assert (exit_code, failing_index > len(OLD) + len(NEW)) == (0, True)
    assert read_files(tmp_path) == NEW


@pytest.fixture
def released_analysis(project, tmp_path):
    with zipfile.ZipFile(project / "tests/fixtures/format_1.zip") as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist() if name.startswith("analysis/")])
    return tmp_path / "analysis"


def test_released_output_is_recognised_without_a_marker(released_analysis):
    write_files(released_analysis, {"notes.txt": "mine"})
    write_outputs(released_analysis, {"accuracy.csv": "new"}, "experiment analyze")
    assert read_files(released_analysis) == {"accuracy.csv": "new", "notes.txt": "mine"}


@pytest.mark.parametrize("change", ["header", "modification time"])
def test_edited_released_output_is_refused(released_analysis, change):
    path = released_analysis / "accuracy.csv"
    if change == "header":
        path.write_text(path.read_text().replace(",", ";"))
    else:
        os.utime(path, (0, path.stat().st_mtime + 3600))
    with pytest.raises(TexcoreError, match=r"overwrite accuracy\.csv in"):
        write_outputs(released_analysis, {}, "experiment analyze")


def test_one_familiar_header_is_not_released_output(tmp_path):
    write_files(tmp_path, {"unreadable.csv": "id,reason\na.png,blurred\n"})
    with pytest.raises(TexcoreError, match=r"unreadable\.csv"):
        write_outputs(tmp_path, {}, "data audit")


@posix_only
def test_mode_applies_to_new_output_and_replaced_files_keep_theirs(tmp_path):
    directory = tmp_path / "private"
    write_outputs(directory, OLD, mode=0o700)
    (directory / "a.csv").chmod(0o640)
    write_outputs(directory, NEW, mode=0o700)
    assert [stat.S_IMODE((directory / name).stat().st_mode) for name in (".", "a.csv", "c.csv")] == [
        0o700,
        0o640,
        0o600,
    ]


def test_output_file_must_be_new_empty_or_replaceable(tmp_path):
    write_files(tmp_path, {"input": "own", "earlier": "own", "mine": "mine", "empty": ""})
    options = {"inputs": [tmp_path / "input"], "is_replaceable": lambda path: path.read_text() == "own"}
    for name in ("new/file", "earlier", "empty"):
        check_output_file(tmp_path / name, **options)
    for name, message in {"input": "the input", "mine": "not this command's", "mine/file": "not a directory"}.items():
        with pytest.raises(TexcoreError, match=message):
            check_output_file(tmp_path / name, **options)


@posix_only
def test_atomic_write_follows_link_and_keeps_permissions(tmp_path):
    write_files(tmp_path, {"target": "old"})
    (tmp_path / "target").chmod(0o600)
    (tmp_path / "link").symlink_to("target")
    with write_atomically(tmp_path / "link") as temporary_path:
        temporary_path.write_text("new")
    assert (tmp_path / "link").is_symlink()
    assert ((tmp_path / "target").read_text(), stat.S_IMODE((tmp_path / "target").stat().st_mode)) == ("new", 0o600)


@posix_only
def test_fifo_is_written_to(tmp_path):
    os.mkfifo(path := tmp_path / "fifo")
    check_output_file(path, inputs=[], is_replaceable=lambda path: False)
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("content")
        assert (reader.read(), path.is_fifo()) == (b"content", True)


@posix_only
def test_redirected_descriptor_is_appended_to(tmp_path):
    """This is what ``-o /dev/stdout >> log`` gives."""
    write_files(tmp_path, {"log": "earlier\n"})
    with (tmp_path / "log").open("a") as log:
        (path := tmp_path / "stdout").symlink_to(f"/dev/fd/{log.fileno()}")
        check_output_file(path, inputs=[], is_replaceable=lambda path: False)
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("content")
    assert (tmp_path / "log").read_text() == "earlier\ncontent"
