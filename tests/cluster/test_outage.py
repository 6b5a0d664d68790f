"""An outage of the network between mpirun and a node. The ranks here need none among themselves."""

import signal
import time

import pytest

from rig import salloc
from rig.routes import HOLD
from rig.strays import Gate

TWO = salloc("-N2 -n2 -w n1,n2 --no-kill")
WAIT_FOR_CUT = "echo up; until [ -e cut ]; do sleep 0.05; done"
# What is on its way to mpirun while the link is down.
TRAFFIC = {"idle": "true", "output": "seq 100000"}


def start(lab, script, options=""):
    launch = lab.start(f"mpirun --library=mpich {options} sh -c '{script}'", TWO)
    launch.until_output("up", 2)
    return launch


def cut(lab):
    lab.reusable = False
    lab.cluster.set_link("n2", "down")
    (lab / "cut").touch()


def finish(launch, lines):
    launch.cluster.set_link("n2", "up")
    (launch.lab / "release").touch()
    result = launch.wait(140).ok(quiet=False)
    assert len(result.lines) == lines, result
    return result


def test_a_silent_node_is_named_once_and_waited_for(lab):
    launch = start(lab, f"{WAIT_FOR_CUT}; {HOLD}; seq 1000")
    cut(lab)
    launch.until_error("no answer from n2;")
    finish(launch, 2002).says("warning", "300 seconds", "SlurmdTimeout")


@pytest.mark.long
@pytest.mark.timeout(300)
@pytest.mark.parametrize("traffic", TRAFFIC)
@pytest.mark.parametrize("timeout", [80, 0])
def test_an_outage_of_a_minute_is_survived(boot, traffic, timeout):
    """Also where the kernel is set to give up after 13 s."""
    lab = boot(conf=f"SlurmdTimeout={timeout}", node_setup="sysctl -q net.ipv4.tcp_retries2=5")
    launch = start(lab, f"{WAIT_FOR_CUT}; {TRAFFIC[traffic]}; {HOLD}")
    lab.reusable = False
    lab.cluster.set_link("n2", "down")
    (lab / "cut").touch()
    time.sleep(60)
    finish(launch, 2 if traffic == "idle" else 200002).says("no answer from n2;")


@pytest.mark.long
def test_a_node_without_its_address_keeps_its_output(lab):
    """A network manager takes the address away while the cable is dead."""
    launch = start(lab, f"{WAIT_FOR_CUT}; seq 1000; {HOLD}")
    lab.reusable = False
    lab.cluster.admin_on("n2", "ip", "link", "set", "eth0", "down")
    time.sleep(35)
    (lab / "cut").touch()
    time.sleep(5)
    lab.cluster.admin_on("n2", "ip", "link", "set", "eth0", "up")
    finish(launch, 2002)


@pytest.mark.parametrize("traffic", ["idle", pytest.param("output", marks=pytest.mark.long)])
def test_both_ends_give_up_when_slurm_would(boot, traffic):
    """The controller is stopped, so that it does not end the job first."""
    lab = boot(conf="SlurmdTimeout=3")
    launch = start(lab, f"{WAIT_FOR_CUT}; {TRAFFIC[traffic]}; exec sleep 1000")
    lab.cluster.signal(lab.cluster.daemon("slurmctld"), signal.SIGSTOP)
    cut(lab)
    launch.until_gone("sleep")
    result = launch.until_status()
    assert result.status == 125 and "lost rank 1 on n2" in result.err, result


def test_an_agent_that_gave_up_first_is_not_said_to_be_killed(boot):
    """Only the packets to n2 vanish, so its reset arrives. The signal makes mpirun wait longer."""
    lab = boot(conf="SlurmdTimeout=7")
    launch = start(lab, 'trap "" USR1; echo up; exec sleep 1000')
    lab.cluster.signal(lab.cluster.daemon("slurmctld"), signal.SIGSTOP)
    lab.reusable = False
    lab.cluster.admin(*"ip neighbour replace 10.77.0.2 lladdr 02:00:00:00:00:02 dev br0".split())
    launch.signal(signal.SIGUSR1)
    result = launch.until_status()
    assert result.status == 125 and "on n2: the link to it failed" in result.err, result


def test_an_agent_keeps_trying_its_first_connection(lab):
    lab.reusable = False
    gate = Gate(lab)
    launch = lab.start(f"mpirun --library=mpich {gate.option} hostname", TWO)
    rule = ["ipproto", "tcp", "dport", gate.port(launch), "unreachable"]
    lab.cluster.admin_on("n2", "ip", "rule", "add", *rule)
    gate.open()
    launch.until_error("n2 cannot connect back")
    lab.cluster.admin_on("n2", "ip", "rule", "delete", *rule)
    result = launch.wait().ok(quiet=False).says("warning", "300 seconds")
    assert sorted(result.lines) == ["n1", "n2"]


def test_an_outage_is_no_stall(lab):
    script = "until [ -e release ]; do echo busy; echo >>ticks; sleep 0.1; done"
    launch = lab.start(f"mpirun --stall-timeout 3 -H n2 -n 1 sh -c '{script}'", salloc("-N2 -n2"))
    launch.until_output("busy")
    lab.cluster.set_link("n2", "down")
    then = (lab / "ticks").stat().st_size
    launch.until(lambda: (lab / "ticks").stat().st_size > then + 45, "45 more lines")
    lab.cluster.set_link("n2", "up")
    launch.release().ok()
