"""Ranks that need one parent get it, and are still Slurm's tasks. Apptainer is the real one."""

import re
import signal
import subprocess

import pytest

from rig import CACHE, MPICH, OPEN_MPI, CannotRun, salloc
from rig.routes import ON_SRUN, for_libraries, table

THREE_RANKS = salloc("-N2 -n3", INSTEP_ROUTE="srun")
APPTAINER = CACHE / "apptainer/bin/apptainer"


def parents(lab, ranks):
    return [lab.cluster.process(lab.cluster.process(rank["pid"]).parent) for rank in ranks]


def test_each_rank_is_its_own_tasks_child_by_default(lab):
    lab.app(MPICH, "report")
    launch = lab.start("mpirun ./app hold", THREE_RANKS)
    found = parents(lab, launch.holding(3))
    assert [each.name for each in found] == ["instep-rank"] * 3 and found[0].pid != found[1].pid
    launch.release().on("n1 n1 n2")


@table("tracker, library", {"cgroup": ("cgroup", ON_SRUN[0]), "linuxproc": ("linuxproc", MPICH),
                            "pgid": ("pgid", MPICH)})
def test_siblings_get_each_signal_once_and_are_suspended(boot, tracker, library):
    lab = boot(proctrack=tracker)
    lab.app(library)
    launch = lab.start("mpirun ./app catch", THREE_RANKS, INSTEP_COMMON_PARENT="yes",
                       SHOW="SLURM_PROCID")
    found = parents(lab, launch.holding(3))
    assert found[0].pid == found[1].pid and found[0].name == "instep-agent"
    lab.cluster.admin("scancel", "--signal=USR1", launch.job)
    launch.signal(signal.SIGUSR2)
    launch.until_output("caught=", 6)
    if tracker == "pgid":
        lab.cluster.admin("scontrol", "suspend", launch.job)
        launch.until_stopped()
        lab.cluster.admin("scontrol", "resume", launch.job)
    launch.until_progress()
    result = launch.release().on("n1 n1 n2")
    assert result.column("SLURM_PROCID") == ["0", "1", "2"]
    assert result.records("caught") == [
        {"caught": number, "by": rank}
        for number in (signal.SIGUSR1, signal.SIGUSR2) for rank in range(3)]


@for_libraries([MPICH])
@table("fault, status, recorded", {"exit": ("exit 3", 3, "3:0"), "segv": ("segv", 139, "0:11")})
def test_a_siblings_task_ends_as_it_did(lab, library, fault, status, recorded):
    lab.app(library)
    result = lab.run(f"""mpirun ./app {fault}; status=$?
        scontrol -d show job $SLURM_JOB_ID | grep -o 'DerivedExitCode=.*'; exit $status""",
                     salloc("-N1 -n2", INSTEP_ROUTE="srun", INSTEP_COMMON_PARENT="yes"))
    result.fails(status, "rank 1")
    assert result.lines[-1] == f"DerivedExitCode={recorded}", result
    lab.assert_nothing_running()


def test_the_loss_of_a_siblings_task_ends_the_launch(lab):
    lab.app(MPICH, "report")
    launch = lab.start("mpirun ./app hold", THREE_RANKS, INSTEP_COMMON_PARENT="yes")
    agent = parents(lab, launch.holding(3))[0]
    lab.cluster.signal(next(each.pid for each in lab.cluster.named("instep-rank")
                            if lab.cluster.node_of(each.pid) == "n1" and each.pid != agent.parent),
                       signal.SIGKILL)
    launch.wait().fails(137, "on n1", "instep-rank")
    lab.assert_nothing_running()


@table("line, source", {
    "option": ("./contained --sharens ./app", "the command line"),
    "shell": ("sh -c 'apptainer exec --sharens image ./app'", "the command line"),
    "variable": ("-genv APPTAINER_SHARENS 1 ./contained ./app", "APPTAINER_SHARENS"),
    "script": ("env A=1 ./sharing ./app", "/sharing"),
    "interpreted": ("bash -e sharing", "sharing"),
    "none": ("./contained ./app", None),
    "argument": ("./app --sharens", None)})
def test_explain_gives_the_reason(lab, line, source):
    lab.app(MPICH, "report")
    lab.write("contained", '#!/bin/sh\nexec apptainer exec image "$@"\n', 0o755)
    lab.write("sharing", '#!/bin/sh\r\nexec apptainer exec --sharens image "$@"\r\n', 0o755)
    result = lab.run(f"mpirun --dry-run --explain --library=mpich {line} 2>&1", THREE_RANKS).ok()
    reason = re.search(r"(\S+(?: command line)?) asks Apptainer", " ".join(result.out.split()))
    assert source in reason[1] if source else not reason, result


@pytest.fixture
def sandbox(lab):
    """An image of empty folders, and the words that lend it this machine's files."""
    if not APPTAINER.exists():
        raise CannotRun("Apptainer is not installed: see scripts/setup.sh")
    subprocess.run("mkdir -p usr etc proc sys dev tmp var/tmp && touch etc/passwd etc/group "
                   "etc/hosts etc/resolv.conf etc/localtime && cp -P /bin /lib /lib64 /sbin .",
                   shell=True, check=True, cwd=lab.write("image/.keep", "").parent)
    return f"--userns --bind /usr,/etc/alternatives,/etc/ld.so.cache,{CACHE} image"


@for_libraries([MPICH, OPEN_MPI] if OPEN_MPI in ON_SRUN else [MPICH])
def test_apptainer_shares_one_container_on_each_node(lab, sandbox, library):
    lab.app(library)
    lab.write("rank", "#!/bin/sh\nTEST_USERS=$(readlink /proc/self/ns/user) exec ./app\n", 0o755)
    result = lab.run(f"mpirun --library={library.family} "
                     f"{APPTAINER} -s exec --sharens {sandbox} ./rank", THREE_RANKS)
    namespaces = result.on("n1 n1 n2").column("TEST_USERS")
    assert namespaces[0] == namespaces[1] != namespaces[2]
