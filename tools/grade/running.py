"""Run one notebook in a process of its own, and judge its answers with our copy of the checks."""

import ast
import importlib
import multiprocessing
import os
import re
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from tfcl_lite import exercises
from tools import notebooks
from tools.grade.hand_ins import HandIn

STARTUP = 300  # seconds for a new process to import PyTorch, which is not the student's doing
FRESH_STARTS = 3  # after a hang or a crash, the notebook is run again without that step
SLOW_IMPORTS = ["tools.grade.running", "joblib"]  # done once, for all notebooks


@dataclass(frozen=True)
class Exercise:
    lab: str  # such as "lab1"
    check: str  # such as "check_step"
    function: str  # the one that the student writes, such as "train_step"

    @property
    def column(self) -> str:
        return f"{self.lab}_{self.check.removeprefix('check_')}"


@dataclass(frozen=True)
class Lab:
    name: str
    imports: str
    functions: str  # the checks, and what they may call
    exercises: tuple[Exercise, ...]

    @property
    def names(self) -> set[str]:
        return {name for each in self.exercises for name in (each.check, each.function)}


@dataclass
class Marks:
    file: str
    labs: list[str] = field(default_factory=list)
    passed: dict[str, bool] = field(default_factory=dict)  # by column
    reasons: list[str] = field(default_factory=list)  # why marks were lost


@dataclass
class Progress:
    """What the runs of one notebook have found so far."""

    passed: set[str] = field(default_factory=set)  # columns
    faults: dict[str, str] = field(default_factory=dict)  # by column, or by code cell
    stuck: set[tuple[str, str]] = field(default_factory=set)  # steps that hung or crashed


def read_lab(source: Path) -> Lab:
    name, imports, functions, found = source.stem.split("_")[0], [], [], []
    for cell in notebooks.written(source):
        body = ast.parse(cell.source).body if cell.cell_type == "code" else []
        imports += [
            ast.unparse(node) for node in body if type(node) in (ast.Import, ast.ImportFrom)
        ]
        functions += [ast.unparse(node) for node in body if isinstance(node, ast.FunctionDef)]
        if "blank" in notebooks.tags(cell):
            call = body[-1].value  # such as check_step(train_step)
            found.append(Exercise(name, call.func.id, call.args[0].id))
    return Lab(name, "\n".join(imports), "\n".join(functions), tuple(found))


def evidence(code: list[str], labs: list[Lab]) -> dict[Lab, int]:
    """How many of each lab's own checks and functions the code names, if it names any."""
    used = set(re.findall(r"check_\w+|(?<=^def )\w+", "\n".join(code), re.MULTILINE))
    counts = {}
    for lab in labs:
        own = lab.names.difference(*(other.names for other in labs if other != lab))
        counts[lab] = len(used & own)
    return {lab: count for lab, count in counts.items() if count}


class Shell(InteractiveShell):
    """IPython, with no windows for plots, and no installing into the teacher's environment."""

    def enable_gui(self, gui: str | None = None) -> None:
        pass

    def enable_matplotlib(self, gui: str | None = None) -> tuple[None, str]:
        return None, "agg"

    def system(self, command: str) -> None:
        if not re.search(r"\b(un)?install\b", command):
            super().system(command)


class StandIn:
    """Takes the place of one of the notebook's checks, and shows each answer to ours."""

    def __init__(self, name: str, marker: "Marker") -> None:
        self.__name__, self.test, self.marker = name, self, marker
        # Two labs may have a check of the same name.
        self.exercises = [each for each in marker.exercises if each.check == name]

    @property
    def passed(self) -> bool:
        """The long experiments wait for this."""
        done = self.marker.progress.passed
        return self.marker.experiments and any(each.column in done for each in self.exercises)

    def __call__(self, answer: Any = ..., *others: Any) -> None:
        name = getattr(answer, "__name__", "")
        meant = [each for each in self.exercises if each.function == name]
        for exercise in meant or self.exercises:
            self.marker.judge(exercise, answer)


