"""The README's first screen shows what its commands really print."""

import re

from rig import MPICH, SOURCE, salloc
from rig.routes import table

SHOWN = dict(re.findall(r"^\$ (.*?) *(?:#.*)?\n((?:[^$`].*\n)*)",
                        (SOURCE / "README.md").read_text(), re.M))
JOB = salloc("-N2 -n2")


@table("command, status", {command: (command, status) for command, status in [
    ("srun ./hello", 0), ("mpirun ./hello", 0), ("mpirun ./hello crash", 139)]})
def test_a_command_that_ends(lab, command, status):
    lab.app(MPICH, "hello", "hello")
    result = lab.run(command, JOB)
    assert result.status == status, result
    printed = re.sub(r"step \d+\.0", "step 4711.0", result.out + result.err)
    assert set(SHOWN[command].splitlines()) <= set(printed.splitlines()), result


def test_srun_leaves_a_rank_waiting_after_a_crash(lab):
    command = "srun --mpi=pmi2 ./hello crash"
    lab.app(MPICH, "hello", "hello")
    launch = lab.start(command, JOB)
    launch.until_error(SHOWN[command].strip())
    assert len(lab.cluster.named("hello")) == 1
    lab.cluster.admin("scancel", "--signal=KILL", launch.job)
    launch.until_gone("hello")
