"""A node that is unreachable at the start is named, with status 125, and no healthy one is."""

import pytest

from rig import salloc
from rig.pairings import row
from rig.routes import HOLD
from rig.strays import Gate


def assert_only_blamed(result, node):
    verdict = result.err[result.err.rindex("instep: "):].splitlines()[0]
    assert result.status == 125 and node in verdict, result
    assert not {"n1", "n2", "n3"} & {*verdict.replace(":", " ").split()} - {node}, result


@row(["srun", "native-nodes"], ["openmpi", "mpich5"])
@pytest.mark.parametrize("node", ["n2", pytest.param("n1", marks=pytest.mark.long)])
def test_its_slurmd_is_cut_off(on, node):
    on.boot(conf="MessageTimeout=3\nTCPTimeout=1").reusable = False
    on.where = salloc("-N3 -n3")
    launch = on.start(f"touch allocated; {HOLD}; {on.app(count=3)}")
    launch.until((on.lab / "allocated").exists, "the allocation")
    on.cluster.set_link(node, "down")
    (on.lab / "release").touch()
    assert_only_blamed(launch.until_status(), node)


@row(["srun", "native-nodes"], ["openmpi", "mpich5"], sample=1)
def test_its_agent_never_gets_through(on):
    on.boot(conf="SlurmdTimeout=2").reusable = False
    gate = Gate(on.lab)
    launch = on.start(on.app(options=gate.option))
    on.cluster.admin_on("n2", "ip", "rule", "add", "ipproto", "tcp", "dport", gate.port(launch),
                        "unreachable")
    gate.open()
    assert_only_blamed(launch.wait(), "n2")


@row(["remote"], ["openmpi", "mpich5", "impi"])
def test_its_agent_fails_without_slurm(on):
    """It fails once the other node's rank is running."""
    on.lab.reusable = False
    agent = on.lab.workshop.prefix / "lib/instep/instep-agent"
    script = f"#!/bin/sh\nuntil [ -e {on.lab / 'ticks.0'} ]; do sleep 0.05; done; exit 125"
    on.cluster.admin_on("n2", "mount", "--bind", on.lab.write("agent", script, 0o755), agent)
    assert_only_blamed(on.run(on.app("hold", program="report"), REPORT_WITHOUT_MPI="1"), "n2")
    on.lab.assert_nothing_running()


def test_the_doctor_finds_nodes_that_cannot_call_each_other(boot):
    """The bridge's address leads each node to itself, which must not pass for its peer."""
    lab = boot(node_setup="ip link add docker0 up type bridge; "
                          "ip addr add 172.17.0.1/16 dev docker0")
    lab.reusable = False
    job = salloc("-N3 -n3")
    assert "n[1-3]: the other nodes can be reached" in lab.run("mpirun --doctor", job).ok().out
    lab.cluster.admin_on("n3", "ip", "rule", "add", "to", "10.77.0.2", "ipproto", "tcp", "dport",
                         "32768-60999", "prohibit")
    result = lab.run("mpirun --doctor", job)
    assert result.status == 1 and "n3: no address of n2 can" in result.out, result
    assert "n1: the other nodes can be reached" in result.out, result