class Marker:
    """Lives in the notebook's own process, and reports each step before and after taking it.

    An answer is judged when it is defined, when its check is called, and at the end. One pass
    earns the mark, whatever later cells do to the names that the answer uses.
    """

    def __init__(self, labs: list[Lab], progress: Progress, experiments: bool) -> None:
        self.labs = {lab.name: lab for lab in labs}
        self.exercises = [exercise for lab in labs for exercise in lab.exercises]
        self.progress, self.experiments = progress, experiments

    def work(self, code: list[str], folder: str, pipe: Connection) -> None:
        os.chdir(folder)
        for output in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), output)
        os.environ["MPLBACKEND"] = "agg"
        settings = Config(HistoryManager={"enabled": False})
        self.shell, self.pipe = Shell.instance(config=settings, ipython_dir=folder), pipe
        self.run_cells(code)
        pipe.send("end")
        time.sleep(STARTUP)  # until it is killed, with any process that the notebook started

    def run_cells(self, code: list[str]) -> None:
        names = self.shell.user_ns
        for lab in self.labs.values():
            exec(lab.imports, names)
        stand_ins = {each.check: StandIn(each.check, self) for each in self.exercises}

        # Statement by statement, so that a line which fails only here costs no other line.
        for number, cell in enumerate(code, start=1):
            where = f"code cell {number}"
            for place, statement in enumerate(self.statements(where, cell)):
                if all(each.column in self.progress.passed for each in self.exercises):
                    return
                before = {each: names.get(each.function, ...) for each in self.exercises}
                names.update(stand_ins)
                self.execute((where, f"statement {place}"), statement)
                for exercise, earlier in before.items():
                    if names.get(exercise.function, ...) is not earlier:
                        self.judge(exercise, names.get(exercise.function, ...))
        for exercise in self.exercises:
            self.judge(exercise, names.get(exercise.function, ...))

    def statements(self, where: str, cell: str) -> list[ast.stmt]:
        """A cell, less any line that this Python cannot read. The student's may be newer."""
        self.step = (where, "reading")
        if self.step in self.progress.stuck:
            return []
        self.pipe.send(("begin", self.step))
        lines = self.shell.transform_cell(cell).split("\n")
        for _ in range(len(lines)):
            try:
                return ast.parse("\n".join(lines)).body
            except SyntaxError as error:
                self.pipe.send(("fault", (where, f"SyntaxError: {error.msg}")))
                row = min(error.lineno or 1, len(lines)) - 1
                lines[row] = re.sub(r"\S.*", "pass", lines[row])
        return []

    def execute(self, step: tuple[str, str], statement: ast.stmt) -> None:
        if step in self.progress.stuck:
            return
        self.step = step
        self.pipe.send(("begin", step))
        try:
            exec(compile(ast.Module([statement], []), step[0], "exec"), self.shell.user_ns)
        except BaseException as error:
            self.pipe.send(("fault", (step[0], f"{type(error).__name__}: {error}")))

    def judge(self, exercise: Exercise, answer: Any) -> None:
        code = getattr(answer, "__code__", None)
        step = (exercise.column, f"{code.co_filename}:{code.co_firstlineno}" if code else "")
        if exercise.column in self.progress.passed or step in self.progress.stuck:
            return
        self.pipe.send(("begin", step))
        importlib.reload(exercises)  # in case the notebook changed it
        lab, ours = self.labs[exercise.lab], {}
        exec(f"{lab.imports}\n{lab.functions}", ours)
        try:
            verdict, message = ours[exercise.check].judge(answer)
        except SystemExit:
            verdict, message = "wrong", "it exits Python"
        if verdict == "correct":
            self.progress.passed.add(exercise.column)
            self.pipe.send(("passed", exercise.column))
        elif verdict == "wrong":
            self.pipe.send(("fault", (exercise.column, message.removeprefix("✗ Not yet: "))))
        self.pipe.send(("begin", self.step))  # back to the statement that called the check


def run(marker: Marker, code: list[str], limit: float) -> bool:
    """Run the notebook once, add to the marker's progress, and say whether the run ended."""
    forks = "forkserver" in multiprocessing.get_all_start_methods()
    context = multiprocessing.get_context("forkserver" if forks else "spawn")
    if forks:
        context.set_forkserver_preload(SLOW_IMPORTS)
    ours, theirs = context.Pipe(duplex=False)
    progress, step, patience = marker.progress, ("starting Python", ""), STARTUP
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, ours:
        process = context.Process(target=marker.work, args=(code, folder, theirs))
        process.start()
        theirs.close()
        try:
            while ours.poll(patience):
                match ours.recv():
                    case "begin", step:
                        patience = limit
                    case "passed", column:
                        progress.passed.add(column)
                    case "fault", (where, fault):
                        progress.faults[where] = fault
                    case "end":
                        return True
            why = f"stopped after {patience:g} seconds"
        except EOFError:
            why = "it crashed Python"
        finally:
            with suppress(psutil.Error):
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
            process.kill()
            process.join()
    progress.faults[step[0]] = why
    progress.stuck.add(step)
    return False


def mark(hand_in: HandIn, labs: list[Lab], limit: float) -> Marks:
    named = evidence(hand_in.code, labs)
    if not named:
        return Marks(hand_in.file, reasons=[hand_in.fault or "it has no exercise of any lab"])
    progress = Progress()
    for experiments in (False, True):
        marker = Marker(list(named), progress, experiments)
        ended = any(run(marker, hand_in.code, limit) for _ in range(1 + FRESH_STARTS))
        # An answer may use something that an experiment defines. Only then are they worth the wait.
        lacks_a_name = any("NameError" in fault for fault in progress.faults.values())
        if not lacks_a_name or not 0 < len(progress.passed) < len(marker.exercises):
            break

    marks = Marks(hand_in.file)
    for lab, count in named.items():
        passed = {each.column: each.column in progress.passed for each in lab.exercises}
        # One name alone may be a helper of the student's that happens to be another lab's exercise.
        if count > 1 or count == max(named.values()) or any(passed.values()):
            marks.labs.append(lab.name)
            marks.passed |= passed
    otherwise = "not attempted" if ended else "not reached"
    lost = [column for column, passed in marks.passed.items() if not passed]
    marks.reasons = [f"{column}: {progress.faults.get(column, otherwise)}" for column in lost]
    if lost:
        columns = {each.column for each in marker.exercises}
        errors = [
            (where, fault) for where, fault in progress.faults.items() if where not in columns
        ]
        marks.reasons += [f"{where}: {fault}" for where, fault in errors[:3]]
    return marks
