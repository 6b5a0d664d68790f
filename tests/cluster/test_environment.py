"""What reaches the ranks: the user's settings do, and another launch's leftovers do not."""

import resource
import shlex

from rig import MPICH, OPEN_MPI, salloc, sbatch
from rig.routes import SRUN, TWO_BY_TWO, for_libraries, for_routes, table

STALE_WIRE_UP = {
    "SLURM_SRUN_COMM_IFHN": "management", "SLURM_PMI_RESP_IFHN": "management",
    "PMI_FD": "99", "PMI_RANK": "77", "PMI_SIZE": "88", "PMI_PORT": "management:1",
    "PMI_JOBID": "stale", "PMIX_RANK": "77", "PMIX_NAMESPACE": "stale",
    "PMIX_SERVER_URI2": "stale", "PMIX_SERVER_URI4": "stale", "PMIX_SERVER_URI41": "stale",
    "PMIX_SERVER_TMPDIR": "/stale", "OMPI_COMM_WORLD_RANK": "77", "OMPI_MCA_ess": "^singleton",
    "OMPI_MCA_orte_local_daemon_uri": "stale", "MPI_LOCALRANKID": "77",
}
TUNING = {
    "OMPI_MCA_btl": "^openib", "I_MPI_DEBUG": "0", "MV2_SMP_USE_CMA": "0", "UCX_LOG_LEVEL": "error",
    "FI_LOG_LEVEL": "none", "PMIX_MCA_ptl_base_verbose": "0", "LD_LIBRARY_PATH": "/opt/a:/opt/b",
    "FI_LOG_SUBSYS": "mr",  # a libfabric that knows no level "none" would warn of absent devices
}


def export(variables):
    return "export " + shlex.join(f"{name}={value}" for name, value in variables.items()) + "\n"


@for_libraries()
@table("where", {"batch": sbatch("-N2 -n2"), "native": salloc("-n2", INSTEP_ROUTE="native")})
def test_a_management_nodes_wire_up_never_reaches_a_rank(lab, where, library):
    lab.app(library)
    result = lab.run("mpirun ./app", where, SHOW=" ".join(STALE_WIRE_UP), **STALE_WIRE_UP)
    for rank in result.world(2).ranks:
        assert not rank.items() & STALE_WIRE_UP.items()


@table("variables", {
    "task count": {"SLURM_NTASKS": "9", "SLURM_NPROCS": "9"},
    "tasks per node": {"SLURM_NTASKS_PER_NODE": "5"},
    "cpus per task": {"SLURM_CPUS_PER_TASK": "6", "SRUN_CPUS_PER_TASK": "6"},
    "cpus that disagree": {"SLURM_CPUS_PER_TASK": "3", "SLURM_TRES_PER_TASK": "cpu=4"},
    "two kinds of memory": {"SLURM_MEM_PER_NODE": "99999"},
    "a step": {"SLURM_STEP_ID": "4", "SLURM_STEPID": "4", "SLURM_PROCID": "3",
               "SLURM_STEP_NODELIST": "gone[1-9]", "SLURM_STEP_NUM_TASKS": "9"},
    "distribution": {"SLURM_DISTRIBUTION": "arbitrary", "SLURM_ARBITRARY_NODELIST": "gone"},
    "gpus": {"SLURM_GPUS": "4", "SLURM_GPUS_PER_NODE": "4", "SLURM_NTASKS_PER_GPU": "2"},
    "output": {"SLURM_LABELIO": "1", "SLURM_STDOUTMODE": "elsewhere", "SLURM_STDINMODE": "none"},
})
def test_an_earlier_jobs_variables_change_nothing(lab, variables):
    lab.app(MPICH, "report")
    result = lab.run(export(variables) + "mpirun ./app", salloc("-N2 --mem-per-cpu=200"),
                     SHOW="OMP_NUM_THREADS")
    assert set(result.on("n1 n2").column("OMP_NUM_THREADS")) == {None}


@for_libraries()
def test_memory_per_node_inherited_by_a_batch_job(lab, library):
    lab.app(library)
    lab.run("mpirun ./app", sbatch("-N2 -n2 --mem-per-cpu=200"),
            SLURM_MEM_PER_NODE="4000").on("n1 n2")


@for_libraries()
def test_a_scripts_settings_reach_every_rank_under_export_none(lab, library):
    lab.app(library)
    settings = TUNING | {"PATH": lab.environment(SRUN)["PATH"], "OMPI_MCA_mpi_yield_when_idle": "1"}
    script = export(settings | {"SHOW": " ".join(settings) + " OMPI_MCA_mtl"})
    result = lab.run(script + "mpirun --mca mtl ^ofi ./app", sbatch("-N2 -n2 --export=NONE"))
    for rank in result.on("n1 n2").ranks:
        # Probes that are skipped follow the components that the script excludes.
        for name, value in (TUNING | {"OMPI_MCA_mtl": "^ofi"}).items():
            assert rank[name].split(",")[0] == value, name


