"""`scontrol suspend` stops every rank on every node, and the job finishes after a resume."""

import pytest

from rig import MPICH, salloc, sbatch
from rig.libraries import DEBIAN_HAS_OPEN_MPI_6
from rig.routes import BOTH, HOLD, for_libraries, srun_serves

TRACKERS = ["cgroup", "linuxproc", "pgid"]
every_tracker = pytest.mark.parametrize("tracker", TRACKERS)


def suspend_and_resume(launch):
    launch.cluster.admin("scontrol", "suspend", launch.job)
    launch.until_stopped()
    launch.cluster.admin("scontrol", "resume", launch.job)
    launch.until_progress()


# Open MPI 6's launcher passes no stop on under pgid. The vendor route's test checks the warning.
@pytest.mark.parametrize("tracker, library", [
    (tracker, library) for tracker in TRACKERS for library in BOTH
    if tracker != "pgid" or srun_serves(library) or not DEBIAN_HAS_OPEN_MPI_6], ids=str)
def test_a_pipeline_on_three_nodes_twice(boot, tracker, library):
    lab = boot(proctrack=tracker)
    lab.app(library)
    launch = lab.start("set -o pipefail; mpirun -np 6 ./app hold | tee LOG",
                       sbatch("-N3 --ntasks-per-node=2"))
    assert {lab.cluster.step_of(rank["pid"]) for rank in launch.holding(6)} == {"0"}
    suspend_and_resume(launch)
    suspend_and_resume(launch)
    result = launch.release().on("n1 n1 n2 n2 n3 n3")
    assert (lab / "LOG").read_text() == result.out


@for_libraries()
@every_tracker
def test_the_native_route_from_a_login_node(boot, tracker, library):
    lab = boot(proctrack=tracker)
    lab.app(library)
    launch = lab.start("mpirun --route=native ./app hold", salloc("-N1 -n2"))
    launch.holding(2)
    suspend_and_resume(launch)
    launch.release().on("n1 n1")


@for_libraries()
@every_tracker
def test_the_vendor_route_suspends_or_says_that_it_cannot(boot, tracker, library):
    lab = boot(proctrack=tracker)
    lab.app(library)
    launch = lab.start("mpirun --route=vendor ./app hold", sbatch("-N2 -n2"))
    launch.holding(2)
    if tracker == "pgid" and launch.so_far().err:
        assert len(launch.so_far().says("suspend").err.splitlines()) == 1
    else:
        suspend_and_resume(launch)
    launch.release().on("n1 n2", quiet=False)


@pytest.mark.parametrize("started", ["mpirun", "srun", "app"])
def test_during_start_up(lab, started):
    lab.app(MPICH)
    launch = lab.start("mpirun ./app hold", sbatch("-N2 -n2"))
    launch.until(lambda: started in [each.name for each in lab.cluster.guests()], started)
    lab.cluster.admin("scontrol", "suspend", launch.job)
    launch.until(lambda: lab.cluster.process(launch.launcher).state == "T", "the launcher's stop")
    lab.cluster.admin("scontrol", "resume", launch.job)
    launch.release().on("n1 n2", quiet=False)


def test_a_step_asked_for_during_a_suspension_starts_soon_after_it(lab):
    lab.app(MPICH)
    launch = lab.start(f"{HOLD}; mpirun ./app", salloc("-N2 -n2"))
    lab.cluster.admin("scontrol", "suspend", launch.job)
    lab.cluster.admin("sdiag", "--reset")
    (lab / "release").touch()
    launch.until(lambda: "JOB_STEP_CREATE" in lab.cluster.admin("sdiag"), "srun's request")
    lab.cluster.admin("scontrol", "resume", launch.job)
    launch.wait().on("n1 n2")
