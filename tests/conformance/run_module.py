"""run_module.py MODULE: as a rank, runs a module of mpi4py's tests, and lists those that passed in
$REPORTS/RANK. A test that skips itself is not among them."""

import os
import sys
import unittest
from pathlib import Path


class Passes(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.names.append(test.id())


def main() -> None:
    from mpi4py import MPI

    # Unless these cannot be imported, the tests of spawning take CUDA to be in use, and skip.
    sys.modules.update(dict.fromkeys(["cupy", "numba"]))  # type: ignore[arg-type]
    result = Passes()
    unittest.defaultTestLoader.loadTestsFromName(sys.argv[1]).run(result)
    for test, trace in result.errors + result.failures:
        print(test.id(), trace, file=sys.stderr)
    world = MPI.COMM_WORLD
    Path(os.environ["REPORTS"], str(world.rank)).write_text("\n".join(result.names))


if __name__ == "__main__":  # mpi4py's pools import this file in their workers
    main()
