"""No run is lost to a container, another user, a reader beside it or a command that cleans up."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from harness import (
    BUILD,
    GPUWHY,
    PROGRAMS,
    execute,
    gpuwhy,
    is_at,
    need_to_run,
    report,
    start_waiting,
    succeed,
    trace,
)

LONG_RUN = PROGRAMS / "long_run"
IN_CONTAINER = ("unshare", "--pid", "--fork", "--uts", "--mount-proc")
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


def launches_of(output):
    return sum(int(line) + 1 for line in output.split() if line.isdigit())


def names_in(result):
    return sorted(file.name for file in Path(result, "processes").iterdir())


@pytest.mark.parametrize("boxed", ["gpuwhy", "program", "reader"])
def test_a_reader_in_another_namespace_leaves_a_live_run_whole(boxed):
    need_to_run(*IN_CONTAINER, "true")
    box = {part: IN_CONTAINER if part == boxed else () for part in ("gpuwhy", "program", "reader")}
    command = [*box["gpuwhy"], GPUWHY, "run", "-qo", "result", "--", *box["program"], LONG_RUN, "2"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout.readline() == "waiting\n"
        assert "Still running" in succeed(*box["reader"], GPUWHY, "report", "result")
        output = child.stdout.read()
    result = report("result")
    assert result.launches == {"work": launches_of(output)}
    assert result.json["complete"]
    assert "ns_until_exhausted" in result.hint("host-leak")["evidence"], (
        "it was sampled from outside"
    )


def test_a_reader_leaves_a_program_that_has_outlived_gpuwhy():
    child = start_waiting(LONG_RUN, "2")
    child.kill()
    child.wait()
    assert report("result").verdict in ("faults", "incomplete")
    output, _ = child.communicate()
    assert report("result").launches == {"work": launches_of(output)}


def test_reports_at_once_agree_on_a_killed_result():
    script = "for i in $(seq 40); do /bin/true; done; echo waiting; sleep 100"
    for _ in range(8):
        shutil.rmtree("result", ignore_errors=True)
        child = start_waiting("sh", "-c", script)
        os.killpg(child.pid, signal.SIGKILL)
        child.communicate()
        command = [GPUWHY, "report", "result", "--format", "json"]
        readers = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(4)]
        outputs = [reader.communicate()[0] for reader in readers]
        assert [reader.returncode for reader in readers] == [0] * 4
        assert {output.count('"/bin/true"') for output in outputs} == {40}
    assert sum(name.endswith(".recz") for name in names_in("result")) > 40


@pytest.fixture
def public(monkeypatch):
    """A folder that any user can reach, with the program in it."""
    need_to_run(*AS_NOBODY, "true")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        shutil.copy(LONG_RUN, folder)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("POCL_CACHE_DIR", f"{folder}/cache")
        yield Path(folder)


@pytest.mark.parametrize("switch", [AS_NOBODY, ("runuser", "-u", "nobody", "--")])
def test_another_users_program_is_traced_and_cannot_read_the_result(public, switch):
    need_to_run(*switch, "true")
    result = trace(
        *switch, "sh", "-c", "./long_run 1 50; ls result || cat result/gpuwhy.json", status=1
    )
    assert result.launches == {"work": 50 * int(result.process.stdout.split()[1]) + 1}
    assert is_at(result.hint("host-leak")["site"], "long-leak")
    assert result.json["complete"]
    for file in Path("result").rglob("*"):
        assert (file.stat().st_uid, file.stat().st_mode & 0o077) == (os.getuid(), 0), file


def test_a_process_that_changes_its_user_goes_on_being_recorded(public):
    script = """import os, time
kept = []
os.setuid(65534)
for _ in range(3000):
    kept.append(bytearray(40_000))
    time.sleep(0.0001)
os._exit(0)"""
    result = trace(sys.executable, "-c", script)
    assert result.json["complete"]
    assert result.finding["evidence"]["blocks"] == pytest.approx(3000, abs=10)


ASKS_FOR_FILES = """import os, socket
def ask(kind, name, *files):
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as launcher:
        launcher.connect("\\0" + os.environ["GPUWHY_RUN_LAUNCHER"])
        socket.send_fds(launcher, [bytes([kind]) + name.ljust(256, b"\\0")], files)
        return len(socket.recv_fds(launcher, 1, 1)[1])
