"""What the suites have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from rig import CACHE, Result
from rig.libraries import Library

# Every node and user can reach it.
WORK = CACHE / "conformance"


@dataclass(frozen=True)
class Case:
    """One launch."""

    name: str
    library: Library
    ranks: int
    directory: Path
    command: str
    # The names of the tests that passed, given the result and the directory that $REPORTS named.
    passed: Callable[[Result, Path], set[str]]
    variables: dict[str, str] = field(default_factory=dict)
