import sys

import pytest

from texcore.cli import main


@pytest.fixture
def run_command(monkeypatch, capsys):
    """A function that runs the command and returns its exit code and output."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["texcore", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, "".join(capsys.readouterr())

    return run
