"""The connection between mpirun and each node's agent. Every stray packet stays in the lab."""

import re
import signal
import subprocess
import time

import pytest

from rig import MPICH, NO_SLURM, OPEN_MPI, SOURCE, salloc, sbatch
from rig.pairings import IN_A_JOB, row
from rig.routes import SRUN, TWO_BY_TWO, for_libraries, require_srun_to_serve
from rig.strays import LOGIN_ADDRESS, Gate, connect_strays


def secrets_in(contact):
    """The key and the salt end INSTEP_CHANNEL, each after twice its length."""
    raw = bytes.fromhex(contact)
    assert (raw[-50], raw[-17]) == (64, 32)
    return raw[-49:-17], raw[-16:]


@row(["srun", "native-nodes"], sanitized=["srun-mpich"])
def test_stray_connections_change_nothing(on):
    gate = Gate(on.lab)
    launch = on.start(on.app("hold", gate.option, "report"))
    strays = connect_strays(on.lab, gate.port(launch))
    gate.open()
    launch.holding(2)
    assert not on.cluster.sockets(launch.launcher, "listening")
    launch.release().on("n1 n2")
    strays.wait().ok()


@row(["srun", "native-nodes"])
def test_a_node_cannot_connect_back(on):
    on.lab.reusable = False
    gate = Gate(on.lab)
    launch = on.start(on.app("", gate.option, "report"))
    port = gate.port(launch)
    on.cluster.admin_on("n2", "ip", "rule", "add", "ipproto", "tcp", "dport", port, "prohibit")
    gate.open()
    result = launch.wait()
    assert result.status == 125, result
    assert f"n2 cannot connect back to mpirun; {LOGIN_ADDRESS} port {port}" in result.err, result
    assert "firewall" in result.err and "n1" not in result.err, result
    on.lab.assert_nothing_running()


def test_a_list_of_exports_for_srun_keeps_the_channel(lab):
    lab.app(MPICH, "report")
    for exports in ("NONE", "HOME,A=1"):
        lab.run(f"mpirun --srun-arg=--export={exports} ./app", SRUN).on("n1 n2")


def test_the_port_is_inside_sruns_range(boot):
    lab = boot(conf="SrunPortRange=61000-61099")
    lab.app(MPICH, "report")
    gate = Gate(lab)
    launch = lab.start(f"mpirun {gate.option} ./app", SRUN)
    assert 61000 <= gate.port(launch) <= 61099
    gate.open()
    launch.wait().on("n1 n2")


@row(["srun", "native-nodes"])
def test_a_node_has_one_agent_and_one_connection(on):
    on.where = salloc("-N2 --ntasks-per-node=3")
    launch = on.start(on.app("hold", program="report", count=6))
    ranks = launch.holding(6)
    agents = on.cluster.named("instep-agent")
    assert sorted(on.cluster.node_of(agent.pid) for agent in agents) == ["n1", "n2"]
    assert [on.cluster.step_of(agent.pid) for agent in agents] == ["0", "0"]
    peers = [peer for _, peer in on.cluster.sockets(launch.launcher, "established")]
    assert sorted(re.search(r"10\.77\.0\.(\d+)", peer)[1] for peer in peers) == ["1", "2"]
    helpers = on.cluster.named("instep-rank")
    assert len(helpers) == (len(ranks) if on.route.name == "srun" else 0)

    def port(address):
        return address.rpartition(":")[2]
    [ours] = {port(own) for own, _ in on.cluster.sockets(launch.launcher, "established")}

    def calls_mpirun(process):
        return ours in {port(peer) for _, peer in on.cluster.sockets(process.pid, "established")}
    assert all(map(calls_mpirun, agents)) and not any(map(calls_mpirun, helpers))
    assert all(on.cluster.number(helper.pid, "RssAnon") < 500 for helper in helpers)
    launch.release().world(6)


@row(["remote"])
def test_ssh_gets_the_secret_on_its_standard_input(on):
    launch, _ = on.holding()
    for each in on.cluster.guests():
        for name in ("cmdline", "environ"):
            assert b"INSTEP_CHANNEL" not in (on.cluster.proc(each.pid) / name).read_bytes(), each
    launch.release().world(2)


