import shlex

import pytest
from dosa_pipeline.cli import main


@pytest.fixture
def dosa(tmp_path, monkeypatch, capsys):
    """Runs a command in the test's folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)  # so that the command's change to the path is undone

    def run(command, status=0):
        found, printed = main(shlex.split(command)), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return run
