"""Invoke the command in the test process."""

from typer.testing import CliRunner

from texcore.cli import app


def invoke_command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == 0, result.exception
    return result.output
