"""With `mode = observe`, mpirun is the library's launcher, and instep only keeps a record."""

import shlex
import signal

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, salloc, wait_until
from rig.libraries import DEBIAN_HAS_OPEN_MPI_4
from rig.routes import TWO_BY_TWO, for_libraries, table

AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def observing(lab, library=None, more=""):
    """The variables of a site that observes, with that library loaded."""
    (lab / "record").mkdir()
    (lab / "record").chmod(0o1777)
    site = lab.write("site.conf", f"mode = observe\nrecord_directory = {lab / 'record'}\n{more}")
    shims, rest = lab.environment(TWO_BY_TWO)["PATH"].split(":", 1)
    theirs = lab.launcher_directory(library) if library else lab / "theirs"
    return {"INSTEP_SITE_CONFIG": str(site), "PATH": f"{shims}:{theirs}:{rest}", **AS_ROOT}


def recorded(lab, count):
    def lines():
        found = [line for path in (lab / "record").iterdir()
                 for line in path.read_text().splitlines()]
        return found if len(found) >= count else None
    lines = wait_until(lines, f"{count} lines in the record")
    lab.assert_nothing_running()
    return [dict(word.split("=") for word in shlex.split(line) if "=" in word) for line in lines]


def test_the_launcher_finds_everything_as_it_would_without_instep(lab):
    lab.write("theirs/mpirun", """#!/usr/bin/python3 -S
import os, sys
print(os.getpid() == int(os.environ.pop("PID")), sys.argv, sorted(os.environ.items()))
print(os.listdir("/proc/self/fd"), open(f"/proc/self/task/{os.getpid()}/children").read())
print([line for line in open("/proc/self/status") if line[:3] in ("Sig", "Shd")][1:])
print(sys.stdin.read(), open(sys.argv[2]).read())
sys.exit(7)""", 0o755)
    lab.write(".config/instep/instep.conf", "nonsense")
    result = lab.run("""mkfifo pipe
        try() {
          echo localhost >pipe &
          echo input | env --block-signal=CHLD --ignore-signal=USR1 bash -c \\
            'PID=$$ exec env "$0" -f pipe -n 2 "" "a b" 2>&- 9</dev/null' $1 | sed 's/..env..//'
          echo "${PIPESTATUS[1]}"
        }
        try $PWD/theirs/mpirun >expected; try mpirun >got; cat got; cmp expected got""",
                     NO_SLURM, INSTEP_ROUTE="nonsense", **observing(lab)).ok()
    assert result.out.startswith("True ") and result.lines[-3:] == [" localhost", "", "7"]
    assert recorded(lab, 1)[0]["outcome"] == "observed"


def test_a_pipe_is_left_to_the_launcher(lab):
    lab.app(MPICH, "report")
    lab.run("mkfifo pipe; echo n2:1 >pipe & mpirun -f pipe ./app; mpirun -f <(echo n1:3) ./app",
            TWO_BY_TWO, **observing(lab, MPICH)).ok()
    assert [line["would"] for line in recorded(lab, 2)] == ["unknown"] * 2


@for_libraries(LIBRARIES[name] for name in ("openmpi", "ompi5", "mpich5", "impi"))
def test_each_launcher_runs_and_is_recorded_once(lab, library):
    lab.app(library, "report")
    variables = observing(lab)
    variables["PATH"] = variables["PATH"].replace(str(lab / "theirs"),
                                                  library.launcher.rpartition("/")[0])
    name = "mpirun.openmpi" if library is OPEN_MPI else "mpirun"
    result = lab.run(f"{name} -n 1 ./app", NO_SLURM, **variables)
    assert result.ok(quiet=False).column("size") == [1] and "instep" not in result.err
    [line] = recorded(lab, 1)
    assert line.items() >= {"outcome": "observed", "would": "launch", "library": library.family,
                            "ranks": "1", "changes": "none", "options": "-n"}.items()


