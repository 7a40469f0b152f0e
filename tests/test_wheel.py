"""The package works once installed, away from the checkout and with no network."""

import json
import os
import shutil
import subprocess
import sysconfig
import venv
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tools.project import ROOT
from tools.wheel import build_wheel, copy_package

NO_NETWORK = """\
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise OSError("this test has no network")

sys.addaudithook(refuse)
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return build_wheel(tmp_path_factory.mktemp("wheel"))


def run(folder, *command):
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("PYTHONPATH", "GIT_"))}
    environment["TFCL_DATA"] = str(folder / "no-data")
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_and_run(folder, source, *options):
    """Install into a new environment that borrows this one's libraries, and run TFDSViT."""
    home = folder / "environment"
    venv.create(home, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", vars={"base": home}))
    (site / "no_network.py").write_text(NO_NETWORK)
    (site / "borrowed.pth").write_text(f"{sysconfig.get_path('purelib')}\nimport no_network\n")
    python = home / "bin" / "python"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(folder, python, "-m", "pip", "--isolated", "install", *offline, source)
    find = "import importlib.util; print(importlib.util.find_spec('tfcl_lite').origin)"
    assert run(folder, python, "-c", find).startswith(str(site))
    run(folder, home / "bin" / "tfcl", "run", "tfdsvit", "--out", "run.json", *options)
    return json.loads((folder / "run.json").read_text())


def test_wheel_holds_the_whole_package_and_nothing_else(wheel, tmp_path):
    copy_package(tmp_path)
    files = [path for path in (tmp_path / "tfcl_lite").rglob("[!.]*") if path.is_file()]
    packed = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert packed == {path.relative_to(tmp_path).as_posix() for path in files}


def test_wheel_learns_the_default_data(wheel, tmp_path):
    record = install_and_run(tmp_path, wheel, "--set=budget=slider", "--eval-every=0")
    assert (record["method"], record["data"]) == ("tfdsvit", "mnist-5k")
    assert record["accuracy"] > 30  # remembering only the last task gives 20


def test_install_from_a_git_url_runs(tmp_path):
    repository = tmp_path / "repository"
    copy_package(repository)
    shutil.copy(ROOT / ".gitignore", repository)
    git = ["git", "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "-m", "Package"]):
        run(repository, *git, *command)
    images = np.random.default_rng(0).integers(0, 256, (80, 28, 28), dtype=np.uint8)
    labels = np.arange(80) % 4
    np.savez(
        tmp_path / "tiny.npz",
        x_train=images[:60],
        y_train=labels[:60],
        x_test=images[60:],
        y_test=labels[60:],
    )
    record = install_and_run(tmp_path, f"git+{repository.as_uri()}", "--data", "tiny.npz")
    assert record["method"] == "tfdsvit" and record["updates"] > 0
