"""Where launchers have policies of their own, instep has that of the program's library."""

import signal

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, salloc, sbatch
from rig.pairings import IN_A_JOB, row
from rig.routes import HOLD, RANK, for_libraries, table

HYDRAS = ["mpich", "mpich5", "mvapich4", "impi"]
OPEN_MPIS = [OPEN_MPI, LIBRARIES["ompi5"]]
ONE_NODE = sbatch("-N1 -n2 -w n1")
MOUNTING = """mkdir tree mounted; echo host >tree/version; echo mounted >mounted/version
    mounting() { unshare --map-current-user --keep-caps --mount sh -c \
        'mount --bind mounted tree && exec setpriv --inh-caps=-all "$@"' - "$@"; }\n"""


# Endings.

@row(libraries=HYDRAS)
def test_under_hydra_a_status_after_mpi_ends_nobody(on):
    on.lab.app(on.library)
    launch = on.start(on.shells(f"./app; [ {RANK} = 0 ] || exit 3; sleep 2; echo results"))
    result = launch.wait().fails(3, "rank 1")
    assert "results" in result.lines and "instep ended" not in result.err, result


@for_libraries(OPEN_MPIS)
def test_under_open_mpi_it_ends_the_others_and_says_so(lab, library):
    lab.app(library)
    script = f"./app; [ {RANK} = 0 ] || exit 3; exec sleep 600"
    lab.run(f"mpirun -n 2 sh -c '{script}' ./app", NO_SLURM).fails(3, "instep ended the rank")


@table("library, status", {"openmpi": (OPEN_MPI, 1), "mpich": (MPICH, 0)})
def test_every_rank_leaves_without_finalizing(lab, library, status):
    lab.app(library, "actor")
    assert lab.run("mpirun -n 2 ./app mpi all during exit 0", NO_SLURM).status == status


@table("library, option", {
    "4": (OPEN_MPI, "--mca orte_abort_on_non_zero_status 0"),
    "5": (LIBRARIES["ompi5"], "--runtime-options error-nonzero-status=false")})
def test_statuses_can_be_declared_harmless(lab, library, option):
    lab.app(library, "actor")
    result = lab.run(f"mpirun {option} -n 2 ./app mpi 1 after exit 3", NO_SLURM, ACTOR_WORKS="1500")
    assert result.status == 0 and "<last 0>" in result.out, result


def test_under_hydra_a_checkpoint_may_take_any_time(lab):
    lab.app(MPICH)
    launch = lab.start("mpirun ./app catch", salloc("-N2 -n2"))
    launch.holding(2)
    launch.signal(signal.SIGTERM)
    launch.until_error("waiting for 2 ranks")
    launch.until_progress()
    launch.release().world(2, quiet=False)


def test_a_full_disk_under_the_log_ends_no_rank(lab):
    launch = lab.start(f"mpirun -n 2 sh -c 'echo started; {HOLD}; touch result.{RANK}' >/dev/full",
                       NO_SLURM)
    launch.until_error("No space left")
    result = launch.release()
    assert result.status == 125 and "16 bytes of the ranks' output were lost" in result.err, result
    assert len(list(lab.directory.glob("result.*"))) == 2


# Variables.

@row(IN_A_JOB)
@table("job, counts", {"named": ("-N2 --ntasks-per-node=2", ["4", "2"]),
                       "unset": ("-N2 --exclusive", [None, "2"])})
def test_the_jobs_counts_stay_as_the_script_had_them(on, job, counts):
    on.where = salloc(job)
    names = "SLURM_NTASKS SLURM_NNODES SLURM_PROCID SLURM_STEP_NUM_TASKS OMP_NUM_THREADS"
    [rank] = on.run(on.app(count=1), SHOW=names).world(1).ranks
    assert [rank.get(name) for name in names.split()] == [*counts, "0", "1", None]


def test_java_gets_the_paths_that_open_mpis_launcher_gives(lab):
    lab.write("java", '#!/bin/sh\necho "$@"\n', 0o755)
    theirs, ours = (
        lab.run(f"{launcher} -n 1 ./java -cp a.jar Main", OMPI_ALLOW_RUN_AS_ROOT="1",
                OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1").ok().out.split()
        for launcher in (OPEN_MPI.launcher, "mpirun.openmpi"))
    assert ours[0].startswith("-Djava.library.path=/") and ours[1::2] == ["-cp", "Main"]
    assert ours[2].startswith(f"{lab.directory}:a.jar") and theirs[-1] == "Main"


# The caller's context.

def test_ranks_on_the_callers_node_see_its_mounts(lab):
    result = lab.run(f"{MOUNTING}mounting mpirun -n 2 cat tree/version", ONE_NODE)
    assert result.ok().lines == ["mounted"] * 2


def test_on_several_nodes_one_warning_says_that_they_do_not(lab):
    result = lab.run(f"{MOUNTING}mounting mpirun cat tree/version", sbatch("-N2 -n2"))
    assert result.ok(quiet=False).says("warning", "mount namespace").lines == ["host"] * 2


def test_a_measuring_tool_sees_the_ranks(lab):
    result = lab.run("/usr/bin/time -f %M -o peak mpirun -n 2 python3 -c 'b = b\"x\" * (80 << 20)'"
                     " && cat peak", ONE_NODE)
    assert int(result.ok().out) > 80000


@table("tracker", {name: name for name in ("cgroup", "linuxproc", "pgid")})
def test_ranks_in_place_get_slurms_signals_once_and_are_suspended(boot, tracker):
    lab = boot(proctrack=tracker)
    lab.app(MPICH)
    launch = lab.start("/usr/bin/time -o /dev/null mpirun ./app catch", ONE_NODE)
    assert [lab.cluster.step_of(rank["pid"]) for rank in launch.holding(2)] == ["batch"] * 2
    lab.cluster.admin("scancel", "--signal=USR1", launch.job)
    launch.until_output("caught=", 2)
    lab.cluster.admin("scontrol", "suspend", launch.job)
    launch.until_stopped()
    lab.cluster.admin("scontrol", "resume", launch.job)
    launch.until_progress()
    assert launch.release().world(2).records("caught") == [
        {"caught": signal.SIGUSR1, "by": rank} for rank in (0, 1)]
    lab.assert_nothing_running()


def test_a_step_gets_the_callers_cpus_and_policies_on_its_node(boot):
    lab = boot(cpus="real")
    show = "sh -c 'grep Cpus_allowed_list /proc/self/status; ionice; cat /proc/self/personality'"
    wrappers = "taskset -c 1 ionice -c 3 setarch -R"
    result = lab.run(f"{wrappers} {show}; {wrappers} mpirun -n 1 --bind-to none {show}", ONE_NODE)
    assert result.ok().lines[3:] == result.lines[:3]


# Streams and terminals.

@row(sample=2)
def test_a_reply_without_a_newline_is_not_held_back(on):
    """Each reply would wait for three seconds, and the launch has less than that for each."""
    rank = f"[ {RANK} = 1 ] || {{ cat; touch release; }}; {HOLD}"
    on.run(f"""coproc {on.shells(rank, '--timeout 30')}
        for i in $(seq 20); do
          printf %02000d $i >&${{COPROC[1]}}; read -N 2000 -u ${{COPROC[0]}} || exit
        done
        exec {{COPROC[1]}}>&-; wait $COPROC_PID""").ok()
