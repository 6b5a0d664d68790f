"""The launches of one job share it."""

import random
import signal
from collections import Counter

from rig import MPICH, OPEN_MPI, salloc
from rig.pairings import IN_A_JOB, row
from rig.routes import HOLD, TWO_BY_TWO, table

THREE_BY_FOUR = salloc("-N3 --ntasks-per-node=4")


def at_once(command, count):
    return f"seq {count} | xargs -P0 -I@ {command}"


def messages(result):
    return [line for line in result.err.splitlines() if line.startswith("instep: ")]


@table("job, launches, size, warnings", {
    "more than fit": (THREE_BY_FOUR, 12, 2, 6),
    "whole nodes and no task count": (salloc("-N3 --exclusive"), 6, 4, 0),
})
def test_launches_spread_evenly(lab, job, launches, size, warnings):
    lab.app(OPEN_MPI, "report")
    launch = lab.start(at_once(f"mpirun -n {size} ./app hold", launches), job)
    launch.reported(24)
    result = launch.release().ok(quiet=False)
    assert result.column("size") == [size] * 24
    assert Counter(result.column("host")) == {"n1": 8, "n2": 8, "n3": 8}
    assert len(messages(result)) == warnings, result
    assert all("--queue" in message for message in messages(result))


@table("mpirun", {"option": "mpirun --queue", "setting": "env INSTEP_QUEUE=yes mpirun"})
def test_queued_launches_wait_for_free_cpus(lab, mpirun):
    lab.write("rank", f"#!/bin/sh\necho $(hostname) 1 >>log; {HOLD}; echo $(hostname) -1 >>log\n",
              0o755)
    log = lab.write("log", "", 0o666)
    launch = lab.start(at_once(f"{mpirun} --library=openmpi -n 2 ./rank", 12), THREE_BY_FOUR)
    launch.until(lambda: log.read_text().count("\n") >= 12
                 and [each.state for each in lab.cluster.named("mpirun")] == ["S"] * 12,
                 "six launches' start and six launches' wait")
    launch.release().ok(quiet=False)
    changes = [line.split() for line in log.read_text().splitlines()]
    assert len(changes) == 48
    running = Counter()
    for host, change in changes:
        running[host] += int(change)
        assert running[host] <= 4, changes


def test_launches_that_start_and_end_beside_each_other(lab):
    """As under ctest -j4."""
    lab.app(MPICH, "report")
    sizes = random.Random(1).choices(range(1, 5), k=32)
    script = f"printf '%s\\n' {' '.join(map(str, sizes))} | xargs -P4 -I@ mpirun -n @ ./app"
    result = lab.run(script, TWO_BY_TWO).ok(quiet=False)
    assert sorted(result.column("size")) == sorted(size for size in sizes for _ in range(size))


@row(IN_A_JOB, sanitized=["srun-mpich"])
def test_a_claim_ends_with_a_killed_launcher(on):
    on.lab.app(on.library, "report")
    launch = on.start(f"""{on.mpirun("./app hold")} &
        until [ -e ticks.0 -a -e ticks.1 ]; do sleep 0.05; done
        {on.mpirun("--queue ./app >second")}""")
    launch.holding(2)
    launch.until(lambda: len(on.cluster.named("mpirun")) == 2, "the second launch")
    assert not (on.lab / "second").read_text()
    launch.signal(signal.SIGKILL)
    launch.wait().ok(quiet=False)
    assert (on.lab / "second").read_text().count(" size=2 ") == 2


@row(IN_A_JOB, sample=2)
def test_a_launch_inside_a_rank_does_not_wait_for_its_parent(on):
    on.where = salloc("-N1 -n1")
    on.lab.app(on.library, "report")
    on.run(on.shells("mpirun --queue -n 1 ./app", count=1)).on("n1")


def test_a_timeout_bounds_the_wait_in_the_queue(lab):
    lab.app(MPICH, "report")
    launch = lab.start("""mpirun ./app hold & until [ -e ticks.0 ]; do sleep 0.05; done
        mpirun --queue --timeout 1 touch started; echo $? >status; wait $!""", salloc("-n1"))
    launch.until(lambda: (lab / "status").exists(), "the second launch's end")
    launch.release().world(1, quiet=False).says("time limit", "--queue")
    assert (lab / "status").read_text() == "110\n" and not (lab / "started").exists()


def test_a_stopped_launch_does_not_hold_up_the_queue(lab):
    waiter = "INSTEP_DEBUG=1 mpirun --queue echo"
    launch = lab.start(f"""mpirun sh -c 'touch held; {HOLD}' &
        until [ -e held ]; do sleep 0.05; done
        {waiter} first 2>trace & first=$!
        until grep -qs queue trace; do sleep 0.05; done
        kill -STOP $first
        {waiter} second
        kill -CONT $first; wait -f $first""", salloc("-n1"))
    launch.until_error("queue")
    assert launch.release().ok(quiet=False).lines == ["second", "first"]


def test_another_user_has_taken_the_ledgers_name(boot):
    lab = boot(ordinary_user=True, nodes=2)
    lab.reusable = False
    lab.cluster.admin("rm", "-rf", "/dev/shm/instep-64123")
    as_nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    lab.cluster.admin(*as_nobody, "mkdir", "-m777", "/dev/shm/instep-64123")
    lab.cluster.admin(*as_nobody, "ln", "-s", lab.directory, "/dev/shm/instep-64123.1")
    lab.app(MPICH, "report")
    launch = lab.start(at_once("mpirun -n 1 ./app hold", 2), salloc("-N2 -n2"))
    launch.reported(2)
    assert sorted(launch.release().ok().column("host")) == ["n1", "n2"]
    assert not lab.cluster.admin("ls", "/dev/shm/instep-64123")


@table("job", {"slots": "--ntasks-per-node=2", "cpus": "--ntasks-per-node=1 -c2"})
def test_a_worker_on_each_node_keeps_its_launch_there(lab, job):
    lab.app(MPICH, "report")
    result = lab.run("srun -n3 --ntasks-per-node=1 mpirun -n 2 ./app", salloc(f"-N3 {job}")).ok()
    assert result.column("size") == [2] * 6
    assert Counter(result.column("host")) == {"n1": 2, "n2": 2, "n3": 2}
