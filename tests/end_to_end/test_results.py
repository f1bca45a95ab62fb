"""Saved results: they travel, survive damage, and open in every later release."""

import json
import shutil
import stat
import tarfile
from pathlib import Path

import pytest
from harness import PROGRAMS, ROOT, execute, is_at, report, trace

FIXTURES = ROOT / "tests/fixtures"


def largest_recording(folder):
    return max(Path(folder, "processes").iterdir(), key=lambda file: file.stat().st_size)


def test_a_result_needs_none_of_the_programs_files():
    shutil.copy(PROGRAMS / "endings", "app")
    before = trace("./app", "by_exit", status=7)
    Path("app").unlink()
    Path("result").rename("moved")
    after = report("moved")
    assert after.findings == before.findings
    assert is_at(after.finding["site"], "leak")
    assert "malloc(kBlock)" in after.finding["site"]["source"]


def test_a_rebuilt_program_does_not_lend_its_lines_to_an_old_run():
    shutil.copy(PROGRAMS / "endings", "app")
    trace("./app", "by_exit", status=7)
    Path("result/symbols.json.zst").unlink()
    shutil.copy(PROGRAMS / "objects", "app")
    stale = report("result")
    assert stale.finding["site"]["line"] is None
    assert "has been rebuilt" in stale.notes


def test_a_program_without_debug_information_is_told_to_build_with_it():
    assert execute("strip", "--strip-debug", PROGRAMS / "endings", "-o", "app").returncode == 0
    traced = trace("./app", "by_exit", status=7)
    assert traced.finding["site"]["module"].endswith("/app")
    assert traced.finding["site"]["function"]
    assert "build it with -g" in traced.notes


def test_a_result_is_its_owners_alone():
    trace("true")
    assert not Path("result").stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)


def test_results_merge():
    for name in ("first", "second"):
        trace(PROGRAMS / "endings", "by_exit", status=7, output=name)
    merged = report("first", "second", "./first")
    assert merged.launches == {"work": 1000}
    assert len(merged.finding["pids"]) == 2


def test_a_cut_recording_gives_what_precedes_the_cut_and_no_false_fault():
    trace(PROGRAMS / "objects", "paced_by_callbacks")
    recording = largest_recording("result")
    whole = recording.read_bytes()
    counts = []
    for share in (0.4, 0.6, 0.8, 0.999):
        recording.write_bytes(whole[: int(share * len(whole))])
        cut = report("result")
        assert "cut short" in cut.notes
        assert (cut.main["truncated"], cut.main["complete"], cut.findings) == (True, False, [])
        counts.append(cut.launches.get("work", 0))
    assert counts == sorted(counts)
    assert counts[0] < counts[-2] < 40000
    assert counts[-1] > 30000


def is_within(old, new):
    """Later releases may add fields, and keep every one that there was."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


@pytest.mark.parametrize("archive", sorted(FIXTURES.glob("*.tar.gz")), ids=lambda path: path.name)
def test_saved_results_still_open(archive):
    with tarfile.open(archive) as files:
        files.extractall()
    name = archive.name.removesuffix(".tar.gz")
    expected = json.loads((FIXTURES / f"{name}.json").read_text())
    opened = report(name).json
    # A later release may have new hints to give on an old result.
    known = {finding["id"] for finding in expected["findings"]}
    opened["findings"] = [
        f for f in opened["findings"] if f["severity"] == "fault" or f["id"] in known
    ]
    assert is_within(expected, opened), json.dumps(opened)
