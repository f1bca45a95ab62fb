"""The Tab key, in the real shells."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest
from harness import GPUWHY, ROOT, TIMEOUT_S, options_of, subcommands, succeed
from toolchains import need

SCRIPTS = ROOT / "packaging/completion"
# How each starts, and what loads the completion.
SHELLS = {
    "bash": (["bash", "--norc"], f"source '{SCRIPTS}/gpuwhy.bash'"),
    "zsh": (
        ["zsh", "-f"],
        f"autoload compinit; compinit -u -D; _gpuwhy() {{ source '{SCRIPTS}/gpuwhy.zsh' }}; "
        "compdef _gpuwhy gpuwhy",
    ),
    "fish": (["fish", "--no-config"], f"source '{SCRIPTS}/gpuwhy.fish'"),
}
# What is typed, and the last word after Tab.
CASES = {
    "expl": "explain",
    "--mem": "--memory-limit",
    "run --timing al": "all",
    "run --timing=al": "--timing=all",
    "report --fail-on queue": "queue-backlog",
    "explain tiny": "tiny-kernels",
    "diff a b --limit pend": "pending=",
    "report my-": "my-result",
    "report --suppressions my-k": "my-known.supp",
    "report --suppressions=my-k": "--suppressions=my-known.supp",
    "./my-p": "./my-program",
    "run -o out -- ./my-p": "./my-program",
    "run -q ./my-program my-k": "my-known.supp",
    "run ./my-program --mem": "--mem",
}
# In front of gpuwhy on the PATH, to tell what line the shell was left with.
SPY = f"""#!/bin/sh
[ "$1" = complete-words ] && exec '{GPUWHY}' "$@"
for last; do :; done
echo "<<$last>>"
"""


def offers(*words):
    lines = succeed(GPUWHY, "complete-words", *words).splitlines()[1:]
    return {line.split("\t")[0] for line in lines}


def test_every_command_and_option_is_offered():
    assert offers("") == set(subcommands())
    for command in subcommands():
        assert offers(command, "-") == options_of(command) | {"-h", "--help"}


def answer_to(terminal, keys):
    os.write(terminal, keys.encode())
    seen = ""
    while not (answer := re.search(r"<<(.*)>>", seen)):
        assert select.select([terminal], [], [], TIMEOUT_S)[0], seen
        seen += os.read(terminal, 65536).decode(errors="replace")
    return answer[1]


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell):
    need(shell)
    command, load = SHELLS[shell]
    Path("my-result").mkdir()
    Path("my-known.supp").touch()
    Path("my-program").touch(0o755)
    Path("bin").mkdir()
    Path("bin/gpuwhy").touch(0o755)
    Path("bin/gpuwhy").write_text(SPY)
    here = Path.cwd()
    env = {"PATH": f"{here}/bin:{os.environ['PATH']}", "HOME": f"{here}/bin", "TERM": "xterm"}
    terminal, its_end = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
    child = subprocess.Popen(["setsid", "--ctty", *command], env=env, **streams)
    try:
        assert answer_to(terminal, f"{load}; gpuwhy ready\n") == "ready"
        completed = {typed: answer_to(terminal, f"gpuwhy {typed}\t\n") for typed in CASES}
    finally:
        child.kill()
        child.wait()
        os.close(terminal)
        os.close(its_end)
    assert {typed: word.rstrip("/") for typed, word in completed.items()} == CASES