HOLD, OPEN = 0, 2
ask(HOLD, b"named.rec", os.open("owners", os.O_PATH))
print(ask(OPEN, b"control"), ask(OPEN, b"named.rec"))"""


def test_another_user_is_given_no_file_that_it_could_only_name(public):
    Path("owners").touch(mode=0o600)
    assert trace(*AS_NOBODY, sys.executable, "-c", ASKS_FOR_FILES).process.stdout == "1 0\n"


def test_another_user_is_given_a_collector_that_it_can_load(public):
    Path("private").mkdir(mode=0o700)
    succeed("cmake", "--install", BUILD, "--prefix", "private")
    done = execute("private/bin/gpuwhy", "-qo", "result", *AS_NOBODY, "./long_run", "0.1")
    assert (done.returncode, done.stderr) == (0, "")
    assert report("result").launches == {"work": launches_of(done.stdout)}


@pytest.mark.parametrize(
    "switch", [("unshare", "--net", *AS_NOBODY), ("setpriv", "--euid=65534")], ids=["net", "euid"]
)
def test_nothing_is_said_of_the_gpu_use_of_what_cannot_be_followed(public, switch):
    need_to_run(*switch, "true")
    shutil.copy("/bin/true", "app")
    result = trace(*switch, "./app")
    assert not result.json["complete"]
    assert "could not follow app" in result.notes
    assert "app was not traced" in result.empty_profile["title"]
    assert "no call" not in result.process.stderr


@pytest.mark.parametrize(
    ("cleaning", "output"),
    [
        ("git init -q && git clean -fdxq", "result"),
        ("rm -r build && mkdir build", "build/deep/result"),
        ("find . -name '*.rec' -delete", "result"),
        ("mv result aside", "result"),
    ],
)
def test_a_command_that_cleans_its_folder_keeps_its_status_and_its_run(cleaning, output):
    Path("temporary").mkdir()
    os.makedirs("work")
    os.chdir("work")
    script = f"{LONG_RUN} 0.2 && {cleaning} && {LONG_RUN} 0.2 && exit 9"
    temporary = {"TMPDIR": str(Path("../temporary").resolve())}
    result = trace("sh", "-c", script, status=9, output=output, env=temporary)
    assert result.launches == {"work": launches_of(result.process.stdout)}
    assert result.json["complete"]
    assert all(name.endswith(".recz") for name in names_in(output))
    assert not list(Path("../temporary").iterdir())


@pytest.mark.parametrize("ending", ["rm app", f"rm app; cp {PROGRAMS}/objects app"])
def test_a_program_that_is_removed_or_rebuilt_during_the_run_keeps_its_lines(ending):
    shutil.copy(LONG_RUN, "app")
    assert is_at(trace("sh", "-c", f"./app 0.5; {ending}").hint("host-leak")["site"], "long-leak")


def test_a_command_can_unmount_the_folder_of_its_program():
    need_to_run("unshare", "--mount", "mount", "-t", "tmpfs", "none", ".")
    script = f"mkdir m && mount -t tmpfs none m && cp {LONG_RUN} m/app && m/app 0.3 && umount m"
    succeed("unshare", "--mount", GPUWHY, "run", "-qo", "result", "--", "sh", "-c", script)


def test_more_processes_than_gpuwhy_may_open_files():
    script = "for i in $(seq 1500); do /bin/true; done"
    succeed("prlimit", "--nofile=128", GPUWHY, "run", "-qo", "result", "--", "sh", "-c", script)
    result = report("result").json
    assert sum(process["command"] == ["/bin/true"] for process in result["processes"]) == 1500
    assert result["complete"]


def test_a_thread_that_writes_to_a_closed_stream_does_not_write_into_the_recording():
    result = trace(PROGRAMS / "pressure", "floods_with_no_streams", 1_000_000)
    assert (result.json["complete"], result.main["truncated"]) == (True, False)


def test_a_recording_that_is_overwritten_during_the_run_is_missed():
    spoil = "for file in result/processes/*-$!-*; do echo scribbles 1<>$file; done"
    result = trace("sh", "-c", f"{LONG_RUN} 0.1 & wait; {spoil}")
    assert result.verdict == "incomplete"


@pytest.mark.parametrize(
    "cleaning", ["rm -r result", "rm -r ./*", "rm -r result; sleep 0.5; rm -r ../gpuwhy-*"]
)
def test_a_cleaned_result_is_still_bounded_and_exact(cleaning):
    os.makedirs("work/temporary")
    os.chdir("work")
    temporary = Path("temporary" if cleaning == "rm -r ./*" else "..").resolve()
    script = f"{LONG_RUN} 3 2000 & sleep 1.5; {cleaning}; wait"
    result = trace("sh", "-c", script, flags=("--keep", "2MB"), env={"TMPDIR": str(temporary)})
    assert result.launches == {"work": 2000 * int(result.process.stdout.split()[1]) + 1}
    assert result.json["results"][0]["peak_disk_bytes"] <= 2e6


def test_a_result_whose_name_has_gone_to_another_run_is_saved_elsewhere():
    temporary = Path("temporary").resolve()
    temporary.mkdir()
    os.makedirs("work")
    os.chdir("work")
    child = start_waiting(LONG_RUN, "1", env=os.environ | {"TMPDIR": str(temporary)})
    shutil.rmtree("result")
    trace("true")
    output, errors = child.communicate()
    (saved,) = temporary.iterdir()
    assert (child.returncode, saved.name in errors) == (0, True)
    assert report(saved).launches == {"work": launches_of(output)}
    assert report("result").main["command"] == ["true"]


def test_the_ranks_of_a_job_survive_a_cleaning():
    def start(rank, script):
        variables = {"PMI_RANK": str(rank), "PMI_SIZE": "2"}
        command = [GPUWHY, "run", "-qo", "result", "--", "sh", "-c", script]
        return subprocess.Popen(
            command, env=os.environ | variables, stdout=subprocess.PIPE, text=True
        )

    ranks = [start(0, f"{LONG_RUN} 1"), start(1, f"{LONG_RUN} 1")]
    for rank in ranks:
        assert rank.stdout.readline() == "waiting\n"
    shutil.rmtree("result")
    output = "".join(rank.communicate()[0] for rank in ranks)
    result = report("result")
    assert (result.launches, result.json["complete"]) == ({"work": launches_of(output)}, True)


def test_a_stopped_gpuwhy_does_not_hang_the_program():
    child = start_waiting(
        "sh",
        "-c",
        f"echo waiting; sleep 0.3; {PROGRAMS}/pressure floods 2000000",
        flags=("--keep", "2MB"),
    )
    child.send_signal(signal.SIGSTOP)
    start = time.monotonic()
    try:
        assert int(child.stdout.readline()) > 0
    finally:
        child.send_signal(signal.SIGCONT)
    child.communicate()
    assert time.monotonic() - start < 30
    assert "killed or stopped" in report("result").notes
    assert gpuwhy("report", "result", "--fail-on", "api-error").returncode == 1
