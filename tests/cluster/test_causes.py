"""A failure's own message has its cause, and never one that there is no evidence for."""

import json
import re
import signal
import subprocess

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


@row(sample=3)
def test_a_crash_of_all_ranks_has_frames_when_they_are_asked_for(on):
    options = "--crash-frames --summary-file end.json"
    result = on.run(LIMITS + on.app("null all", options, "tickets"))
    result.fails(139, "SIGSEGV", "in   write_nowhere  tickets.c:", "from main  tickets.c:")
    assert result.column("size") == [2, 2] and causes(on.lab) == []


def test_a_crash_says_how_to_get_its_frames(tickets):
    result = tickets.run(f"{LIMITS} {EXPLAINED} ./app stack", SRUN)
    result.fails(139, "run it again with --crash-frames", "possibly", "ulimit -s")
    assert "use_big_array" not in result.err and causes(tickets) == []


@table("mode, status, words, expected", {
    "stack": ("stack", 139, ["8.0 MiB", "ulimit -s", "in   use_big_array", "from main"],
              ["stack_overflow"]),
    "under a handler": ("fortran", 139, ["ulimit -s", "in   use_big_array"], ["stack_overflow"]),
    "thread": ("thread", 139, ["OMP_STACKSIZE", "in   use_big_array"], ["stack_overflow"]),
    "illegal": ("illegal", 132, ["the CPU of n2 is", "-march"], ["illegal_instruction"]),
    "trap": ("trap", 132, ["in   fail  tickets.c:"], []),
    "abort": ("abort", 134, ["from fail  tickets.c:"], []),
    "shortened": ("shortened", 135, ["past the end of", "segment"], ["shortened_file"]),
})
def test_traced_crashes(tickets, mode, status, words, expected):
    result = tickets.run(f"{LIMITS} FOLDER=$PWD {EXPLAINED} --crash-frames ./app {mode}", SRUN)
    assert result.fails(status, "rank 1 on n2", *words).column("size") == [2, 2]
    assert causes(tickets) == expected


def test_a_real_fortran_program_overflows_its_stack(lab):
    lab.write("big.f90", "program big\n use mpi\n call mpi_init(i)\n call work\nend\n"
                         "recursive subroutine work\n real a(16000000)\n"
                         " a = 1\n print *, a(9)\nend\n")
    subprocess.run(["mpif90.openmpi", "-g", "big.f90", "-o", "app"], cwd=lab.directory, check=True)
    lab.run(LIMITS + "mpirun --crash-frames -n 1 ./app", NO_SLURM).fails(
        139, "ulimit -s", "work  big.f90")


@table("script, has_frames", {
    "exec": ("exec ./app null", True),
    "a child": ("./app null; exit", True),
    "an earlier child": ("./app null; kill -SEGV $$", False),
})
def test_the_frames_are_those_of_the_process_that_failed(tickets, script, has_frames):
    result = tickets.run(f"{LIMITS} mpirun --library=mpich --crash-frames -n 1 sh -c '{script}'",
                         NO_SLURM)
    assert ("in   write_nowhere" in result.fails(139, "rank 0").err) == has_frames, result


def test_a_static_program_has_frames(lab):
    lab.write("a.c", "void write_nowhere(void) { *(volatile int*)0 = 1; }\n"
                     "int main(void) { write_nowhere(); }")
    subprocess.run(["gcc", "-static", "a.c", "-o", "app"], cwd=lab.directory, check=True)
    lab.run(LIMITS + "INSTEP_CRASH_FRAMES=yes mpirun -n 1 ./app", NO_SLURM).fails(
        139, "in   write_nowhere")


def test_traced_ranks_keep_their_handlers_and_can_be_stopped_and_looked_at(lab):
    lab.app(OPEN_MPI, "own_handlers")
    assert lab.run("mpirun --crash-frames -n 2 ./app vfork", NO_SLURM).ok().column("size") == [2, 2]
    lab.app(MPICH)
    launch = lab.start("mpirun --crash-frames -n 2 ./app hold", NO_SLURM)
    launch.holding(2)
    launch.signal(signal.SIGTSTP)
    launch.until_stopped()
    launch.signal(signal.SIGCONT)
    launch.until_progress()
    launch.release().world(2)
    lab.app(MPICH, "deadlock")
    result = lab.run("mpirun --crash-frames --stall-timeout 2 -n 4 ./app", NO_SLURM)
    assert result.status == 110 and "MPI_Allreduce" in result.err, result


def test_a_full_file_system_is_blamed_only_for_a_bus_error(tickets):
    tickets.reusable = False
    tickets.cluster.admin_on("n2", "mount", "-t", "tmpfs", "-o", "size=8m", "small", "/var/tmp")
    tickets.run(f"{LIMITS} FOLDER=/var/tmp {EXPLAINED} --crash-frames ./app bus", SRUN).fails(
        135, "no room in the file system of /var/tmp on n2", "8.0 MiB")
    assert causes(tickets) == ["full_file_system"]
    script = f"[ {RANK} = 0 ] || head -c 9m /dev/zero >/var/tmp/file 2>&-"
    tickets.run(f"TMPDIR=/var/tmp {EXPLAINED} sh -c '{script}'", SRUN).fails(1)
    assert causes(tickets) == []


@table("line", {"a trap": "./app trap", "the status alone": "sh -c 'exit 132'"})
def test_the_cpu_is_not_blamed_without_evidence(tickets, line):
    assert "CPU" not in tickets.run(f"{LIMITS} mpirun {line}", SRUN).fails(132).err


def test_an_error_in_mpi_is_not_said_to_be_a_call_of_mpi_abort(tickets):
    result = tickets.run("mpirun -n 2 ./app truncated", NO_SLURM).says("after an error in MPI")
    assert "called MPI_Abort" not in result.err


def test_a_scratch_folder_that_was_cleared_is_no_bad_node(lab):
    script = f"#!/bin/sh\n[ {RANK} = 1 ] || exec sleep 600\nrm $0; exit 3\n"
    lab.write("go", script, 0o755)
    result = lab.run("srun cp go /var/tmp; mpirun /var/tmp/go", salloc("-N3 -n3"))
    lab.reusable = False
    assert "exclude" not in result.fails(3, "rank 1").err


def test_a_step_that_every_node_refuses_is_no_bad_node(boot):
    lab = boot(ordinary_user=False)
    result = lab.run("setpriv --regid=staff --clear-groups mpirun true", salloc("-N2 -n2"))
    assert result.status == 125 and "exclude" not in result.err, result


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
def test_a_signal_to_the_step_is_laid_neither_to_a_rank_nor_to_the_jobs_end(on):
    launch, _ = on.holding()
    on.cluster.admin("scancel", f"{launch.job}.0", "--signal=TERM")
    result = launch.wait().fails(143, "Slurm ended the launch with SIGTERM")
    assert not re.search("was killed|ended job|at fault", result.err), result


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
