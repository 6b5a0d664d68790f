"""The tests in mpi4py's source, run by Debian's mpi4py, which is built on its Open MPI."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from case import WORK, Case
from rig import OPEN_MPI, Result


def case(module: Path, ranks: int) -> Case:
    name = f"{module.stem} {ranks}"

    def passed(result: Result, reports: Path) -> set[str]:
        by_rank = [set(path.read_text().splitlines()) for path in reports.iterdir()]
        if result.status != 0 or len(by_rank) != ranks:
            return set()
        return {f"{test} {ranks}" for test in set.intersection(*by_rank)}

    return Case(name, OPEN_MPI, ranks, module.parent,
                f"/usr/bin/python3 -B {WORK}/mpi4py/run_module.py {module.stem}", passed,
                {"PYTHONPATH": str(module.parent)})


def cases(source: Path) -> Iterator[Case]:
    tree = WORK / "mpi4py"
    shutil.rmtree(tree, ignore_errors=True)
    for folder in ("test", "demo/futures"):
        shutil.copytree(source / folder, tree / folder)
    shutil.copy(Path(__file__).with_name("run_module.py"), tree)
    for module in sorted(tree.glob("test/test_*.py")):
        yield case(module, 2)
    yield case(tree / "test/test_spawn.py", 1)
    yield case(tree / "demo/futures/test_futures.py", 1)
