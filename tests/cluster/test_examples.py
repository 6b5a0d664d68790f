"""The examples of mpirun's manual page run as they are printed."""

import re

import pytest

from rig import OPEN_MPI, SOURCE, salloc

# heading: the size of each world that the example starts
WORLDS = {
    "Use the whole job": [8],
    "Choose the number of ranks": [4],
    "Combine MPI with OpenMP": [4],
    "Give each rank its own GPU": [8],
    "Run two programs together": [8],
    "Run an ensemble": [2] * 6,
    "Run a program in a container": [8],
    "See which rank printed each line": [8],
    "Find out where a program hangs": [8],
    "Check a command without running it": [],
}


def examples():
    section = (SOURCE / "man/mpirun.1.in").read_text().split(".SH EXAMPLES")[1].split(".SH ")[0]
    text = section.replace("\\-", "-")
    return dict(re.findall(r"^\.SS ([^\n]*).*?^\.EX\n(.*?)^\.EE", text, re.M | re.S))


@pytest.mark.parametrize("heading", examples())
def test_example(boot, heading):
    gpus = 4 if "GPU" in heading else 0
    lab = boot(gpus=gpus)
    for name in "app", "ocean", "atmosphere":
        lab.app(OPEN_MPI, "report", name)
    # test_applications.py has real containers.
    example = examples()[heading].replace("apptainer exec app.sif", "env")
    script = f"set -e\n{example}find . -name 'case*.log' -exec cat {{}} +"
    job = salloc("-N2 --ntasks-per-node=4" + (f" --gpus-per-node={gpus}" if gpus else ""))
    result = lab.run(script, job).ok(quiet=bool(WORLDS[heading]))
    sizes = [int(size) for size in re.findall(r"\brank=\d+ .*?\bsize=(\d+)", result.out)]
    assert sorted(sizes) == sorted(size for size in WORLDS[heading] for _ in range(size)), result
    assert WORLDS[heading] or "srun" in result.out, result
