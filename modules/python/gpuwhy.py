"""Profiles one region of a script or a REPL, for any GPU API.

    with gpuwhy.profile() as p:
        step()
    print(p)

Start Python with `gpuwhy run -- python`. Without that, marking does nothing, and asking for a
profile says how to start it.

In a notebook, `%load_ext gpuwhy` gives the cell magic `%%gpuwhy`, which needs no such start.
"""

# It keeps to Python 3.6, which is that of RHEL 8.
import argparse
import contextlib
import ctypes
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional, Tuple

__all__ = ["NoProfile", "Profile", "is_active", "profile"]  # `range` would hide the built-in one

_Summary = Tuple[str, Optional[Dict[str, Any]]]  # its text and its report
_HOW_TO_START = (
    "There is no profile, since gpuwhy is not recording this program. Start it with:\n"
    "  gpuwhy run --start-paused -- python SCRIPT"
)


def _find_collector() -> Optional[ctypes.CDLL]:
    try:
        program = ctypes.CDLL(None)
        begin = program.gpuwhy_v1_begin
    except (AttributeError, OSError, TypeError):
        return None
    begin.restype = ctypes.c_uint64
    program.gpuwhy_v1_end.argtypes = program.gpuwhy_v1_summary.argtypes = [ctypes.c_uint64]
    program.gpuwhy_v1_summary.restype = ctypes.c_void_p
    program.free.argtypes = [ctypes.c_void_p]
    return program


_collector = _find_collector()


def _encoded(name: str) -> bytes:
    return name.encode(errors="backslashreplace")


class NoProfile(RuntimeError):
    """Figures were asked of a region that has none. The message says why."""


class Profile:
    """A region of every thread. Asking for its summary ends it and waits for the device."""

    def __init__(self, name: str = "region") -> None:
        self.name = name
        self._id: Optional[int] = None
        self._is_open = False
        self._answer: Optional[_Summary] = None

    def __enter__(self) -> "Profile":
        self.end()
        self._answer = None
        self._id = _collector.gpuwhy_v1_begin(_encoded(self.name)) if _collector else 0
        self._is_open = True
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()

    def end(self) -> None:
        if self._is_open and _collector:
            _collector.gpuwhy_v1_end(self._id)
        self._is_open = False

    @property
    def _summary(self) -> _Summary:
        if self._answer is None:
            self._answer = self._ask()
        return self._answer

    def _ask(self) -> _Summary:
        self.end()
        if self._id is None:
            return "There is no profile yet. Use it as: with gpuwhy.profile() as p:", None
        if not _collector or not self._id:
            return _HOW_TO_START, None
        address = _collector.gpuwhy_v1_summary(self._id)
        text = ctypes.string_at(address) if address else b""
        report = ctypes.string_at(address + len(text) + 1) if address else b""
        _collector.free(address)
        return (
            text.decode(errors="replace").rstrip()
            or "There is no profile: gpuwhy could not be run.",
            json.loads(report) if report else None,
        )

    def __repr__(self) -> str:
        # A debugger that shows it must not end it.
        return f"<gpuwhy: {self.name!r} is being profiled>" if self._is_open else self._summary[0]

    @property
    def report(self) -> Dict[str, Any]:
        """As `gpuwhy report --format json` has it. This and the rest raise NoProfile."""
        text, report = self._summary
        if report is None:
            raise NoProfile(text)
        return report

    @property
    def kernels(self) -> List[Dict[str, Any]]:
        """Each has a name, calls and total_ns. The one with most time comes first."""
        return list(self.report["kernels"])

    @property
    def transfers(self) -> List[Dict[str, Any]]:
        return list(self.report["transfers"])

    @property
    def launches(self) -> Dict[str, int]:
        """How often each kernel was launched."""
        counts: Dict[str, int] = {}
        for kernel in self.kernels:
            counts[kernel["name"]] = counts.get(kernel["name"], 0) + kernel["calls"]
        return counts


def profile(name: str = "region") -> Profile:
    """For a `with` statement. If collection is paused, it resumes for the region."""
    return Profile(name)


@contextlib.contextmanager
def range(name: str) -> Iterator[None]:
    """Names a range of this thread, as a `with` statement or a decorator."""
    if _collector:
        _collector.gpuwhy_v1_push(_encoded(name))
    try:
        yield
    finally:
        if _collector:
            _collector.gpuwhy_v1_pop()


def is_active() -> bool:
    """Whether the process was started under gpuwhy."""
    return _collector is not None


def _find_program() -> Path:
    """The one that was installed with this module, wherever under its prefix that is."""
    for prefix in Path(__file__).resolve().parents:
        if (prefix / "lib/gpuwhy").is_dir() and (prefix / "bin/gpuwhy").exists():
            return prefix / "bin/gpuwhy"
    return Path("gpuwhy")


