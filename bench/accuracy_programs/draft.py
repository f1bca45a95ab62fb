"""A program while it is being drawn, and the faults that it is known to have."""

import math
from dataclasses import dataclass, field
from random import Random
from typing import Literal

Api = Literal["opencl", "cuda", "host"]
MB = 1_000_000


class Dice(Random):
    def chance(self, share: float) -> bool:
        return self.random() < share

    def scale(self, low: float, high: float) -> int:
        """A whole number, uniform in its logarithm."""
        return round(math.exp(self.uniform(math.log(low), math.log(max(low, high)))))


@dataclass(frozen=True)
class Fault:
    id: str
    cause: str
    tag: str  # the comment on the line that must be the site
    habit: str
    growth: str | None = None
    via: str | None = None  # the comment on a line that must be in the stack


@dataclass
class Loop:
    """One phase. Each of its threads runs all the steps, with `w` for its worker."""

    kernel: int
    steps: int
    threads: int
    is_last: bool
    before: list[str] = field(default_factory=list)
    body: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


@dataclass
class Draft:
    dice: Dice
    api: Api
    faults: list[Fault] = field(default_factory=list)
    habits: list[str] = field(default_factory=list)
    functions: list[str] = field(default_factory=list)
    main: list[str] = field(default_factory=list)
    clean_up: list[str] = field(default_factory=list)  # done only by a program that ends tidily
    data_bytes: int = 4096  # of each worker's buffer
    status: int = 0
    names: int = 0

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"