OPTIONS = {
    "-x": ("-x TEST_A=1 -x TEST_OUTER -x TEST_UNSET", {"TEST_A": "1", "TEST_OUTER": "outer"}),
    "-x overrides": ("-x 'TEST_OUTER=a,b c=$d'", {"TEST_OUTER": "a,b c=$d"}),
    "-genv": ("-genv TEST_A b -genv TEST_B=c", {"TEST_A": "b", "TEST_B": "c"}),
    "-env": ("-env TEST_A b -env TEST_B=c", {"TEST_A": "b", "TEST_B": "c"}),
    "mca": ("--mca a 1 -gmca b 2 --omca c 3 --pmixmca d 4",
            {"OMPI_MCA_a": "1", "OMPI_MCA_b": "2", "OMPI_MCA_c": "3", "PMIX_MCA_d": "4"}),
    "--tune": ("--tune tuning", {"TEST_A": "tuned", "OMPI_MCA_a": "5"}),
    "-envlist": ("-envlist TEST_OUTER", {"TEST_OUTER": "outer", "TEST_OTHER": None}),
    "-genvlist": ("-genvlist TEST_OTHER", {"TEST_OUTER": None, "TEST_OTHER": "other"}),
    "-envnone": ("-envnone -env TEST_A b", {"TEST_OUTER": None, "TEST_A": "b"}),
    "-genvall": ("-genvall", {"TEST_OUTER": "outer"}),
    "--prefix": ("--prefix /opt/mpi", {"LD_LIBRARY_PATH": "/opt/mpi/lib:/old"}),
}


@for_routes()
def test_environment_options(lab, where, library):
    lab.app(library, "report")
    lab.write("tuning", "-x TEST_A=tuned\n--mca a 5\n")
    for name, (options, expected) in OPTIONS.items():
        if name == "--tune" and library is MPICH:
            continue  # there it is Intel's binary tuning file
        result = lab.run(f"mpirun -n 2 {options} ./app", where, TEST_OUTER="outer",
                         TEST_OTHER="other", LD_LIBRARY_PATH="/old",
                         SHOW=" ".join(each for each in expected if "TEST_" not in each))
        for rank in result.world(2, quiet=name != "-x").ranks:
            assert {variable: rank.get(variable) for variable in expected} == expected, result


def test_mpirun_rsh_takes_hosts_and_variables_as_words(lab):
    lab.app(MPICH, "report")
    result = lab.run("mpirun_rsh -np 2 n2 n1 TEST_A=b ./app", TWO_BY_TWO).on("n2 n1")
    assert result.column("TEST_A") == ["b", "b"]


@for_routes()
def test_working_directory(lab, where, library):
    lab.app(library, "report")
    (lab / "a b").mkdir()
    result = lab.run("mpirun --allow-run-as-root -n 2 -wdir 'a b' $PWD/app", where).world(2)
    assert result.column("cwd") == [str(lab / "a b")] * 2


@for_libraries()
@table("job", {"srun": "-N2 -n2", "native": "-N1 -n2"})
def test_a_low_locked_memory_limit_is_raised(lab, library, job):
    lab.app(library)
    route = "--route=native" if job == "-N1 -n2" else ""
    result = lab.run(f"ulimit -Sl 64; salloc -Q {job} mpirun {route} ./app").world(2)
    assert result.column("memlock") == [resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]] * 2


@for_libraries()
def test_a_low_hard_limit_beside_an_rdma_device_gets_one_warning(boot, library):
    lab = boot(rdma="n2")
    lab.app(library, "report")
    result = lab.run("mpirun ./app", TWO_BY_TWO).world(4, quiet=False).says("n2", "MEMLOCK")
    assert "n1" not in result.err


@table("options, visible", {
    "all by default": ("", ["0,1,2,3"] * 4),
    "a slice too": ("-n 1", ["0,1,2,3"]),
    "split": ("-gpus-per-proc 2", ["0,1", "2,3"] * 2),
    "natively": ("--route=native -host n1:2 -n 2", ["0,1,2,3"] * 2),
    "split natively": ("--route=native -host n1:2 -n 2 -gpus-per-proc 1", ["0", "1"]),
})
@table("gpus", {"gres": "--gres=gpu:4", "per task": "--gpus-per-task=2"})
def test_gpus(boot, gpus, options, visible):
    lab = boot(gpus=4)
    lab.app(OPEN_MPI, "report")
    result = lab.run(f"mpirun {options} ./app", salloc(f"-N2 -n4 --ntasks-per-node=2 {gpus}"),
                     SHOW="CUDA_VISIBLE_DEVICES")
    assert result.world(len(visible)).column("CUDA_VISIBLE_DEVICES") == visible
