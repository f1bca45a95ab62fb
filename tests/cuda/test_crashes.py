import pytest
from judge import faults, tag_of


def fault_of(result_of, name, status=1):
    (finding,) = faults(result_of(name, status))
    return finding


@pytest.mark.parametrize(
    ("mode", "tag", "reason", "words"),
    [
        ("host-pointer", "add", "stray-pointer", "argument 3, a float const*,"),
        ("null", "add", "null-pointer", "argument 3, a float const*, is null"),
        ("misaligned", "swap", "misaligned", "argument 2, a double2*, is 2,056 bytes into"),
        ("assertion", "look-up", "assertion", "index < kCount"),
    ],
)
def test_the_kernel_that_crashed_is_told_from_the_others(result_of, mode, tag, reason, words):
    finding = fault_of(result_of, f"crashes-{mode}", 99)
    assert (finding["id"], tag_of(finding["site"])) == ("api-error", tag)
    assert finding["evidence"]["reason"] == reason
    assert words in finding["detail"]


def test_a_null_argument_that_has_worked_is_not_blamed(result_of):
    finding = fault_of(result_of, "crashes-far-index", 99)
    assert "reason" not in finding["evidence"]
    assert len(finding["related"]) == 3


def test_the_host_reads_device_memory(result_of):
    finding = fault_of(result_of, "crashes-host-read", 139)
    assert (finding["id"], finding["cause"]) == ("crash", "device-pointer")
    assert tag_of(finding["site"]) == "host-read"
    assert finding["related"][0]["site"]["function"] == "main"


@pytest.mark.parametrize(
    ("mode", "title"),
    [
        ("label", "A class label is out of range"),
        ("token", "An index is outside its tensor"),
        ("index", "An index is outside its tensor"),
        ("probability", "A value given to binary cross-entropy is outside 0 to 1"),
    ],
)
def test_an_assertion_of_pytorchs_is_at_the_line_that_launched_it(result_of, mode, title):
    finding = fault_of(result_of, f"mistakes-{mode}")
    assert (finding["title"], tag_of(finding["site"])) == (title, mode)


@pytest.mark.parametrize(
    ("mode", "cause"),
    [("two-devices", "wrong-device"), ("to-numpy", "wrong-device"), ("worker", "forked-process")],
)
def test_an_exception_about_the_gpu_is_explained(result_of, mode, cause):
    finding = fault_of(result_of, f"mistakes-{mode}")
    assert (finding["id"], finding["cause"], tag_of(finding["site"])) == ("crash", cause, mode)


def test_another_exception_is_not(result_of):
    assert result_of("mistakes-other-error", 1).json["verdict"] == "program-failed"
