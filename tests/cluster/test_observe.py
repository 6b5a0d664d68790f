"""With `mode = observe`, mpirun is the library's launcher, and instep only keeps a record."""

import json
import shlex
import signal

import pytest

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
    "a slip in the key": ("mode = launch\nmdoe = observe", {}, False),
    "a slip in the line": ("mode = launch\nmode: observe", {}, False),
})
def test_instep_is_turned_on_for(lab, line, variables, is_ours):
    lab.write("theirs/mpirun", "#!/bin/sh\necho theirs\n", 0o755)
    result = lab.run("mpirun -n 1 echo ours", NO_SLURM, **observing(lab, more=line), **variables)
    assert result.ok().lines == ["ours" if is_ours else "theirs"]
    assert recorded(lab, 1)[0]["outcome"] == ("launched" if is_ours else "observed")


# Each says that it ran, and then looks for the launcher in a way of its own.
SECOND = '"$(type -ap mpirun | sed -n 2p)" "$@"'
ANY_OTHER = '"$(type -ap mpirun | grep -vx "$0" | head -1)" "$@"'


@table("mode", {"observe": {}, "bypass": {"INSTEP_BYPASS": "1"}})
@table("order, call", {
    "before instep": ("{wrapper}:{shims}", f"exec {SECOND}"),
    "before and after it": ("{wrapper}:{shims}:{wrapper}", f"exec {ANY_OTHER}"),
    "after instep": ("{shims}:{wrapper}", f"exec {ANY_OTHER}"),
    "after instep, as its parent": ("{shims}:{wrapper}", f"timeout 60 {ANY_OTHER}; exit"),
})
def test_a_wrapper_that_calls_instep_runs_once(lab, order, call, mode):
    lab.app(MPICH, "report")
    lab.write("wrapper/mpirun", f"""#!/bin/bash
        echo wrapped >>calls; [ $(wc -l <calls) -lt 5 ] || exit 9
        {call}""", 0o755)
    variables = observing(lab, MPICH)
    shims, rest = variables["PATH"].split(":", 1)
    variables["PATH"] = order.format(wrapper=lab / "wrapper", shims=shims) + ":" + rest
    lab.run("mpirun -n 2 ./app", NO_SLURM, **variables, **mode).world(2)
    assert (lab / "calls").read_text() == "wrapped\n" and len(recorded(lab, 1)) == 1


def test_a_launch_in_a_rank_goes_through_the_wrapper_again(lab):
    lab.app(MPICH, "report")
    lab.write("wrapper/mpirun", f"#!/bin/bash\necho wrapped >>calls\n{ANY_OTHER}; exit", 0o755)
    variables = observing(lab, MPICH)
    variables["PATH"] = variables["PATH"].replace(":", f":{lab / 'wrapper'}:", 1)
    lab.run("timeout 20 mpirun -n 1 mpirun -n 2 ./app", NO_SLURM, **variables).world(2)
    assert (lab / "calls").read_text() == "wrapped\n" * 2 and len(recorded(lab, 2)) == 2


def test_a_wrapper_with_no_launcher_behind_it_is_refused(lab):
    lab.write("theirs/mpirun", f"#!/bin/bash\nexec {ANY_OTHER}", 0o755)
    variables = observing(lab) | {"PATH": f"{lab.environment(NO_SLURM)['PATH']}:{lab / 'theirs'}"}
    lab.run("timeout 20 mpirun true", NO_SLURM, **variables).refused("mpirun", status=127)


def test_a_report_and_an_explanation_come_before_the_librarys_launch(lab):
    lab.app(OPEN_MPI, "report")
    result = lab.run("mpirun --report r -n 2 --explain ./app", salloc("-N1 -n2"),
                     **observing(lab, OPEN_MPI)).world(2, quiet=False)
    assert "2 ranks on 1 node" in result.says("observe mode").err
    assert json.loads((lab / "r").read_text())["outcome"][1].endswith(":2")
    [line] = recorded(lab, 1)
    assert (line["outcome"], line["would"]) == ("observed", "launch")


@table("line, theirs, words", {
    "without effect": ("--summary -n 2 --grace 3 a --summary : --ROUTE=srun b",
                       "-n 2 a --summary : b", ["--summary, --grace, --route", "no effect"]),
    "beside an unknown option": ("--unheard-of --report=r a", "--unheard-of a",
                                 ["no plan", "--unheard-of"]),
    "with a pipe": ("--report r -f /dev/stdin a", "-f /dev/stdin a", ["/dev/stdin is a pipe"]),
    "with nowhere to write": ("--report /proc/r -n 1 true", "-n 1 true", ["cannot write"]),
})
def test_the_launcher_gets_the_line_without_insteps_options(lab, line, theirs, words):
    lab.write("theirs/mpirun", '#!/bin/sh\necho "$*"; cat\n', 0o755)
    result = lab.run(f"echo input | mpirun {line}", NO_SLURM, **observing(lab))
    assert result.ok(quiet=False).says(*words).lines == [theirs, "input"]
    assert (lab / "r").exists() == ("=r " in line or " r " in line)


def test_a_command_that_starts_nothing_starts_nothing_in_observe_mode(lab):
    lab.write("theirs/mpirun", '#!/bin/sh\necho theirs "$@"\n', 0o755)
    variables = observing(lab)
    for line, words in {"-n 1 --dry-run --report r true": "instep starts", "--replay r": "instep s",
                        "--doctor true": "0 faults"}.items():
        result = lab.run(f"mpirun {line}", NO_SLURM, **variables).ok(quiet=False)
        assert words in result.out and "theirs" not in result.out
    for line in ("--version", "--help", "--do-not-launch true"):
        assert lab.run(f"mpirun {line}", NO_SLURM, **variables).ok().lines == [f"theirs {line}"]


@pytest.mark.parametrize("name, job, line", [
    ("openmpi", "-N2 --ntasks-per-node=2", ""), ("openmpi", "-N2 --ntasks-per-node=2", "-n 4"),
    ("openmpi", "-n1 -c2", ""), ("mpich5", "-n1 -c2", ""), ("impi", "-N1 -n2", "-n 1"),
    pytest.param("openmpi", "-n1 -c2", "--bind-to none", marks=pytest.mark.long),
    pytest.param("mpich5", "-N1 -n2", "", marks=pytest.mark.long),
    pytest.param("ompi5", "--exclusive", "-n 1", marks=pytest.mark.long),
    pytest.param("mvapich4", "-N1 -n2", "", marks=pytest.mark.long),
    pytest.param("impi", "-n1 -c2", "", marks=pytest.mark.long),
])
def test_the_record_foretells_other_cpus(boot, name, job, line):
    lab = boot(cpus="real", nodes=2)
    lab.app(LIBRARIES[name], "report")
    variables = observing(lab)
    launcher = LIBRARIES[name].launcher
    ours = lab.run(f"""PATH=${{PATH/$PWD\\/theirs/{launcher.rpartition("/")[0]}}}
        {"mpirun.openmpi" if name == "openmpi" else "mpirun"} {line} ./app >theirs.out
        INSTEP_MODE=launch mpirun {line} ./app""", salloc(job), **variables).ok(quiet=False)
    theirs = lab.run("cat theirs.out")
    theirs.world(ours.ranks[0]["size"])
    [changes] = [each["changes"] for each in recorded(lab, 2) if each["outcome"] == "observed"]
    assert ("binding" in changes) == (ours.column("cpus") != theirs.column("cpus")), (ours, theirs)
