"""How the suite shares itself among cores, tried on a small suite with the same conftest.py."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
NOTING = """
import os, pytest

@pytest.mark.parametrize("number", range(4))
def test_it(number):
    with open(__file__ + ".log", "a") as log:
        print(os.environ.get("PYTEST_XDIST_WORKER", "alone"), number, file=log)
"""
FILES = ["tests/test_a.py", "tests/test_b.py", "tests/site/test_c.py", "tests/site/test_d.py"]


def workers(folder, *arguments):
    """The worker that ran each file, whose tests must all have run there and in order."""
    (folder / "tests/site").mkdir(parents=True)
    for name in ("conftest.py", "project_copy.py"):
        shutil.copy(HERE / name, folder / "tests")
    (folder / "pytest.ini").write_text("[pytest]\ntestpaths = tests\n")
    for file in FILES:
        (folder / file).write_text(NOTING)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env["PYTEST_XDIST_AUTO_NUM_WORKERS"] = "2"
    subprocess.run([sys.executable, "-m", "pytest", *arguments], cwd=folder, env=env, check=True)
    result = {}
    for log in folder.rglob("*.log"):
        worker = result[log.name[5]] = log.read_text().split()[0]
        assert log.read_text().splitlines() == [f"{worker} {number}" for number in range(4)]
    return result


def test_the_site_has_one_worker_and_the_rest_goes_on_beside_it(tmp_path):
    ran = workers(tmp_path)
    assert ran["c"] == ran["d"] != ran["a"]


@pytest.mark.parametrize("argument", ["-s", FILES[0]])
def test_some_runs_stay_in_one_process(tmp_path, argument):
    assert set(workers(tmp_path, argument).values()) == {"alone"}
