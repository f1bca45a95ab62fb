"""A small sample of the programs that bench/accuracy.py generates."""

import sys

from harness import GPUWHY, PROGRAMS, ROOT, succeed


def test_a_sample_has_no_miss_and_no_false_alarm():
    """In so few programs, one error misses the targets."""
    printed = succeed(
        *(sys.executable, ROOT / "bench/accuracy.py", "--first", 0, "--count", 24),
        *("--gpuwhy", GPUWHY, "--test-programs", PROGRAMS),
    )
    assert "(100.0%)" in printed
    assert "false alarms: 0" in printed
