"""--verbose and INSTEP_DEBUG: a timed line for each phase, command and message."""

import re

from rig import NO_SLURM
from rig.pairings import row

LINE = r"^instep\[\d\d:\d\d:\d\d\.\d{3} (\S+) (\S+) \d+\]: (.*)$"


@row(libraries=["mpich5"])
def test_every_process_of_a_launch_is_traced(on):
    result = on.run(on.app(options="--verbose -x TOKEN=hunter2", program="report"))
    lines = re.findall(LINE, result.world(2, quiet=False).err, re.M)
    phases = [text for _, _, text in lines if text.startswith("phase: ")]
    assert [re.split("[ ,]", text)[1] for text in phases] == ["planning", "starting", "running"]
    for rank, host in enumerate(on.hosts):
        assert (host, "instep-agent", f"starts rank {rank}: ./app") in lines, result
    assert any(text.startswith("gets Finished") for _, _, text in lines), result
    if on.route.name == "srun":
        assert ("n2", "instep-rank", "sends Arrival to the agent") in lines, result
    assert "hunter2" not in result.err


def test_the_variable_turns_the_trace_on_and_off(lab):
    assert re.search(LINE, lab.run("mpirun -n 1 true", NO_SLURM, INSTEP_DEBUG="1").err, re.M)
    lab.run("mpirun -n 1 true", NO_SLURM, INSTEP_DEBUG="0").ok()
