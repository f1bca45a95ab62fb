"""gpuwhy top and gpuwhy report, on a run in progress."""

import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time

import pytest
from harness import GPUWHY, PROGRAMS, TIMEOUT_S, gpuwhy, start_waiting

HOME, LEAVE = "\x1b[H", "\x1b[?1049l"


@pytest.fixture
def leaking():
    child = start_waiting(PROGRAMS / "long_run", "20")
    yield child
    if child.poll() is None:
        os.killpg(child.pid, signal.SIGKILL)
    child.communicate()


class Top:
    def __init__(self, rows, columns):
        self.master, self.slave = pty.openpty()
        self.resize(rows, columns)
        self.settings = termios.tcgetattr(self.slave)
        self.process = subprocess.Popen(
            [GPUWHY, "top", "--interval", "100ms"],
            stdin=self.slave,
            stdout=self.slave,
            env=os.environ | {"TERM": "xterm"},
        )
        self.seen = b""

    def resize(self, rows, columns):
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def read_until(self, find):
        deadline = time.monotonic() + TIMEOUT_S
        while not (found := find(self.seen.decode(errors="replace"))):
            assert time.monotonic() < deadline, self.seen[-3000:]
            if select.select([self.master], [], [], 0.1)[0]:
                self.seen += os.read(self.master, 65536)
        return found

    def screen_with(self, text):
        self.seen = b""
        screens = self.read_until(lambda seen: [s for s in seen.split(HOME)[1:-1] if text in s])
        return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", screens[-1]).split("\r\n")

    def check_that_it_left(self, status):
        self.read_until(lambda seen: LEAVE in seen)
        assert self.process.wait(TIMEOUT_S) == status
        assert termios.tcgetattr(self.slave) == self.settings


@pytest.mark.parametrize(("rows", "columns"), [(24, 80), (50, 200), (10, 60)])
def test_a_leak_emerges_on_a_screen_that_fits(leaking, rows, columns):
    top = Top(rows, columns)
    lines = top.screen_with("host-leak")
    assert (len(lines), max(map(len, lines))) == (rows, columns)
    assert any(re.match(r"  host memory +[\d.]+ MB", line) for line in lines)
    assert rows < 24 or any(re.match(r"  work +[\d.]+ +[1-9]", line) for line in lines)
    os.write(top.master, b"q")
    top.check_that_it_left(0)
    assert leaking.poll() is None


@pytest.mark.parametrize("columns", [20, 41])
def test_a_narrow_screen_has_whole_figures(leaking, columns):
    top = Top(12, columns)
    lines = top.screen_with("host-leak")
    assert len(lines) == 12
    assert max(map(len, lines)) <= columns
    assert any(re.fullmatch(r"host +[\d.]+ MB", line) for line in lines)
    os.write(top.master, b"q")
    top.check_that_it_left(0)


def test_a_signal_puts_the_terminal_back(leaking):
    top = Top(24, 80)
    top.screen_with("is running")
    top.process.terminate()
    top.check_that_it_left(-signal.SIGTERM)


@pytest.mark.parametrize(
    ("stop", "ending"), [(signal.SIGTERM, "SIGTERM"), (signal.SIGKILL, "not seen to end")]
)
def test_it_ends_with_the_run(leaking, stop, ending):
    top = Top(50, 200)
    top.screen_with("is running")
    os.killpg(leaking.pid, stop)
    top.read_until(lambda seen: ending in seen.partition(LEAVE)[2])
    top.check_that_it_left(0)


def test_into_a_pipe_it_prints_once_and_report_works_too(leaking):
    for command in ("top", "report"):
        done = gpuwhy(command, "result")
        assert (done.returncode, "\x1b" in done.stdout) == (0, False)
        assert "is running, for" in " ".join(done.stdout.split())
