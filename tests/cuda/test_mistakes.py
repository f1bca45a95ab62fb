"""Common mistakes that the field trial found, in other programs than its own."""

import pytest
from judge import faults, tag_of


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("mistakes-keeps-models", 1, "The earlier models are still alive"),
        ("mistakes-keeps-checkpoint", 1, "map_location"),
        ("mistakes-replays", 1, "on the host"),
        ("mistakes-gradient-graphs", 0, "torch.autograd.grad"),
        ("pools-cupy-streams", 0, "a new stream in each step"),
    ],
)
def test_what_fills_the_gpu_is_one_fault_with_its_own_advice(result_of, name, status, words):
    (finding,) = faults(result_of(name, status))
    assert words in finding["fix"]


def test_slices_keep_their_whole_tensors(result_of):
    (finding,) = faults(result_of("mistakes-slices"))
    assert (finding["id"], tag_of(finding["site"])) == ("device-leak", "slices")
    assert ".clone()" in finding["fix"]
    assert faults(result_of("mistakes-whole-tensors")) == []


def test_emptying_the_pool_in_each_step(result_of):
    assert tag_of(result_of("mistakes-empties").hint("allocation-churn")["site"]) == "empties"


def test_a_loop_over_elements_is_named_and_not_its_backward_pass(result_of):
    hint = result_of("mistakes-loops-over-elements").hint("device-idle")
    assert tag_of(hint["site"]) == "element"


def test_kernels_that_were_built_for_debugging(result_of):
    slow, quick = result_of("debug_build"), result_of("release_build")
    hint = slow.hint("debug-build")
    assert tag_of(hint["site"]) == "advance"
    assert "orbits.cu" in hint["detail"]
    saved_ns = slow.json["time"]["device_busy_ns"] - quick.json["time"]["device_busy_ns"]
    assert hint["evidence"]["saving_ns"] <= saved_ns
    assert quick.hint("debug-build") is None


def test_an_optimized_kernel_must_still_move_its_arrays(result_of):
    slow, quick = result_of("strides-debug"), result_of("strides")
    saved_ns = slow.json["time"]["device_busy_ns"] - quick.json["time"]["device_busy_ns"]
    assert slow.hint("debug-build")["evidence"]["saving_ns"] == pytest.approx(saved_ns, rel=0.35)
