"""`make run`, in a folder of its own and with nothing installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import program

ROOT = Path(__file__).parents[2]


@pytest.fixture
def make(tmp_path):
    for name in ("Makefile", "pyproject.toml", "constraints.txt", ".python-version"):
        shutil.copy2(ROOT / name, tmp_path)

    def make(*arguments, **variables):
        environment = {"PATH": os.environ["PATH"], "PIP_NO_INDEX": "1"} | variables
        command = [program("make"), *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    return make


def test_too_old_a_python_is_named_and_leaves_nothing(make, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 13, 5)")
    result = make("run", f"PYTHON={sys.executable}", PYTHONPATH=str(tmp_path))
    assert result.returncode and "needs Python 3.14" in result.stderr
    assert not (tmp_path / ".venv").exists()


def test_a_tilde_in_the_data_path_is_expanded(make, tmp_path):
    programs = tmp_path / ".venv" / "bin"
    programs.mkdir(parents=True)
    (programs / "python").symlink_to(os.path.realpath(sys.executable))
    (programs / "fairtail").symlink_to(program("echo"))
    (tmp_path / ".venv" / "installed").touch()
    result = make("run", "DATA=~/my orders.csv", HOME="/home/ann")
    assert "import events /home/ann/my orders.csv\n" in result.stdout
