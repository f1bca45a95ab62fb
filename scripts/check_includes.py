#!/usr/bin/env python3
"""Parses alone each file that a unity build merges with others, to find a missing #include.

usage: check_includes.py BUILD_FOLDER COMPILER

Most of that time would go to headers. So those that most files of a unit include are precompiled,
and given to only the files that include all of them anyway.
"""

import functools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[1] / "src"
LEAST_SHARERS = 4


@functools.cache
def headers_of(file: Path) -> frozenset[str]:
    """As they are written, with their quotes, and with those of the project's headers."""
    found: set[str] = set()
    for header in re.findall(r'^#include ([<"].*[>"])', file.read_text(), re.M):
        if header.startswith("<"):
            found.add(header)
        elif (own := SOURCES / header.strip('"')).exists():
            found |= {header, *headers_of(own)}
    return frozenset(found)


def groups_of(files: list[Path]) -> Iterator[tuple[frozenset[str], list[Path]]]:
    """Gives sets of headers, each with files that include all of them."""

    def shared_by(sharers: list[Path]) -> frozenset[str]:
        return frozenset.intersection(*map(headers_of, sharers))

    while files:
        sharers = files
        choices = [files]
        for header, _ in Counter(h for file in files for h in headers_of(file)).most_common():
            fewer = [file for file in sharers if header in headers_of(file)]
            if len(fewer) >= LEAST_SHARERS:
                choices.append(sharers := fewer)
        best = max(choices, key=lambda each: len(each) * len(shared_by(each)) ** 2)
        yield shared_by(best) if len(best) >= LEAST_SHARERS else frozenset(), best
        files = [file for file in files if file not in best]


def check(compiler: list[str], headers: frozenset[str], files: list[Path]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        source, compiled = Path(folder, "shared.hpp"), f"{folder}/shared.pch"
        source.write_text("".join(f"#include {header}\n" for header in sorted(headers)))
        precompile = [*compiler, "-fpch-instantiate-templates", str(source), "-o", compiled]
        parse = [*compiler, "-include-pch", compiled, "-fsyntax-only"]
        commands = [precompile, *([*parse, str(file)] for file in files)]
        return not any(list(map(subprocess.call, commands)))


def main() -> int:
    build, compiler = Path(sys.argv[1]), sys.argv[2]
    checks = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for entry in json.loads((build / "compile_commands.json").read_text()):
            if "/Unity/" not in entry["file"] or not entry["file"].endswith(".cxx"):
                continue
            words = shlex.split(entry["command"])
            command = [compiler, *words[1 : words.index("-o")], "-O0", "-w"]
            # Nothing comes before a unit's first file, so the build has checked that one.
            files = re.findall(r'^#include "(.*)"', Path(entry["file"]).read_text(), re.M)[1:]
            for group in groups_of([Path(file) for file in files]):
                checks.append(pool.submit(check, command, *group))
    return int(not all(each.result() for each in checks))


if __name__ == "__main__":
    sys.exit(main())
