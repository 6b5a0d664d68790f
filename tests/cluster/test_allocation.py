"""Ranks and CPUs in allocations of every shape."""

import pytest

from rig import MPICH, OPEN_MPI, salloc, sbatch
from rig.routes import ON_SRUN, TWO_BY_TWO, for_libraries, table

LAYOUTS = {
    "one task": ("-n1", "", "n1"),
    "nodes only": ("-N3", "", "n1 n2 n3"),
    "tasks per node and no count": ("-N2 --ntasks-per-node=3", "", "n1 n1 n1 n2 n2 n2"),
    "cpus per task": ("-N2 --ntasks-per-node=2 -c2", "", "n1 n1 n2 n2"),
    "cpus and no count": ("-c2", "", "n1"),
    "a count that fits the cpus": ("-c2", "-np 2", "n1 n1"),
    "whole node": ("-N1 --exclusive", "", "n1 " * 8),
    "uneven nodes": ("-n5 -c4", "", "n1 n1 n2 n2 n3"),
    "nodes with a gap": ("-w n1,n3 -n2", "", "n1 n3"),
    "a slice fills nodes in order": ("-N3 --ntasks-per-node=2", "-n 3", "n1 n1 n2"),
    "fewer ranks than nodes": ("-N3 --ntasks-per-node=2", "-n 1", "n1"),
    "a count per node": ("-N2 --ntasks-per-node=4", "-npernode 1", "n1 n2"),
    "memory per node": ("-N2 -n2 --mem=500", "", "n1 n2"),
    "memory per cpu": ("-N2 -n2 --mem-per-cpu=500", "", "n1 n2"),
    "a job that overcommits": ("-N2 -n5 -O", "", "n1 n1 n1 n2 n2"),
    "oversubscribed": ("-N2 -n2", "--oversubscribe -n 4", "n1 n1 n2 n2"),
}


@for_libraries()
@table("job, options, hosts", LAYOUTS)
def test_layout(lab, library, job, options, hosts):
    if library is MPICH and "--oversubscribe" in options:
        hosts = "n1 n2 n1 n2"  # Hydra starts again at the first node
    lab.app(library, "report")
    lab.run(f"mpirun {options} ./app", salloc(job)).on(hosts)


@pytest.mark.parametrize("job", [
    "-N2 -n5", "-N3 -n7 -m cyclic", "-N2 -n4 -m plane=2", "-N1 --exclusive -c3"])
def test_with_no_count_each_node_gets_the_tasks_that_slurm_gave_it(lab, job):
    lab.app(MPICH, "report")
    result = lab.run("srun -c ${SLURM_CPUS_PER_TASK:-1} hostname >slurm && mpirun ./app",
                     salloc(job))
    hosts = (lab / "slurm").read_text().split()
    assert sorted(result.world(len(hosts)).column("host")) == sorted(hosts)


@table("job, options, ranks", {
    "whole cores hold more cpus than tasks": ("-N1 -n3", "", 3),
    "one task for each core": ("-N1 -n4 --hint=nomultithread", "", 4),
    "two threads for each task": ("-N1 -n2 -c2", "", 2),
    "threads as cpus": ("-N1 -n2 -c2", "--use-hwthread-cpus -n 4", 4),
})
def test_hardware_threads(boot, job, options, ranks):
    lab = boot(threads=2)
    lab.app(OPEN_MPI, "report")
    lab.run(f"mpirun {options} ./app", salloc(job)).on("n1 " * ranks)


@for_libraries()
def test_two_cpus_are_one_rank_that_reads_its_input_or_two_when_asked(lab, library):
    lab.app(library)
    lab.write("pw.in", "x" * 1000)
    launch = lab.run("mpirun ./app read <pw.in >one && mpirun -np 2 ./app read <pw.in",
                     sbatch("-c2"))
    assert launch.on("n1 n1").records("read") == [{"read": 0, "by": 1}, {"read": 1000, "by": 0}]
    report, count = (lab / "one").read_text().splitlines()
    assert report.startswith("rank=0 size=1 ") and " step=0 " in report
    assert count == "read=1000 by=0"


@table("job, command, threads", {
    "cpus per task": ("-n2 -c3", "mpirun", None),
    "the user's": ("-n2 -c3", "OMP_NUM_THREADS=1 mpirun", "1"),
})
def test_omp_num_threads_is_left_alone(lab, job, command, threads):
    lab.app(OPEN_MPI, "report")
    result = lab.run(f"{command} ./app", salloc(job), SHOW="OMP_NUM_THREADS")
    assert result.world(2).column("OMP_NUM_THREADS") == [threads] * 2


def test_too_many_ranks_are_refused_under_open_mpi(lab):
    lab.app(OPEN_MPI, "report")
    lab.run("mpirun -n 8 ./app", TWO_BY_TWO).refused("8 ranks", "4 CPUs", "--oversubscribe")


def test_too_many_ranks_run_with_a_warning_under_mpich(lab):
    lab.app(MPICH, "report")
    result = lab.run("mpirun -n 6 ./app", TWO_BY_TWO).world(6, quiet=False).says("6", "4")
    assert len(result.err.splitlines()) == 1


@for_libraries()
@table("job, step", {
    "that holds every cpu": ("-N2 -n2", "srun bash -c '((SLURM_PROCID)) || mpirun ./app'"),
    "of one task": ("-N2 -n2", "srun -N1 -n1 bash -c 'mpirun ./app'"),
    "with memory per cpu": ("-N2 -n2 --mem-per-cpu=200", "srun -N1 -n1 mpirun ./app"),
    "with another plugin": ("-N2 -n2 --mem=300", "srun -N1 -n1 --mpi=pmi2 mpirun ./app"),
})
def test_from_inside_a_step(lab, library, job, step):
    lab.app(library)
    assert lab.run(step, salloc(job)).on("n1 n2").column("step") == ["1", "1"]


@for_libraries()
def test_from_an_srun_that_made_the_job(lab, library):
    lab.app(library)
    lab.run("srun -Q -N1 -n1 -c2 bash -c 'mpirun -np 2 ./app'").on("n1 n1")


@for_libraries(ON_SRUN)  # no other route spans the components
def test_a_heterogeneous_job_is_one_world(lab, library):
    lab.app(library)
    result = lab.run("mpirun ./app", salloc("-N1 -n1 -c2 : -N1 -n2")).world(3)
    first, second, third = result.column("host")
    assert first != second == third