@table("library, arguments, change", {f"{library} {arguments}": (library, arguments, change)
                                      for library, arguments, change in [
    (OPEN_MPI, "-n 3 --map-by node ./app", None),
    # Later launchers refuse this line.
    *[(OPEN_MPI, "--map-by node --pernode ./app", "count")] * DEBIAN_HAS_OPEN_MPI_4,
    (MPICH, "-ppn 1 -n 3 ./app", None),
    (MPICH, "-hosts n2:1,n1:2 ./app", "placement"),
    (MPICH, "-n 1 ./app : ./app", "count"),
]})
def test_the_record_foretells_what_changes(lab, library, arguments, change):
    lab.app(library, "report")
    result = lab.run(f"""mpirun {arguments} >theirs.out
        INSTEP_MODE=launch mpirun {arguments}""",
                     salloc("-w n[1-2] --ntasks-per-node=2"), **observing(lab, library))
    ours = result.ok(quiet=False).column("host")
    theirs = lab.run("cat theirs.out").column("host")
    [line] = [line for line in recorded(lab, 2) if line["outcome"] == "observed"]
    assert (int(line["launchers_ranks"]), int(line["ranks"])) == (len(theirs), len(ours))
    assert {"count", "placement"} & set(line["changes"].split(",")) == {change} - {None}
    assert (ours == theirs) == (change is None)


def test_the_summary_names_changes_and_refusals_but_no_secret(lab):
    lab.app(MPICH, "report")
    variables = observing(lab, MPICH)
    lab.run("""mpirun -n hush -genv TOKEN=confidential ./app private
        mpirun -n quiet ./app; I_MPI_PMI=secretive mpirun ./app""", TWO_BY_TWO, **variables).ok()
    text = str(recorded(lab, 3))
    assert not any(word in text for word in ("hush", "quiet", "TOKEN", "confid", "priva", "secre"))
    summary = lab.run("instep --summarize-record record").ok().out
    for words in ("2  would be refused (1 user)", "1  would change", "1  I_MPI_PMI removed",
                  "2  -n _: _ is not a whole number", "program=app options=-n"):
        assert words in summary
    noisy = "sed 's/^/Jan  1 login /; a sshd[1]: job=1 outcome=other' record/*"
    assert lab.run(f"{noisy} | instep --summarize-record").ok().out == summary
    lab.run("instep --summarize-record site.conf").refused("no line", "site.conf")


def test_neither_a_silent_controller_nor_a_crash_touches_the_launch(lab):
    lab.app(MPICH, "report")
    lab.reusable = False
    launch = lab.start("""echo ready; until [ -e go ]; do sleep 0.05; done
        echo "$(mpirun -launcher fork -n 2 ./app)"; until [ -e release ]; do sleep 0.05; done""",
                       TWO_BY_TWO, **observing(lab, MPICH))
    launch.until_output("ready")
    controller = lab.cluster.daemon("slurmctld")
    lab.cluster.signal(controller, signal.SIGSTOP)
    (lab / "go").touch()
    launch.reported(2)
    [asker] = wait_until(lambda: lab.cluster.named("scontrol"), "the observer's question")
    assert not list((lab / "record").iterdir())
    lab.cluster.signal(asker.parent, signal.SIGSEGV)
    lab.cluster.signal(controller, signal.SIGCONT)
    launch.release().ok()
    assert recorded(lab, 1)[0].items() >= {"would": "unknown", "reason": "instep crashed"}.items()


@table("line, variables, is_ours", {
    "nobody": ("launch_for = user:ada partition:gpu", {}, False),
    "a user": ("launch_for = user:bob, user:ada", {"USER": "ada"}, True),
    "an account": ("launch_for = account:physics", {"SLURM_JOB_ACCOUNT": "physics"}, True),
    "a partition": ("launch_for = partition:gpu", {"SLURM_JOB_PARTITION": "gpu"}, True),
    "a user who asks": ("", {"INSTEP_MODE": "launch"}, True),
    "everybody": ("mode = launch", {}, True),
    "but for one who asks": ("mode = launch", {"INSTEP_MODE": "observe"}, False),
    "a slip": ("mode = lanch", {}, False),
})
def test_instep_is_turned_on_for(lab, line, variables, is_ours):
    lab.write("theirs/mpirun", "#!/bin/sh\necho theirs\n", 0o755)
    result = lab.run("mpirun -n 1 echo ours", NO_SLURM, **observing(lab, more=line), **variables)
    assert result.ok().lines == ["ours" if is_ours else "theirs"]
    assert recorded(lab, 1)[0]["outcome"] == ("launched" if is_ours else "observed")
