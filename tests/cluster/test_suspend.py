"""`scontrol suspend` stops every rank on every node, and the job finishes after a resume."""

import contextlib
import signal

import pytest

from rig import MPICH, salloc, sbatch
from rig.pairings import IN_A_JOB, row
from rig.routes import HOLD

every_tracker = pytest.mark.parametrize("tracker", ["cgroup", "linuxproc", "pgid"])


def suspend_and_resume(launch):
    launch.cluster.admin("scontrol", "suspend", launch.job)
    launch.until_stopped()
    launch.cluster.admin("scontrol", "resume", launch.job)
    launch.until_progress()


@row(IN_A_JOB)
@every_tracker
def test_every_rank_is_in_the_step_and_stops(on, tracker):
    on.boot(proctrack=tracker)
    launch, ranks = on.holding(program="probe")
    assert [on.cluster.step_of(rank["pid"]) for rank in ranks] == ["0", "0"]
    suspend_and_resume(launch)
    launch.release().world(2)


@row(["srun", "native-nodes"], sample=1)
@every_tracker
def test_a_batch_scripts_pipeline_on_three_nodes_twice(on, tracker):
    on.boot(proctrack=tracker)
    on.where = sbatch("-N3 --ntasks-per-node=2")
    launch = on.start(f"set -o pipefail; {on.app('hold', count=6)} | tee LOG")
    assert {on.cluster.step_of(rank["pid"]) for rank in launch.holding(6)} == {"0"}
    suspend_and_resume(launch)
    suspend_and_resume(launch)
    result = launch.release().on("n1 n1 n2 n2 n3 n3")
    assert (on.lab / "LOG").read_text() == result.out


def test_during_mpi_init(lab):
    """While the step itself is starting, Slurm may never resume the script, under bare srun too."""
    lab.app(MPICH)
    launch = lab.start("mpirun ./app hold", sbatch("-N2 -n2"))
    launch.until(lambda: len(lab.cluster.named("app")) == 2, "the ranks' start")
    lab.cluster.admin("scontrol", "suspend", launch.job)
    launch.until(lambda: lab.cluster.process(launch.launcher).state == "T", "the launcher's stop")
    lab.cluster.admin("scontrol", "resume", launch.job)
    launch.release().on("n1 n2", quiet=False)


@row(IN_A_JOB, sample=2)
def test_a_launch_begun_during_a_suspension_goes_on_at_the_resume(on):
    launch = on.start(f"{HOLD}; {on.app(program='report')}")
    on.cluster.admin("scontrol", "suspend", launch.job)
    on.cluster.admin("sdiag", "--reset")
    (on.lab / "release").touch()
    launch.until(lambda: "REQUEST_JOB_" in on.cluster.admin("sdiag"), "the launch's first request")
    on.cluster.admin("scontrol", "resume", launch.job)
    launch.wait().on(" ".join(on.hosts), quiet=False)


def begin_during_a_suspension(on):
    """Returns when mpirun knows of it, and srun is asleep."""
    launch = on.start(f"{HOLD}; {on.app(options='--verbose', program='report')}")
    on.cluster.admin("scontrol", "suspend", launch.job)
    (on.lab / "release").touch()
    launch.until(lambda: launch.so_far().err.count("runs scontrol --local show job") >= 2,
                 "mpirun's second look at the job")
    return launch


@row(IN_A_JOB, sample=1)
def test_a_job_that_is_cancelled_during_the_suspension_ends_the_launch(on):
    launch = begin_during_a_suspension(on)
    on.cluster.admin("scancel", launch.job)
    result = launch.until_status()
    assert result.status == 125 and f"job {launch.job} has ended" in result.err, result


def test_a_question_that_a_suspension_spoiled_is_asked_again(lab):
    """A stopped scontrol dies of SIGPIPE if munged tires of it. That moment cannot be aimed at."""
    lab.app(MPICH)
    lab.reusable = False
    launch = lab.start(f"touch up; {HOLD}; mpirun ./app", salloc("-N2 -n2"))
    launch.until((lab / "up").exists, "the script's start")
    controller = lab.cluster.daemon("slurmctld")
    lab.cluster.signal(controller, signal.SIGSTOP)
    (lab / "release").touch()
    scontrol = launch.until(lambda: lab.cluster.named("scontrol"), "the question")[0].pid
    launch.signal(signal.SIGSTOP)
    launch.until(lambda: lab.cluster.process(launch.launcher).state == "T", "the launcher's stop")
    lab.cluster.signal(scontrol, signal.SIGKILL)
    launch.signal(signal.SIGCONT)
    lab.cluster.signal(controller, signal.SIGCONT)
    launch.wait().on("n1 n2", quiet=False)


@row(IN_A_JOB, sample=2)
def test_a_step_that_starts_just_as_mpirun_gives_up_on_it(on):
    """A task prolog holds the first step, and a stopped srun keeps the moment open."""
    lab = on.boot(setup="printf '#!/bin/sh\\ncd $SLURM_SUBMIT_DIR\\n"
                        "until [ -e begin ]; do sleep 0.05; done\\n' >prolog; chmod +x prolog",
                  conf="TaskProlog=/run/lab/prolog")
    cluster = lab.cluster

    def step_is_empty():
        daemons = {each.pid for each in cluster.named("slurmstepd")}
        return not any(each.parent in daemons for each in cluster.guests())

    launch = on.start(on.app("hold", program="report"))
    launch.until(lambda: len(cluster.named("prolog")) >= len(set(on.hosts)), "the prologs")
    srun = cluster.named("srun")[0].pid
    cluster.signal(srun, signal.SIGSTOP)
    cluster.admin("scontrol", "suspend", launch.job)
    cluster.admin("scontrol", "resume", launch.job)
    launch.until(lambda: cluster.number(srun, "ShdPnd"), "mpirun's signal to srun")
    (lab / "begin").touch()
    launch.until(lambda: launch.so_far().ranks or step_is_empty(), "the first step's call")
    with contextlib.suppress(FileNotFoundError):  # mpirun kills it in the end
        cluster.signal(srun, signal.SIGCONT)
    launch.holding(2)
    launch.release().on(" ".join(on.hosts), quiet=False)
