import pytest
from judge import tag_of


def device_ns(result):
    return result.json["time"]["device_busy_ns"] + result.json["time"]["transfer_ns"]


@pytest.mark.parametrize(
    ("mode", "cause", "advice"),
    [
        ("cupy-chain", "unfused", "cupy.fuse"),
        ("jax-chain", "unfused", "jax.jit"),
        ("jax-copy", "copy", "donate_argnums"),
        ("embedding", "dense-gradient", "sparse=True"),
    ],
)
def test_the_advice_saves_the_device_time_that_is_promised(result_of, mode, cause, advice):
    before, after = (result_of(f"traffic-{mode}{end}") for end in ("", "-fixed"))
    hint = before.hint("memory-traffic")
    assert hint["cause"] == cause
    assert advice in hint["fix"]
    saved_ns = device_ns(before) - device_ns(after)
    assert hint["evidence"]["saving_ns"] == pytest.approx(saved_ns, rel=0.3)
    assert after.hint("memory-traffic") is None


@pytest.mark.parametrize(
    ("mode", "cause", "tag"), [("torch-chain", "unfused", "formula"), ("torch-copy", "copy", "cat")]
)
def test_the_line_of_the_traffic(result_of, mode, cause, tag):
    hint = result_of(f"traffic-{mode}").hint("memory-traffic")
    assert (hint["cause"], tag_of(hint["site"])) == (cause, tag)
