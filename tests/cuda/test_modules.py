"""Mistakes in models and in jitted functions, each with a twin that follows the printed advice."""

import pytest
from judge import faults, tag_of


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("modules-attention", 1, "Call nn.MultiheadAttention as"),
        ("modules-math-attention", 1, "scaled_dot_product_attention used none"),
        ("modules-eager-attention", 1, "If the model supports it, load it with attn_impl"),
        ("modules-broadcast", 1, "Check their shapes"),
        ("modules-broadcast-that-fits", 1, "Check their shapes"),
        ("tracing-saved", 1, "Wrap the body of that loop in jax.checkpoint"),
    ],
)
def test_the_fix_leads_with_what_the_twin_does(result_of, name, status, words):
    (finding,) = faults(result_of(name, status))
    assert finding["fix"].startswith(words)
    assert faults(result_of(f"{name}-fixed")) == []


@pytest.mark.parametrize(
    ("name", "words"),
    [("plain-list", "Make self.stages an nn.ModuleList"), ("plain-tensor", "Create self.scale")],
)
def test_an_attribute_that_stays_on_the_cpu_is_named(result_of, name, words):
    (finding,) = faults(result_of(f"modules-{name}", 1))
    assert words in finding["fix"]


@pytest.mark.parametrize(
    ("name", "cause", "tag"),
    [
        ("modules-anomaly", "anomaly-detection", None),
        ("modules-blocking", "blocking-launches", "blocking"),
        ("tracing-nans", "nan-checks", "nans"),
    ],
)
def test_a_debugging_mode_is_the_only_hint(result_of, name, cause, tag):
    (hint,) = result_of(name).findings
    assert (hint["id"], hint["cause"], tag_of(hint["site"])) == ("debug-mode", cause, tag)
    assert result_of(f"{name}-fixed").hint("debug-mode") is None


def test_a_loader_that_uses_the_gpu_is_not_given_workers(result_of):
    rows = result_of("modules-rows").hint("device-idle")
    assert "whole batch" in rows["fix"]
    assert "num_workers" not in rows["fix"]
    assert (
        "forked workers cannot" in result_of("modules-loads-on-device").hint("device-idle")["fix"]
    )


def test_a_hook_keeps_the_outputs_and_not_the_workspace(result_of):
    (finding,) = faults(result_of("modules-hook"))
    assert "has a hook" in finding["fix"]
    assert finding["evidence"]["leaked_bytes"] == pytest.approx(200 * 256 * 512 * 4, rel=0.1)
    assert faults(result_of("modules-hook-fixed")) == []


def test_compiling_again_in_the_first_steps(result_of):
    assert tag_of(result_of("modules-recompiles").hint("repeated-build")["site"]) == "recompiles"
    assert result_of("modules-recompiles-fixed").hint("repeated-build") is None


def test_an_unrolled_loop(result_of):
    assert (
        "Python loop at tracing.py:" in result_of("tracing-unrolled").hint("slow-compile")["detail"]
    )
    assert result_of("tracing-unrolled-fixed").hint("slow-compile") is None
