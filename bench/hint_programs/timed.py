"""What the scripts in this folder share."""

import sys
import time
from collections.abc import Callable

FIXED = "--fixed" in sys.argv
WARM_UP_STEPS = 2


def time_steps(steps: int, step: Callable[[int], object], wait: Callable[[], object]) -> None:
    start = 0.0
    for index in range(WARM_UP_STEPS + steps):
        if index == WARM_UP_STEPS:
            wait()
            start = time.perf_counter()
        step(index)
    wait()
    print(f"the loop took {time.perf_counter() - start:.4f} s")