@row(IN_A_JOB, sample=2)
def test_the_secret_is_in_no_command_line_and_no_rank(on):
    launch, ranks = on.holding()

    def text(pid, name):
        return (on.cluster.proc(pid) / name).read_text(errors="replace")

    [contact] = {contact for each in on.cluster.guests() for contact in re.findall(
        r"INSTEP_CHANNEL=[^:]+:(\w+)", text(each.pid, "environ"))}
    secrets = secrets_in(contact)
    for secret in [spelling for each in secrets for spelling in (each.hex(), each.hex().upper())]:
        assert not [each for each in on.cluster.guests() if secret in text(each.pid, "cmdline")]
        assert not [rank for rank in ranks if secret in text(rank["pid"], "environ")]
    launch.release().world(2)


def test_the_network_sees_nothing_in_either_direction(lab):
    """A node's messages need the cipher too, as a forged request to spawn would run a command."""
    lab.write("capture.py", (SOURCE / "tests/cluster/inputs/capture.py").read_text())
    gate = Gate(lab)
    launch = lab.start(
        f"echo input-of-the-rank | mpirun "
        f"--library=mpich --stdin all {gate.option} sh -c 'tr a-z A-Z'", SRUN)
    command = ["/usr/bin/python3", "capture.py", "v2", str(gate.port(launch))]
    with subprocess.Popen([*lab.cluster.entry(lab.directory), *command], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as capture:
        assert capture.stdout.readline() == b"ready\n"
        variables = (lab.cluster.proc(lab.cluster.named("srun")[0].pid) / "environ").read_text()
        gate.open()
        assert launch.wait().ok().lines == ["INPUT-OF-THE-RANK"] * 2
        seen = capture.communicate()[0]
    assert seen
    for hidden in (*secrets_in(re.search(r"INSTEP_CHANNEL=[^:]+:(\w+)", variables)[1]),
                   b"input-of-the-rank", b"tr a-z", b"INPUT-OF-THE-RANK"):
        assert hidden not in seen


def test_another_openssl_on_the_library_path_is_not_loaded(lab):
    for name in ("libssl.so.3", "libcrypto.so.3", "openssl.cnf"):
        lab.write(f"lib/{name}", "[broken")
    script = "LD_LIBRARY_PATH=$PWD/lib OPENSSL_CONF=$PWD/lib/openssl.cnf mpirun hostname"
    assert sorted(lab.run(script, SRUN, INSTEP_LIBRARY="mpich").ok().lines) == ["n1", "n2"]


def test_a_launch_on_one_machine_has_no_port(lab):
    lab.app(MPICH, "report")
    launch = lab.start("mpirun -n 2 ./app hold", NO_SLURM)
    launch.holding(2)
    launcher, agent = lab.cluster.named("mpirun", "instep-agent")
    for each in launcher, agent:
        assert not lab.cluster.sockets(each.pid, "listening")
        assert "libssl" not in (lab.cluster.proc(each.pid) / "maps").read_text()
    launch.release().world(2)


def test_an_agent_of_another_version_is_refused(lab):
    version = re.search(r"instep VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text())[1]
    agent = lab.workshop.prefix / "lib/instep/instep-agent"
    real = lab.write("instep-agent", agent.read_bytes(), 0o755)
    upgraded = lab.write(
        "agent", f"#!/bin/sh\nINSTEP_CHANNEL=9.9.9:${{INSTEP_CHANNEL#*:}} exec {real}\n", 0o755)
    lab.reusable = False
    lab.cluster.admin_on("n2", "mount", "--bind", upgraded, agent)
    lab.app(MPICH, "report")
    result = lab.run("mpirun ./app", SRUN)
    assert result.status == 125, result
    assert f"n2 has instep {version}, and mpirun is instep 9.9.9" in result.err, result
    lab.assert_nothing_running()


@row(["srun", "native-nodes"])
def test_another_user_takes_every_socket_name_that_he_has_seen(on):
    on.boot(ordinary_user=True)
    gate = Gate(on.lab)
    launch = on.start(on.app("hold", gate.option, "report"))
    gate.port(launch)

    def names(node):
        table = (on.cluster.proc(on.cluster.daemon(node)) / "net/unix").read_text()
        return set(re.findall(r" @(instep\S+)", table))
    seen = launch.until(lambda: names("slurmd-n1"), "n1's agent") | names("slurmctld")
    assert len(seen) == 3  # the agent's, and mpirun's for its agents and for --stacks
    on.lab.write("squatter.py", (SOURCE / "tests/cluster/inputs/squatter.py").read_text())
    squatter = subprocess.Popen(
        [*on.cluster.entry(on.lab.directory), "nsenter", "--net=/run/netns/n2", "setpriv",
         "--reuid=nobody", "--regid=nogroup", "--clear-groups", "/usr/bin/python3", "squatter.py",
         *seen], stdout=subprocess.PIPE)
    assert squatter.stdout.readline() == b"holding 3\n"
    gate.open()
    launch.holding(2)
    listed = on.lab.run(f"instep --list-ranks {launch.job}").ok().out
    assert re.findall(r"^\d +(n\d) ", listed, re.M) == ["n1", "n2"]
    launch.release().on("n1 n2")
    squatter.communicate()


@row(["srun"], [MPICH])
def test_nothing_of_instep_wakes_on_a_timer(on):
    launch, _ = on.holding()
    ours = [each.pid for each in on.cluster.named("mpirun", "instep-agent", "instep-rank")]
    assert len(ours) == 5

    def sleeps_for_long():
        before = [on.cluster.number(pid, "voluntary_ctxt_switches") for pid in ours]
        time.sleep(6)
        return before == [on.cluster.number(pid, "voluntary_ctxt_switches") for pid in ours]
    launch.until(sleeps_for_long, "six seconds of sleep")
    launch.release().world(2)


@pytest.mark.long
def test_a_suspension_is_not_a_dead_link(boot):
    """Under salloc only the agents stop, and under sbatch both ends. Nor is a stopped mpirun one,
    whose agents have more output than it takes."""
    lab = boot(cpus=16, conf="SlurmdTimeout=10")
    lab.app(MPICH, "report")
    flood = "sh -c './app hold & until [ -e stopped ]; do sleep 0.1; done; seq 2000000 >&2; wait'"
    stopped = lab.start(f"mpirun --library=mpich {flood} 2>/dev/null", SRUN)
    stopped.holding(2)
    launcher = stopped.launcher
    suspended = [lab.start("mpirun ./app hold", where) for where in (SRUN, sbatch("-N2 -n2"))]
    for launch in suspended:
        launch.reported(2)
        lab.cluster.admin("scontrol", "suspend", launch.job)
    lab.cluster.signal(launcher, signal.SIGSTOP)
    (lab / "stopped").touch()
    time.sleep(45)
    lab.cluster.signal(launcher, signal.SIGCONT)
    for launch in suspended:
        lab.cluster.admin("scontrol", "resume", launch.job)
    for launch in [stopped, *suspended]:
        launch.release().world(2)


@for_libraries([OPEN_MPI, MPICH])
def test_the_direct_route_becomes_srun(lab, library):
    require_srun_to_serve(library)
    lab.app(library)
    launch = lab.start("mpirun --route=direct -x TEST_A=b ./app hold & echo $! >pid; wait $!",
                       TWO_BY_TWO, PMI_RANK="77", SLURM_SRUN_COMM_IFHN="management")
    ranks = launch.holding(4)
    assert lab.cluster.process(int((lab / "pid").read_text())).name == "srun"
    assert not lab.cluster.named("mpirun", "instep", "instep-agent", "instep-rank")
    assert {lab.cluster.ancestors(rank["pid"])[0].name for rank in ranks} == {"slurmstepd"}
    assert launch.release().on("n1 n1 n2 n2").column("TEST_A") == ["b"] * 4