def _save_cells(texts: List[str], result: Path) -> None:
    """gpuwhy finds a frame's cell among these."""
    cells = [
        {"cell_type": "code", "execution_count": number, "source": text}
        for number, text in reversed(list(enumerate(texts)))
    ]
    (result / "session.ipynb").write_text(json.dumps({"cells": cells}))


@contextlib.contextmanager
def _diagnosed(cells: List[str], output: Optional[str]) -> Iterator[None]:
    """This process loads the collector itself, so it needs no ptrace."""
    from IPython.core.error import UsageError

    command = [str(_find_program()), "record-caller", *([output] if output else [])]
    pipe = subprocess.PIPE
    try:
        recorder = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe)
    except OSError as error:
        raise UsageError(f"cannot run {command[0]}: {error.strerror}") from None
    assert recorder.stdout is not None
    invitation = b""
    while invitation.count(b"\0") < 4:
        piece = os.read(recorder.stdout.fileno(), 4096)
        if not piece:
            raise UsageError(recorder.communicate()[1].decode(errors="replace").strip())
        invitation += piece
    library, _, request = invitation.partition(b"\0")
    result = Path(os.fsdecode(request.split(b"\0")[1])).parent
    try:
        attach = ctypes.CDLL(os.fsdecode(library)).gpuwhy_attach
        attach.restype = ctypes.c_char_p
        refusal = os.fsdecode(attach(request) or b"")
    except OSError as error:
        refusal = str(error)
    if refusal:
        recorder.communicate()
        raise UsageError(f"gpuwhy cannot record this kernel: {refusal}")
    try:
        _save_cells(cells, result)
        yield
    finally:
        # A forked worker keeps the pipe open, so its end alone would not be seen.
        summary, complaints = recorder.communicate(b"\n")
        (result / "session.ipynb").unlink()
        print(summary.decode(errors="replace").rstrip())
        sys.stderr.write(complaints.decode(errors="replace"))


@contextlib.contextmanager
def _shown_as_region() -> Iterator[None]:
    with profile("cell") as region:
        yield
    print(region)


class _MagicParser(argparse.ArgumentParser):
    def error(self, message: str) -> Any:
        raise ValueError(f"{message}. The usage is: %%gpuwhy [-o DIR]")


def _options_in(cell: str) -> Optional[argparse.Namespace]:
    """None if it does not begin with the magic. Raises ValueError."""
    line = cell.lstrip().partition("\n")[0]
    if line.split()[:1] != ["%%gpuwhy"]:
        return None
    parser = _MagicParser(add_help=False)
    parser.add_argument("-o", "--output", type=lambda path: os.path.expanduser(str(path)))
    return parser.parse_args(shlex.split(line, comments=True)[1:])


def _has_magic(cell: str) -> bool:
    with contextlib.suppress(ValueError):
        return _options_in(cell) is not None
    return False


def load_ipython_extension(shell: Any) -> None:
    """The magic's line is taken out, so IPython runs the cell itself, with its `await` and all."""
    from IPython.core.error import UsageError

    running: List[Tuple[str, contextlib.ExitStack]] = []

    def without_magic(lines: List[str]) -> List[str]:
        if not lines or not _has_magic(lines[0]):
            return lines
        return lines[1:] if "".join(lines[1:]).startswith("%%") else ["\n", *lines[1:]]

    def begin(cell: Any) -> None:
        options = _options_in(cell.raw_cell) if _has_magic(cell.raw_cell) else None
        if options is None:
            return
        cells = [*shell.history_manager.input_hist_raw, cell.raw_cell]
        # Under gpuwhy, the report of the whole run has the cell's faults.
        recording = _shown_as_region() if is_active() else _diagnosed(cells, options.output)
        stack = contextlib.ExitStack()
        try:
            stack.enter_context(recording)
            running.append((cell.raw_cell, stack))
        except UsageError as error:
            print(f"{error}\nThe cell runs without gpuwhy.", file=sys.stderr)

    def end(outcome: Any) -> None:
        if running and (outcome is None or outcome.info.raw_cell == running[-1][0]):
            running.pop()[1].close()

    def gpuwhy(line: str, cell: str) -> None:
        """Runs the cell, and shows its diagnosis. `-o DIR` names the folder for its result."""
        whole = f"%%gpuwhy {line}\n{cell}"
        try:
            _options_in(whole)
        except ValueError as error:
            raise UsageError(str(error)) from None
        shell.run_cell(whole)

    if "gpuwhy" not in shell.magics_manager.magics["cell"]:
        shell.input_transformers_cleanup.append(without_magic)
        shell.events.register("pre_run_cell", begin)
        shell.events.register("post_run_cell", end)
        shell.register_magic_function(gpuwhy, "cell")
