"""Compares one program under several tools, in short rounds at which all of them take turns.

A machine's speed drifts, and processes differ by luck. So each tool gets several processes, all are
pinned to the same cores, and each round is set against the plain processes' round beside it.
The programs speak the protocol of rounds.h.
"""

import argparse
import errno
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from measuring import MB, ROOT, Table

# Gives the command that runs the program, and saves any result at that path.
Tool = Callable[[Sequence[object], Path], list[object]]
PLAIN = "plain"


def plain(program: Sequence[object], _result: Path) -> list[object]:
    return [*program]


def under(gpuwhy: Path, *flags: str) -> Tool:
    return lambda program, result: [gpuwhy, "run", "-q", "-o", result, *flags, "--", *program]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--gpuwhy", type=Path, default=ROOT / "build/bin/gpuwhy")
    parser.add_argument("--copies", type=int, default=3, help="processes for each tool")
    parser.add_argument("--rounds", type=int, default=15, help="for each process")


class Worker:
    """A running program, which does a round of work when asked and sleeps otherwise."""

    def __init__(self, tool: Tool, program: Sequence[object], folder: Path) -> None:
        folder.mkdir()
        self.pipes = [folder / "requests", folder / "answers"]
        for pipe in self.pipes:
            os.mkfifo(pipe)
        words = [str(word) for word in tool([*program, *self.pipes], folder / "result")]
        self.log = folder / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(words, stdout=log, stderr=log, start_new_session=True)
        self.rss_bytes = 0

    def give_up(self) -> None:
        sys.exit(f"this ended early: {self.process.args!r}\n{self.log.read_text()}")

    def connect(self) -> None:
        while self.process.poll() is None:
            try:
                self.requests = open(os.open(self.pipes[0], os.O_WRONLY | os.O_NONBLOCK), "w")  # noqa: SIM115
            except OSError as error:
                if error.errno != errno.ENXIO:
                    raise
                time.sleep(0.01)
            else:
                self.answers = self.pipes[1].open()
                return
        self.give_up()

    def pids(self) -> Iterator[int]:
        """The program and the tool's own processes, which all name this worker's folder."""
        for command in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                if bytes(self.log.parent) + b"/" in command.read_bytes():
                    yield int(command.parent.name)

    def pin(self, cores: set[int], policy: int) -> None:
        for pid in self.pids():
            with suppress(OSError):
                for thread in map(int, os.listdir(f"/proc/{pid}/task")):
                    os.sched_setaffinity(thread, cores)
                    os.sched_setscheduler(thread, policy, os.sched_param(0))

    def ask(self, count: int, size: int) -> None:
        print(count, size, file=self.requests, flush=True)

    def answer(self) -> float:
        words = self.answers.readline().split()
        if not words:
            self.give_up()
        self.rss_bytes = int(words[1])
        return float(words[0])

    def end(self) -> None:
        """At once, since a tool may take minutes to write a result that nobody wants."""
        for pid in self.pids():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@dataclass
class Figures:
    """A tool's rounds."""

    times_us: list[float] = field(default_factory=list)
    ratios: list[float] = field(default_factory=list)
    added_us: list[float] = field(default_factory=list)
    added_mb: float = 0

    @property
    def added_share(self) -> float:
        return statistics.median(self.ratios) - 1


def show(table: Table, figures: dict[str, Figures], most: float | None = None) -> None:
    """`most` is the target for gpuwhy's ratio."""
    table.show("alone", figures[PLAIN].times_us, " us")
    for name, tool in figures.items():
        if name != PLAIN:
            table.show(name, tool.ratios, "x", most if name == "gpuwhy" else None)


@dataclass
class Contest:
    workers: dict[str, list[Worker]]
    rounds: int

    def run(
        self, count: int, size: int = 0, cores: int = 1, policy: int = os.SCHED_OTHER
    ) -> dict[str, Figures]:
        everyone = [worker for copies in self.workers.values() for worker in copies]
        # This uses up what a tool does only at the start. They take turns here too: on a shared
        # device, cuDNN's and XLA's trials choose other kernels, and kernels vary in length.
        for worker in everyone:
            worker.ask(3 * count, size)
            worker.answer()
        for worker in everyone:
            worker.pin(set(sorted(os.sched_getaffinity(0))[-cores:]), policy)
        figures = {name: Figures() for name in self.workers}
        order = random.Random(0)
        for _ in range(self.rounds):
            taken = {}
            for worker in order.sample(everyone, len(everyone)):
                worker.ask(count, size)
                taken[worker] = worker.answer()
            plain_us = statistics.median(taken[worker] for worker in self.workers[PLAIN])
            for name, copies in self.workers.items():
                figures[name].times_us += [taken[worker] for worker in copies]
                figures[name].ratios += [taken[worker] / plain_us for worker in copies]
                figures[name].added_us += [taken[worker] - plain_us for worker in copies]
        rss = {name: max(w.rss_bytes for w in copies) for name, copies in self.workers.items()}
        for name, tool in figures.items():
            tool.added_mb = (rss[name] - rss[PLAIN]) / MB
        return figures

    def size_for(self, wanted_us: float) -> int:
        """The number of loops for which a kernel takes that long."""
        loops = 100_000
        worker = self.workers[PLAIN][0]
        for _ in range(3):
            worker.ask(200, loops)
            loops = round(loops * wanted_us / worker.answer())
        return loops


@contextmanager
def contest(
    tools: dict[str, Tool], program: Sequence[object], args: argparse.Namespace
) -> Iterator[Contest]:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))  # so that the workers are too
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        workers = {
            name: [Worker(tool, program, Path(scratch, f"{at}.{n}")) for n in range(args.copies)]
            for at, (name, tool) in enumerate(({PLAIN: plain} | tools).items())
        }
        everyone = [worker for copies in workers.values() for worker in copies]
        try:
            for worker in everyone:
                worker.connect()
            yield Contest(workers, args.rounds)
        finally:
            for worker in everyone:
                worker.end()
