"""What a run of hours needs: paced saves, a folder to itself, and an estimate of its time."""

import os
import signal
import sys
import time
from types import SimpleNamespace

import pytest

import tfcl_lite as tfcl
from tests import killable
from tests.samples.make import IMAGES
from tests.test_checkpoints import command, timeless, wait_for_a_save
from tests.tiny import SMALL, tiny_data
from tfcl_lite import cli
from tfcl_lite.experiment import checkpoints, loop, measuring, saving
from tfcl_lite.methods.learner import Learner

pytestmark = pytest.mark.filterwarnings("ignore:Growth stopped")


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only in a batch, by `batch(number)`, and in a save, by `save`."""
    clock = SimpleNamespace(now=0.0, batch=lambda number: 1.0, save=0.0, saves=[])
    observe, write = Learner.observe, checkpoints.write

    def slow_observe(learner, x, y):
        clock.now += clock.batch(learner.batches)
        observe(learner, x, y)

    def slow_write(path, contents):
        clock.saves.append(clock.now)
        clock.now += clock.save
        write(path, contents)

    watch = SimpleNamespace(process_time=time.process_time)
    watch.monotonic = watch.perf_counter = lambda: clock.now
    for module in (loop, measuring, saving):
        monkeypatch.setattr(module, "time", watch)
    monkeypatch.setattr(Learner, "observe", slow_observe)
    monkeypatch.setattr(checkpoints, "write", slow_write)
    return clock


def run(method="finetune", settings=None, **options):
    """A run of 60 batches."""
    data, settings = tiny_data(each=100), settings or {"width": 4}
    return tfcl.run(method, data, 0, settings, eval_every=0, device="cpu", **options)


def test_a_fast_disk_gets_a_save_every_15_seconds(clock, tmp_path):
    run(checkpoint=tmp_path, progress=False)
    assert clock.saves[:4] == [0, 15, 30, 45]


@pytest.mark.parametrize("seconds", [2, 16, 100])
def test_saving_takes_a_tenth_of_the_time_on_a_slow_disk(clock, tmp_path, seconds):
    clock.batch, clock.save = lambda number: seconds, seconds
    run(checkpoint=tmp_path, progress=False)
    assert clock.saves[:-1] == [10 * seconds * n for n in range(7)]


def test_a_folder_in_use_is_refused_until_its_run_dies(tmp_path):
    folder, alias = tmp_path / "run", tmp_path / "alias"
    alias.symlink_to(folder)
    first = killable.start(command("sedem", folder), save_every=0)
    try:
        wait_for_a_save(first, folder / "checkpoint.pt")
        os.kill(first.pid, signal.SIGSTOP)
        second = killable.start(command("sedem", alias), log=tmp_path / "log")
        second.join()
        assert second.exitcode == 1
        assert "alias is in use by another run" in (tmp_path / "log").read_text()
        run(checkpoint=tmp_path / "elsewhere", progress=False)
    finally:
        first.kill()
        first.join()
    third = killable.start(command("sedem", folder))
    third.join()
    assert third.exitcode == 0
    assert sorted(path.name for path in folder.iterdir()) == ["checkpoint.pt", "run.json"]


def estimates(capsys):
    return [line for line in capsys.readouterr().err.splitlines() if "needs about" in line]


def test_the_estimate_times_whole_rounds_and_leaves_out_the_start_up(clock, capsys):
    clock.batch = lambda number: 9000 * (number == 0) + 600 * (number % 5 == 0)
    settings = SMALL["sedem"] | {"train_every": 5}
    told = run("sedem", settings)
    (line,) = estimates(capsys)
    assert "sedem needs about 1.7 hours more on cpu: 50 batches at 120 s each." in line
    untold = run("sedem", settings, progress=False)
    assert capsys.readouterr().err == ""
    assert timeless(told) == timeless(untold)


def test_a_short_run_gets_no_estimate_however_slow_its_start_and_its_disk(clock, capsys, tmp_path):
    clock.batch, clock.save = lambda number: 1000 if number == 0 else 1, 100
    run(checkpoint=tmp_path)
    assert estimates(capsys) == []


def test_a_resumed_run_estimates_what_is_left(clock, capsys, tmp_path):
    def interrupt_at_40(number):
        if number == 40:
            raise KeyboardInterrupt
        return 1000

    clock.batch = interrupt_at_40
    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=tmp_path, progress=False)
    clock.batch = lambda number: 1000 if number == 40 else 60
    run(checkpoint=tmp_path)
    (line,) = estimates(capsys)
    assert "about 18 minutes more on cpu: 18 batches at 60 s each" in line


def test_a_log_gets_the_estimate_and_no_bar(clock, capsys, monkeypatch):
    clock.batch = lambda number: 60
    monkeypatch.setattr(sys, "argv", ["tfcl", "run", "er", f"--data={IMAGES}", "--set=width=4"])
    with pytest.raises(SystemExit):
        cli.app()
    loaded, estimate = capsys.readouterr().err.splitlines()
    assert loaded.startswith("Loaded") and estimate.startswith("er needs about")
