"""The public header that bounds a queue."""

import pytest
from harness import PROGRAMS, succeed, trace

BOUNDED = PROGRAMS / "bounded"
CL_INVALID_COMMAND_QUEUE = -36


def numbers(scenario):
    return [int(word) for word in succeed(BOUNDED, scenario).split()]


@pytest.mark.parametrize(
    ("scenario", "window"),
    [("in_order", 100), ("out_of_order", 100), ("polling", 100), ("no_window", 2)],
)
def test_no_more_commands_are_pending_than_the_window(runtime, scenario, window):
    (most_pending,) = numbers(scenario)
    assert 0 < most_pending <= window


def test_it_waits_only_when_the_whole_window_is_pending(runtime):
    assert numbers("held") == [100, 0]


def test_a_failed_marker_is_reported_and_tried_again():
    assert numbers("bad_queue") == [0, CL_INVALID_COMMAND_QUEUE, CL_INVALID_COMMAND_QUEUE]


def test_each_marker_is_released_once(runtime):
    result = trace(BOUNDED, "many")
    assert result.calls["clEnqueueMarkerWithWaitList"] == result.calls["clReleaseEvent"] == 1800
    assert result.findings == []
