"""Why a job is stuck: stacks on request, at a timeout, a stall and Slurm's limit; and crashes."""

import json
import os
import re
from pathlib import Path

from rig import MPICH, NO_SLURM, SOURCE, salloc, wait_until
from rig.pairings import IN_A_JOB, row
from rig.routes import HOLD

WAITING = r"exchange  halo\.c:\d+ > MPI_Waitall +"
READING = r"read_mesh  halo\.c:\d+ > open\w* +"


def start_halo(starter, command, size=2, **arguments):
    os.mkfifo(getattr(starter, "lab", starter) / "mesh", 0o666)
    launch = starter.start(command, **arguments)
    ranks = launch.reported(size)
    assert [rank["size"] for rank in ranks] == [size] * size
    return launch, ranks


def finish_halo(launch):
    def open_mesh():
        try:
            return os.open(launch.lab / "mesh", os.O_WRONLY | os.O_NONBLOCK)
        except OSError:
            return None
    os.close(launch.until(open_mesh, "the last rank's wait for the mesh"))
    return launch.wait()


def stacks_when(launch, *patterns):
    """What --stacks prints once the ranks have got to these places."""
    seen = []

    def arrived():
        seen[:] = [launch.lab.run(f"instep --stacks {launch.job}")]
        return all(re.search(pattern, seen[0].out) for pattern in patterns)
    wait_until(arrived, lambda: f"{patterns} in{seen[0]}")
    return seen[0].ok().out


@row(IN_A_JOB, sanitized=["srun-mpich"])
def test_stacks_of_a_running_job_leave_it_running(on):
    on.boot(ordinary_user=True)
    launch, ranks = start_halo(on, on.app(program="halo"))
    tree = stacks_when(launch, WAITING, READING)
    assert re.search(r"^main  halo\.c:\d+ +2 ranks$", tree, re.M), tree
    assert re.search(f"{WAITING}rank 0 on {on.hosts[0]}, pid {ranks[0]['pid']}, ", tree), tree
    assert re.search(f"{READING}rank 1 on {on.hosts[1]}, pid {ranks[1]['pid']}, sleeping", tree)
    finish_halo(launch).ok()
    on.lab.assert_nothing_left()


def test_every_launch_of_a_job_is_listed_through_wrappers_and_as_json(lab):
    lab.app(MPICH, "halo")
    launch, ranks = start_halo(
        lab, "mpirun -n 1 sh -c 'echo holding; %s' &\n"
             "mpirun -ppn 2 -n 4 sh -c '\"$@\"; exit' sh ./app && touch release; wait" % HOLD,
        4, where=salloc("-N2 --ntasks-per-node=3"))
    launch.until_output("holding")
    stacks_when(launch, WAITING + "3 ranks: 0-2", READING)

    def launches(option):
        report = json.loads(lab.run(f"instep {option} {launch.job} --json").ok().out)
        assert report["job"] == launch.job
        return {each["size"]: each for each in report["launches"]}
    stacks, listed = launches("--stacks"), launches("--list-ranks")
    assert sorted(stacks) == sorted(listed) == [1, 4]
    assert [(each["count"], each["hosts"], each["frames"][1]["function"])
            for each in stacks[4]["stacks"]] == [(3, ["n1", "n2"], "exchange"),
                                                 (1, ["n2"], "read_mesh")]
    assert [(each["rank"], each["host"], each["pid"]) for each in listed[4]["ranks"]] == [
        (rank["rank"], f"n{1 + rank['rank'] // 2}", rank["pid"]) for rank in ranks]
    table = lab.run(f"instep --list-ranks {launch.job}").ok().out
    assert re.search(f"^3 +n2 +{ranks[3]['pid']} +sleeping$", table, re.M), table
    finish_halo(launch).ok()


def test_stacks_of_a_job_that_has_none_to_give(lab):
    lab.run("instep --stacks 999999").refused("999999")
    launch = lab.start(HOLD, salloc("-N2"))
    lab.run(f"instep --stacks {launch.job}").refused("not running any launch", launch.job)
    lab.cluster.admin("scontrol", "suspend", launch.job)
    lab.run(f"instep --stacks {launch.job}").refused("suspended")
    lab.cluster.admin("scontrol", "resume", launch.job)
    launch.release().ok()


@row(sample=2)
def test_a_timeout_prints_the_stacks_and_the_ranks(on):
    # Intel's MPI_Recv leaves no frame.
    receive = r"\(in MPI\)" if on.library.family == "intel" else "MPI_Recv"
    result = on.run(on.app(options="--timeout 12 --get-stack-traces --report-state-on-timeout",
                           program="deadlock"))
    assert re.search(rf"MPI_Allreduce +rank 0 on.*exchange  deadlock\.c:8 > {receive} +rank 1 on",
                     result.err, re.S), result
    assert result.status == 110 and result.out == "solving on 2 ranks\n", result
    assert re.search(f"^1 +{on.hosts[1]} +\\d+ +\\w+$", result.err, re.M), result


def test_a_stall_prints_the_readmes_tree(lab):
    lab.app(MPICH, "deadlock", "deadlock")
    command, shown = re.search(r"^\$ (mpirun --stall-timeout .*?)\n(.*?)```",
                               (SOURCE / "README.md").read_text(), re.M | re.S).groups()
    result = lab.run(re.sub(r"timeout \d+", "timeout 12", command),
                     salloc("-N3 --ntasks-per-node=2"))

    def steady(text):
        return re.sub(r"pid \d+, \w+|\d+ seconds", "", text)
    assert result.status == 110 and steady(result.out + result.err) == steady(shown), result


@row(sample=2)
def test_a_crash_names_the_pid_the_core_and_the_frames(on):
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    result = on.run("ulimit -c unlimited; " + on.app("crash", program="halo"))
    result.fails(139, f"rank 1 on {on.hosts[1]}", "SIGSEGV")
    if (on.route.name, on.library.name) == ("srun", "ompi5"):
        return  # the other rank aborts, at which Slurm's plugin kills the agents
    result.says(f"pid {result.ranks[1]['pid']}")
    if pattern.startswith("|"):
        result.says("dumped core to")
    else:
        result.says("in   read_mesh  halo.c:15\n", "from main  halo.c:")
        core = Path(re.search(r"dumped core to (\S+)", result.err)[1])
        assert core.read_bytes()[:4] == b"\x7fELF"
        core.unlink()


def test_a_crash_without_a_core_says_how_to_see_where(lab):
    lab.app(MPICH, "halo")
    result = lab.run("ulimit -c 0; mpirun -n 2 ./app crash", NO_SLURM)
    piped = Path("/proc/sys/kernel/core_pattern").read_text().startswith("|")
    result.fails(139, "dumped core" if piped else "--crash-frames")
