import pytest
from harness import ROOT, report, succeed
from judge import tag_of


@pytest.mark.parametrize(
    ("mode", "what", "fix"),
    [
        ("prints", "Printing a tensor", "Print only every so many steps"),
        ("branches", "Testing a tensor", "torch.where"),
        ("fetches", ".cpu()", "torch.cat"),
        ("masks", "Selecting by a boolean mask", "masked_fill"),
    ],
)
def test_a_hidden_wait_is_named_at_its_line(result_of, mode, what, fix):
    hint = result_of(f"habits-{mode}").hint("blocking-sync")
    assert tag_of(hint["site"]) == mode
    assert hint["detail"].startswith(what)
    assert fix in hint["fix"]


def test_tuning_for_each_new_size(result_of):
    hint = result_of("habits-tunes").hint("repeated-build")
    assert (tag_of(hint["site"]), hint["cause"]) == ("tunes", "autotuning")
    assert "cudnn.benchmark = False" in hint["fix"]


def test_and_where_the_backward_thread_compiles_for_it(tmp_path):
    """Some of that thread's stacks break off in the CUDA runtime, as a runtime's own threads do."""
    succeed("tar", "xf", ROOT / "tests/fixtures/backward-tuning.tar.xz", "-C", tmp_path)
    hint = report(tmp_path / "result").hint("repeated-build")
    assert hint["cause"] == "autotuning"
    assert hint["evidence"]["saving_ns"] > 9e9


def test_tuning_once_is_a_warm_up(result_of):
    result = result_of("habits-tunes-once")
    assert result.json["loops"][0]["warm_up_steps"] >= 1
    assert [finding["id"] for finding in result.json["findings"]] == []


def test_so_many_workers_keep_up(result_of):
    hint = result_of("habits-starves").hint("device-idle")
    assert (tag_of(hint["site"]), hint["evidence"]["reason"]) == ("starves", "input")
    assert "num_workers to 5, which would keep up" in hint["fix"]
    assert "pin_memory would not end the wait" in hint["fix"]
    assert result_of("habits-feeds").hint("device-idle") is None


@pytest.mark.parametrize("name", ["habits-collates", "habits-collates-in-a-worker"])
def test_a_loader_whose_time_goes_to_collating(result_of, name):
    fix = result_of(name).hint("device-idle")["fix"]
    assert "collate_fn cheaper" in fix
    assert "__getitem__" not in fix
