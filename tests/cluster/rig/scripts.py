"""Generates batch scripts, and says what differs between two launchers that run the same one."""

import random
import re
from dataclasses import dataclass

from .lab import NO_SLURM, Where, salloc, sbatch
from .libraries import Library
from .result import records

PATIENCE = 25  # seconds, after which a launcher is taken to hang
HUNG = "hangs"

# Each has room for the ranks that follow it.
PLACES = [(NO_SLURM, 1), (NO_SLURM, 2), (sbatch("-N1 -n2 -w n1"), 2),
          (sbatch("-N1 -n2 -c2 -w n1"), 2), (sbatch("-N1 --exclusive -w n1"), 2),
          (sbatch("-N2 --ntasks-per-node=1 -w n1,n2"), 2),
          (sbatch("-N2 --ntasks-per-node=2 -w n1,n2"), 1),
          (salloc("-N3 --ntasks-per-node=1"), 3), (salloc("-N2 --ntasks-per-node=2 -w n1,n2"), 4)]
SET_UP = ["", "", "umask 027", "ulimit -Ss 4096", "ulimit -Sn 512", "ulimit -Sc 0", "cd sub",
          "export TEST_A='two words' TEST_EMPTY=", "export OMP_NUM_THREADS=1", "set -e"]
# These become the launcher, so a signal to the script's child reaches it.
AROUND_MPIRUN = ["", "", "", "nice -n 5", "env TEST_B=1", "nohup", "ionice -c 3", "stdbuf -oL",
                 "setarch -R", "chrt --batch 0"]
PARENTS_OF_MPIRUN = ["timeout 600", "/usr/bin/time -o /dev/null", "setsid -w", "./parent",
                     "strace -f -e trace=none -o /dev/null", "./mounting"]
AROUND_RANK = ["", "", "", "env TEST_C=2", "nice -n 2", "./becoming", "stdbuf -oL"]
PARENTS_OF_RANK = ["timeout 600", "./parent", "python3 parent.py"]
ENDINGS = ["before exit 3", "before exit 0", "during exit 3", "during exit 0", "during raise 11",
           "during raise 9", "during abort 7", "during abort 0", "after exit 3", "after raise 6"]
STREAMS = ["</dev/null >out 2>err", "</dev/null >out 2>&1", "<data >out 2>err",
           "< <(cat data) >out 2>err", "</dev/null > >(cat >out) 2>err",
           "</dev/null >>out 2> >(cat >err)"]
OPTIONS = {"openmpi": ["", "", "", "--bind-to none", "-x TEST_D=4", "--tag-output",
                       "--mca orte_abort_on_non_zero_status 0"],
           "ompi5": ["", "", "", "--bind-to none", "-x TEST_D=4", "--map-by node",
                     "--runtime-options error-nonzero-status=false"]}
HYDRAS_OPTIONS = ["", "", "", "-genv TEST_D 4", "-l", "-ppn 1"]

FILES = {
    "becoming": '#!/bin/sh\nexec "$@"\n',
    "parent": '#!/bin/sh\n"$@"\nexit $?\n',
    "parent.py": "import subprocess, sys\n"
                 "sys.exit(abs(subprocess.call(sys.argv[1:], close_fds=False)))\n",
    "mounting": """#!/bin/sh
        exec unshare --map-current-user --keep-caps --mount sh -c \\
          'mount --bind mounted tree && exec setpriv --inh-caps=-all "$@"' - "$@"\n""",
    "data": "a line\n" * 200 + "no newline",
    "tree/version": "host\n",
    "mounted/version": "mounted\n",
}
INHERITED = ["size", "host", "cwd", "terminals", "umask", "nice", "limit_stack", "limit_core",
             "tree", "policies", "OMP_NUM_THREADS", "SLURM_NTASKS", "SLURM_NNODES",
             "SLURM_CPUS_PER_TASK", "TEST_A", "TEST_B", "TEST_C", "TEST_D", "TEST_EMPTY"]


