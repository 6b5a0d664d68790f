"""A failure's own message has its cause, and never one that there is no evidence for."""

import json
import re
import signal

import pytest

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, salloc
from rig.pairings import IN_A_JOB, row
from rig.routes import HOLD, RANK, SRUN, table

LIMITS = "ulimit -c 0 -s 8192; "
EXPLAINED = "mpirun --summary-file end.json"


def causes(lab):
    return [cause["name"] for cause in json.loads((lab / "end.json").read_text())["causes"]]


@pytest.fixture
def tickets(lab):
    lab.app(MPICH, "tickets")
    return lab


def test_a_full_file_system(tickets):
    tickets.reusable = False
    tickets.cluster.admin_on("n2", "mount", "-t", "tmpfs", "-o", "size=8m", "small", "/var/tmp")
    script = f"[ {RANK} = 0 ] || head -c 9m /dev/zero >/var/tmp/file 2>&-"
    tickets.run(f"TMPDIR=/var/tmp mpirun --library=mpich sh -c '{script}'", SRUN).fails(
        1, "n2 is full")


def test_a_limit_on_file_size(lab):
    line = "mpirun --library=mpich -n 1 dd if=/dev/zero of=file bs=1M count=1"
    lab.run(f"ulimit -c 0 -f 100; {line}", SRUN).fails(153, "SIGXFSZ", "ulimit -f")


def test_the_node_that_differs_is_named(lab):
    lab.reusable = False
    for node, program in {"n1": "/bin/sh", "n2": "/bin/false", "n3": "/bin/sh"}.items():
        lab.cluster.admin_on(node, "cp", program, "/var/tmp/app")
    job = salloc("-N3 -n3")
    lab.run("mpirun /var/tmp/app -c 'exec sleep 600'", job).fails(
        1, "only on n2", "/var/tmp/app of", "--exclude=n2")
    script = f"[ {RANK} != 1 ] || exit 1; exec sleep 600"
    assert "exclude" not in lab.run(f"mpirun sh -c '{script}'", job).fails(1, "rank 1").err


@row(IN_A_JOB, sample=2)
def test_scancel_is_not_laid_to_a_rank(on):
    launch, _ = on.holding()
    on.cluster.admin("scancel", f"{launch.job}.0", "--signal=TERM")
    result = launch.wait().fails(143, f"Slurm ended job {launch.job}")
    assert "was killed" not in result.err, result


def test_a_sigterm_from_anyone_else_is_not_laid_to_slurm(lab):
    lab.app(MPICH, "report")
    launch = lab.start("mpirun ./app hold", SRUN)
    lab.cluster.signal(launch.holding(2)[1]["pid"], signal.SIGTERM)
    assert "Slurm" not in launch.wait().fails(143, "rank 1 on n2 was killed").err


def test_preemption_is_named(boot):
    lab = boot(conf="PreemptType=preempt/partition_prio\nPreemptMode=CANCEL\n"
                    "PartitionName=urgent Nodes=ALL PriorityTier=9")
    lab.app(MPICH, "report")
    launch = lab.start("trap '' TERM HUP; mpirun ./app hold", salloc("-N3 -n3 --exclusive"))
    launch.holding(3)
    lab.reusable = False
    lab.start("true", salloc("-N3 --exclusive -p urgent"))
    launch.until_status().fails(143, "Slurm ended job", "preempted")


@table("where, name, words", {
    "agent": (SRUN, "instep-agent", r"the agent \(pid {pid}\) on n2 is stopped"),
    "helper": (SRUN, "instep-rank", r"the helper of rank 1 \(pid {pid}\) on n2 is stopped"),
    "agent without Slurm": (NO_SLURM, "instep-agent", r"the agent \(pid {pid}\) on login is stop"),
})
def test_a_stopped_part_of_instep_is_named(lab, where, name, words):
    lab.app(MPICH, "report")
    launch = lab.start("mpirun -n 2 ./app hold", where)
    launch.holding(2)
    [pid] = [each.pid for each in lab.cluster.named(name) if lab.cluster.node_of(each.pid) != "n1"]
    lab.cluster.signal(pid, signal.SIGSTOP)
    (lab / "release").touch()
    launch.until(lambda: re.search(words.format(pid=pid), launch.so_far().err), words)
    lab.cluster.signal(pid, signal.SIGCONT)
    launch.wait().world(2, quiet=False)


def test_a_stall_counts_the_threads(tickets):
    result = tickets.run(f"{EXPLAINED} -n 1 --stall-timeout 2 ./app threads", NO_SLURM)
    assert result.status == 110 and "kept 16 threads busy on" in result.err, result


def test_a_rank_that_writes_only_files_is_alive(lab):
    script = "for i in $(seq 16); do echo $i >>log; sleep 0.3; done"
    lab.run(f"mpirun -n 1 --stall-timeout 3 sh -c '{script}'", NO_SLURM).ok()


@pytest.mark.long
@pytest.mark.parametrize("library", LIBRARIES.values(), ids=str)
def test_a_deadlock_is_a_stall_with_no_cause(lab, library):
    lab.app(library, "deadlock")
    result = lab.run(f"{EXPLAINED} --stall-timeout 4 ./app", SRUN)
    assert (result.status, causes(lab)) == (110, []), result


def test_only_independent_ranks_have_a_slowest(lab):
    script = f"[ {RANK} = 0 ] && touch release || {{ {HOLD}; sleep 1; }}"
    lab.run(f"mpirun -n 2 --library=mpich --summary sh -c '{script}'", NO_SLURM).says(
        "slowest  rank 1")
    lab.app(OPEN_MPI)
    result = lab.run(f"mpirun -n 2 --summary sh -c './app; {script}' ./app", NO_SLURM)
    assert "slowest" not in result.world(2, quiet=False).err
