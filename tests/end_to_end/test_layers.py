"""scripts/check-layers, on the sources and on each kind of mistake."""

from pathlib import Path

import pytest
from harness import ROOT, execute, succeed

CHECK = ROOT / "scripts/check-layers"


def test_the_sources_pass():
    succeed(CHECK)


@pytest.mark.parametrize(
    ("file", "include", "complaint"),
    [
        ("format/a.hpp", '"model/run.hpp"', "format may not include model/run.hpp"),
        ("collect/cuda/a.cpp", "<model/run.hpp>", "collect may not include model/run.hpp"),
        ("model/a.cpp", '"collect/core/clock.hpp"', "model may not include collect/"),
        ("diagnose/a.cpp", '"report/page.hpp"', "diagnose may not include report/"),
        ("diagnose/a.cpp", "<CL/cl.h>", "diagnose may not include CL/cl.h"),
        ("report/a.cpp", "<cupti.h>", "report may not include cupti.h"),
        ("model/a.cpp", '"../cli/console.hpp"', "from the top of src"),
        ("extras/a.cpp", '"format/error.hpp"', "extras is not a layer"),
    ],
)
def test_a_mistake_is_named(file, include, complaint):
    Path(file).parent.mkdir(parents=True)
    Path(file).write_text(f"// A comment.\n#include {include}\n")
    done = execute(CHECK, ".")
    assert done.returncode == 1
    assert done.stderr.startswith(f"src/{file}:2: ")
    assert complaint in done.stderr
