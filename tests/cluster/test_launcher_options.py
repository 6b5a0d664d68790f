"""Whatever starts ranks under a library's own launcher starts as many under instep.

The lines are each launcher's options, and inputs/loose_lines.txt.
"""

import re

import pytest

from rig import LIBRARIES, SOURCE, salloc
from rig.routes import table

OPTION_LISTS = {"openmpi": "openmpi4", "ompi5": "openmpi5", "mpich": "mpich4", "mpich5": "mpich5",
                "mvapich4": "mvapich4", "impi": "intel"}
FILES = {
    "hosts": "n1\nn2\n",
    "addresses": "10.77.0.1\n10.77.0.2\n",
    "aliases": "n1-ib0\nn2-ib0\n",
    "suffixed": "n1:1x\nn2:\n",
    "counted": "n1 1\nn2 1\n",
    "worded": "n1 slots=1 sockets=1 planet=2\nn2 slots=1 user=me\n",
    "two_a_line": "n1 n2\n",
    "zero_first": "n1:0\nn2:2\n",
    "tune": "-x TEST_A=1\n",
    "apps": "-n 2 ./app\n",
    "ranks": "rank 0=n1 slot=0\n",
}
WRAPPERS = {"bare": 'exec "$@"\n', "bare_with_nul": 'exec "$@"\n\0\n'}

# Where instep differs on purpose, for any library whose launcher takes the line.
INTENDED = {
    **dict.fromkeys(["-n four", "--stdin 99", "--mca btl=self,tcp x",
                     "--bind-to core:overload-allowed:planet"],
                    "a slip that the launcher passes over in silence is refused"),
    **dict.fromkeys(["-N 2 --pernode", "--map-by slot:oversubscribe,nooversubscribe"],
                    "a contradiction is refused"),
    **dict.fromkeys(["--map-by node --pernode", "--map-by node -N 1",
                     "--map-by socket --npernode 1"],
                    "Open MPI 4 ignores a count for each node beside --map-by; instep honours it"),
    **dict.fromkeys(["-wdir x", "-gwdir x"],
                    "Intel's launcher stays where it is; ranks would write to the wrong directory"),
    "--cpu-set 0-1": "Open MPI 5 counts the range as one CPU; 0,1 gives two ranks under both",
    "-n 2 -output-from ''": "Hydra takes the empty value for rank 0, and drops the other output",
    "-n 1 ./app :": "a program with no count gets the slots that are left, not all of them again",
}

SCRIPT = r"""
try() {
  timeout -k 1 5 bash -c "$2" </dev/null >log/$n.$1 2>&1
  local status=$?
  echo "status=$status" >>log/$n.$1
  # A launcher that failed may leave a step, for which the next would wait.
  ((status == 0)) || squeue --steps --noheader --format=%i | xargs -r scancel --signal=KILL
}
n=0
while read -r variable && read -r line; do
  try theirs "PATH=/usr/bin $variable exec $THEIRS $line"
  grep -qx status=0 log/$n.theirs && try ours "$variable exec mpirun $line"
  n=$((n + 1))
done <lines
"""


def options_of(name):
    path = SOURCE / f"tests/unit/cli/launcher_options/{OPTION_LISTS[name]}.txt"
    for line in path.read_text().splitlines():
        if not line.startswith("#"):
            yield re.sub(" a$", " n1", re.sub("(timeout.)1$", r"\g<1>60", line))


def loose_lines_of(name):
    section = []
    for line in (SOURCE / "tests/cluster/inputs/loose_lines.txt").read_text().splitlines():
        if line.startswith("["):
            section = line.strip("[]").split()
        elif {name, "all", "variables"} & set(section):
            yield line


def outcome(path):
    """The status, and the sizes that the ranks report, however their lines are labelled."""
    text = path.read_text(errors="replace")
    return text.rpartition("status=")[2].strip(), re.findall(r"rank=\d+ size=(\d+)", text)


def a_sample_of(name):
    return list(loose_lines_of(name))[::12]


@table("name", {name: name for name in ("openmpi", "mpich5")})
def test_a_sample_of_the_lines(boot, name):
    compare(boot, name, a_sample_of)


@pytest.mark.long
@pytest.mark.timeout(900)
@table("name, source", {f"{name}-{source.__name__}": (name, source)
                        for source in (options_of, loose_lines_of) for name in OPTION_LISTS
                        if source is options_of or name not in ("mpich", "mvapich4")})
def test_every_line_that_works_there_works_here(boot, name, source):
    compare(boot, name, source)


def compare(boot, name, source):
    lab, library = boot(nodes=2, cpus="real"), LIBRARIES[name]
    lab.app(library, "report")
    for file, text in (FILES | WRAPPERS).items():
        lab.write(file, text, 0o755 if file in WRAPPERS else 0o644)
    for directory in "log", "sub":
        (lab / directory).mkdir(0o777)
        (lab / directory).chmod(0o777)
    lines = list(source(name))
    lab.write("lines", "".join(
        f"{line}\n-n 2 ./app\n" if line[0].isupper()
        else f"\n{line}{'' if line.endswith(' apps') else ' $PWD/app'}\n" for line in lines))
    lab.start(SCRIPT, salloc("-N2 --ntasks-per-node=2"), THEIRS=library.launcher,
              OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1").wait(850)
    compared, faults = 0, []
    for number, line in enumerate(lines):
        theirs = outcome(lab / f"log/{number}.theirs")
        if theirs[0] != "0" or not theirs[1]:
            continue
        compared += 1
        log = lab / f"log/{number}.ours"
        if (ours := outcome(log)) != theirs and line not in INTENDED:
            faults.append(f"{line}: {len(theirs[1])} ranks there, {len(ours[1])} here: "
                          + log.read_text(errors="replace")[:200])
    print(f"{name}: {compared} of {len(lines)} lines start ranks under its launcher")
    assert compared > len(lines) / 4 and not faults, "\n".join(faults)
