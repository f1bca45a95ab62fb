"""Profiles one region of a script or a REPL, for any GPU API.

    with gpuwhy.profile() as p:
        step()
    print(p)

Start Python with `gpuwhy run --start-paused -- python`. Without that, marking does nothing, and
asking for a profile says how to start it.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
from collections.abc import Iterator
from typing import Any

__all__ = ["NoProfile", "Profile", "is_active", "profile"]  # `range` would hide the built-in one

_HOW_TO_START = (
    "There is no profile, since gpuwhy is not recording this program. Start it with:\n"
    "  gpuwhy run --start-paused -- python SCRIPT"
)


def _find_collector() -> ctypes.CDLL | None:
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
        self._id: int | None = None
        self._is_open = False

    def __enter__(self) -> Profile:
        self.end()
        self.__dict__.pop("_summary", None)
        self._id = _collector.gpuwhy_v1_begin(_encoded(self.name)) if _collector else 0
        self._is_open = True
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()

    def end(self) -> None:
        if self._is_open and _collector:
            _collector.gpuwhy_v1_end(self._id)
        self._is_open = False

    @functools.cached_property
    def _summary(self) -> tuple[str, dict[str, Any] | None]:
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
    def report(self) -> dict[str, Any]:
        """As `gpuwhy report --format json` has it. This and the rest raise NoProfile."""
        text, report = self._summary
        if report is None:
            raise NoProfile(text)
        return report

    @property
    def kernels(self) -> list[dict[str, Any]]:
        """Each has a name, calls and total_ns. The one with most time comes first."""
        return list(self.report["kernels"])

    @property
    def transfers(self) -> list[dict[str, Any]]:
        return list(self.report["transfers"])

    @property
    def launches(self) -> dict[str, int]:
        """How often each kernel was launched."""
        counts: dict[str, int] = {}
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
