"""The manual's examples run as they are printed."""

import re

import pytest

from rig import OPEN_MPI, SOURCE, salloc
from rig.routes import srun_serves

# heading: the size of each world that the section's commands start
WORLDS = {
    "Pure MPI": [8, 4],
    "MPI with OpenMP": [4],
    "Several programs": [8, 8],
    "A task farm": [2, 2, 2, 2],
    "Containers": [8],
    "Looking before launching": [],
}


def examples():
    section = (SOURCE / "man/instep.1.in").read_text().split(".SH EXAMPLES")[1].split(".SH ")[0]
    text = section.replace("\\-", "-").replace("\\(aq", "'").replace("\\e", "\\")
    return dict(re.findall(r"^\.SS ([^\n]*).*?^\.EX\n(.*?)^\.EE", text, re.M | re.S))


@pytest.mark.parametrize("heading", examples())
def test_example(lab, heading):
    for name in "app", "ocean", "atmosphere":
        lab.app(OPEN_MPI, "report", name)
    script = f"set -e\n{examples()[heading]}find . -name 'case*.log' -exec cat {{}} +"
    job = salloc("-N2 --ntasks-per-node=4")
    result = lab.run(script, job, RUNTIME="env").ok(quiet=bool(WORLDS[heading]))
    sizes = [int(size) for size in re.findall(r"\brank=\d+ .*?\bsize=(\d+)", result.out)]
    assert sorted(sizes) == sorted(size for size in WORLDS[heading] for _ in range(size)), result
    starter = "srun" if srun_serves(OPEN_MPI) else OPEN_MPI.launcher
    assert WORLDS[heading] or starter in result.out, result