@dataclass
class Script:
    library: Library
    where: Where
    ranks: int
    set_up: str
    around_mpirun: str
    options: str
    around_rank: str
    uses_mpi: bool
    who: str
    ending: str
    streams: str
    signal: str
    catches: bool

    @classmethod
    def drawn(cls, seed, libraries):
        draw = random.Random(seed)
        library = draw.choice(libraries)
        where, ranks = draw.choice(PLACES)
        kind = draw.choice(["healthy", "ending", "ending", "signal"])
        uses_mpi = draw.random() < 0.7
        has_parents = kind != "signal"
        around_mpirun = draw.choice(AROUND_MPIRUN + PARENTS_OF_MPIRUN * has_parents)
        # strace would wait for the reader that the shell has made its child.
        streams = [each for each in STREAMS if ">(" not in each or "strace" not in around_mpirun]
        return cls(
            library, where, ranks, draw.choice(SET_UP), around_mpirun,
            draw.choice(OPTIONS.get(library.name, HYDRAS_OPTIONS)),
            draw.choice(AROUND_RANK + PARENTS_OF_RANK * has_parents), uses_mpi,
            draw.choice(["all", *map(str, range(ranks))]) if kind == "ending" else "none",
            draw.choice([each for each in ENDINGS
                         if uses_mpi or not re.search("abort|before", each)]),
            draw.choice(streams),
            draw.choice(["TERM", "INT", "USR1", "USR2"]) if kind == "signal" else "",
            draw.random() < 0.7)

    def text(self, launcher):
        variables = ["SHOW='*'", f"ACTOR_WORKS={0 if self.who == 'none' else 3500}"]
        if "data" in self.streams and self.who == "none":
            variables.append("ACTOR_READS=1")
        if self.signal:
            variables.append(f"ACTOR_{'CATCHES' if self.catches else 'WAITS'}=1")
        sender = (f"until [ $(ls caught.* | wc -l) = {self.ranks} ]; do sleep 0.05; done "
                  f"2>/dev/null; kill -{self.signal} $launch")
        return "\n".join([
            f"export {' '.join(variables)}", self.set_up, "set -m",
            "echo ${SLURM_NTASKS-None} ${SLURM_NNODES-None} >counts",
            f"{self.around_mpirun} {launcher} {self.options} -n {self.ranks} {self.around_rank} "
            f"./actor {'mpi' if self.uses_mpi else 'serial'} {self.who} {self.ending} "
            f"{self.streams} &",
            "launch=$!; set +me", sender if self.signal else "",
            "wait $launch; status=$?; wait; exit $status"])

    def observe(self, lab, launcher):
        """What the script leaves, as {aspect: value}."""
        directory = lab / ("sub" if self.set_up == "cd sub" else "")
        for name, text in FILES.items():
            lab.write(directory / name, text, 0o755)
        directory.chmod(0o777)
        lab.app(self.library, "actor", directory / "actor")
        ours, _, rest = lab.environment(self.where)["PATH"].partition(":")
        path = f"{lab.launcher_directory(self.library)}:{rest}"
        launch = lab.start(self.text(launcher), self.where, OMPI_ALLOW_RUN_AS_ROOT="1",
                           OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
                           PATH=f"{ours}:{path}" if launcher == "mpirun" else path)
        status = launch.status_within(PATIENCE)
        lab.reusable &= status is not None
        return _aspects(directory, HUNG if status is None else status)


def _aspects(directory, status):
    def read(pattern):
        return {path.name: path.read_text(errors="replace")
                for path in sorted(directory.glob(pattern))}

    seen = {"status": status, "finished": sorted(read("done.*")), "caught": read("caught.*"),
            "input": {name: len(text) for name, text in read("input.*").items()},
            "counts": "".join(read("counts").values()).split(),
            "messages": "".join(read("err").values()) or "".join(read("out").values())}
    for name, text in read("[oe][ur][tr]").items():
        seen[name] = sorted(re.findall(r"<\w+ \d>", text))
    for rank in records("".join(read("report.*").values()), "rank"):
        rank["cwd"] = rank["cwd"].replace(str(directory), ".")
        seen |= {f"{field} of {rank['rank']}": rank.get(field) for field in INHERITED}
    return seen


def differing(theirs, ours):
    """The aspects that differ. A rank that one launcher ended before it could report is none."""
    return {aspect for aspect in theirs.keys() & ours.keys()
            if aspect != "messages" and theirs[aspect] != ours[aspect]}
