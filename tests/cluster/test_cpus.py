"""Binding, on the machine's real CPUs. Larger topologies are in the unit tests."""

import os

import pytest

from rig import MPICH, NO_SLURM, OPEN_MPI, salloc
from rig.routes import HOLD, for_libraries, table

WHOLE_NODE = "-N1 --exclusive"
PLACES = {
    "srun": salloc(WHOLE_NODE),
    "native-in-job": salloc(WHOLE_NODE, INSTEP_ROUTE="native"),
    "native": NO_SLURM,
}
everywhere = table("where", PLACES)


@pytest.fixture
def lab(boot):
    return boot(cpus="real", nodes=2)


def cpus(result):
    return [set(map(int, listed.split(","))) for listed in result.column("cpus")]


def core(index):
    """The CPUs of the machine's index-th core."""
    def siblings(cpu):
        path = f"/sys/devices/system/cpu/cpu{cpu}/topology/core_cpus"
        with open(path) as file:
            return int(file.read().replace(",", ""), 16)
    mask = sorted({siblings(cpu) for cpu in os.sched_getaffinity(0)})[index]
    return {cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1}


@for_libraries()
def test_cpus_per_task_are_real_cpus(lab, library):
    lab.app(library)
    result = lab.run("mpirun ./app", salloc("-N2 -n2 -c2")).on("n1 n2")
    assert [len(each) for each in cpus(result)] == [2, 2]


@for_libraries()
def test_two_ranks_share_out_one_tasks_cpus(lab, library):
    lab.app(library, "report")
    first, second = cpus(lab.run("mpirun -np 2 ./app", salloc("-c2")).world(2))
    assert len(first) == len(second) == 1 and first != second


@for_libraries()
@pytest.mark.parametrize("route", ["", "--route=native"])
def test_two_launches_at_once_get_different_cpus(lab, library, route):
    lab.app(library, "report")
    one = f"mpirun --library={library.family} {route} -n 1 sh -c './app; {HOLD}'"
    # With no word about threads, MPICH's ranks are not bound at all.
    launch = lab.start(f"{one} & {one} && wait $!", salloc("-N1 -n2 -c1 --ntasks-per-core=1"))
    launch.until_output("rank=0", 2)
    first, second = cpus(launch.release().ok())
    assert not first & second


@everywhere
@table("options, cores", {
    "bind-to core": ("-n 2 --bind-to core", [[0], [1]]),
    "map-by core": ("-n 2 --map-by core --bind-to core", [[0], [1]]),
    "PE": ("-n 1 --map-by slot:PE=2", [[0, 1]]),
    "cpu-set": ("-n 1 --cpu-set 1 --bind-to core", [[1]]),
    "rank file": ("--rankfile ranks", [[1], [0]]),
    "hydra's core:2": ("--library=mpich -n 1 -bind-to core:2", [[0, 1]]),
    "as a setting": ("-n 2 --mca hwloc_base_binding_policy core", [[0], [1]]),
})
def test_binding(lab, where, options, cores):
    lab.app(OPEN_MPI, "report")
    lab.write("ranks", "rank 0=+n0 slot=1\nrank 1=+n0 slot=0\n")
    result = lab.run(f"mpirun {options} ./app", where).world(len(cores))
    assert cpus(result) == [set().union(*map(core, indexes)) for indexes in cores]


@everywhere
@table("command", {
    "option": "mpirun --bind-to none",
    "variable": "OMPI_MCA_hwloc_base_binding_policy=none mpirun",
})
def test_unbound_ranks_have_all_the_jobs_cpus(lab, where, command):
    lab.app(OPEN_MPI, "report")
    result = lab.run(f"{command} -n 2 ./app", where).world(2)
    assert cpus(result) == [os.sched_getaffinity(0)] * 2


@everywhere
def test_hydras_explicit_list(lab, where):
    lab.app(MPICH, "report")
    assert cpus(lab.run("mpirun -n 2 -bind-to user:1,0 ./app", where).world(2)) == [{1}, {0}]


@everywhere
def test_open_mpi_leaves_our_binding_alone(lab, where):
    lab.app(OPEN_MPI)
    result = lab.run("mpirun -n 1 --cpu-set 1 --bind-to core ./app", where).world(1)
    assert cpus(result) == [core(1)]


@everywhere
def test_report_bindings(lab, where):
    lab.app(OPEN_MPI, "report")
    result = lab.run("mpirun -n 2 --bind-to core --report-bindings ./app", where)
    lines = result.world(2, quiet=False).err.splitlines()
    first, second = sorted((line for line in lines if line.startswith("[")),
                           key=lambda line: line.lower().partition("rank")[2])
    assert "ank 0 bound to" in first and "ank 1 bound to" in second


def test_ranks_stay_inside_the_cpus_that_the_launcher_has(lab):
    lab.app(OPEN_MPI, "report")
    result = lab.run("taskset -c 1 mpirun -n 1 --bind-to core ./app", NO_SLURM).world(1)
    assert cpus(result) == [{1}]


@for_libraries()
def test_another_jobs_cpu_mask_is_ignored(lab, library):
    lab.app(library)
    mask = "0xF000000000000000000000000000000000000000"
    lab.run("mpirun ./app", salloc("-N2 -n2"), SLURM_CPU_BIND=f"quiet,mask_cpu:{mask}",
            SLURM_CPU_BIND_TYPE="mask_cpu:", SLURM_CPU_BIND_LIST=mask,
            SLURM_CPU_BIND_VERBOSE="quiet").on("n1 n2")
