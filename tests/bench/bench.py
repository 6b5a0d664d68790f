"""instep's speed beside the other launchers'. See docs/performance.md."""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import median

from measure import HEADER, Contender, FailedRun, compare, errors, report, row
from rig.cluster import SOURCE, SYSTEM_PATH
from rig.libraries import INSTALLED, LIBRARIES, MPICH, OPEN_MPI, SLURM_HAS_PMIX
from stacks import measure_stacks

BUILD = Path(os.environ["INSTEP_BUILD"]).resolve()
DEBIAN_MPICH = LIBRARIES["mpich"]
ROOT_MAY_RUN = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
LINE = b"step 000123 energy -1.234567890123e+02 residual 4.567890e-07 time 0.001234 seconds\n"
SHELL_RANK = "echo $PMI_RANK of $PMI_SIZE"


def instep(*argv, **env):
    return Contender([BUILD / "libexec/instep/mpirun", *argv], env)


def own(library, *argv):
    return Contender([library.launcher, *argv], ROOT_MAY_RUN)


def srun(*argv):
    return Contender(["srun", *argv])


def srun_serves(library):
    return SLURM_HAS_PMIX or library is not OPEN_MPI


def world_of(size):
    return lambda output: output.count(b" size=%d " % size) == size


def shells_of(size):
    return lambda output: len(set(output.splitlines())) == output.count(b"of %d" % size) == size


def compare_output(name, ours, peer, ranks, rounds, target=None):
    """200 MB of lines in all. `ours` and `peer` take the program's words."""
    with tempfile.NamedTemporaryFile() as lines:
        count = 200_000_000 // ranks // len(LINE)
        lines.write(LINE * count)
        lines.flush()
        compare(name, ours("cat", lines.name), peer("cat", lines.name), rounds, target,
                lambda output: output.count(LINE) == count * ranks, timeout=60)


def local(rounds):
    compare("true, 2 ranks / Hydra", instep("--library=mpich", "-n", 2, "true"),
            own(DEBIAN_MPICH, "-n", 2, "true"), 5 * rounds, 0.7)
    compare("true, 2 ranks / Open MPI", instep("--library=openmpi", "-n", 2, "true"),
            own(OPEN_MPI, "-n", 2, "true"), 5 * rounds, 0.5)
    compare("true, 64 ranks / Hydra", instep("--library=mpich", "-n", 64, "true"),
            own(DEBIAN_MPICH, "-n", 64, "true"), 5 * rounds, 0.9)
    for library in INSTALLED:
        hello = ["-n", 2, library.program("probe")]
        compare(f"hello, {library} / its launcher", instep(*hello), own(library, *hello),
                2 * rounds, 1.0, world_of(2))
    compare_output("200 MB of lines / Hydra",
                   lambda *words: instep("--library=mpich", "-n", 2, *words),
                   lambda *words: own(DEBIAN_MPICH, "-n", 2, *words), 2, rounds, 0.8)


def nodes(rounds):
    compare("true / bare srun", instep("--library=mpich", "true"), srun("--mpi=pmi2", "true"),
            5 * rounds, 1.10)
    plugins = {MPICH: "pmi2"}
    if SLURM_HAS_PMIX:
        plugins[OPEN_MPI] = "pmix"
        compare("true, with the PMIx plugin / bare srun", instep("--library=openmpi", "true"),
                srun("--mpi=pmix", "true"), 5 * rounds, 1.10)
    for library, plugin in plugins.items():
        hello = library.program("probe")
        compare(f"hello, {library} / bare srun", instep(hello), srun(f"--mpi={plugin}", hello),
                2 * rounds, 1.05, world_of(3))
    for library in INSTALLED:
        hello = library.program("probe")
        compare(f"hello, {library} / its launcher", instep(hello), own(library, hello), rounds,
                check=world_of(3))


def streams(rounds):
    def ours(*words):
        return instep("--library=mpich", *words)

    def spread(*words):
        return ours("-ppn", 1, "-n", 3, *words)

    compare_output("200 MB of lines / Hydra", spread,
                   lambda *words: own(MPICH, "-ppn", 1, "-n", 3, *words), 3, rounds, 1.0)
    compare_output("200 MB of lines / bare srun", spread,
                   lambda *words: srun("-n3", "--ntasks-per-node=1", *words), 3, 3)
    compare_output("200 MB of lines / Open MPI",
                   lambda *words: instep("--library=openmpi", "-pernode", *words),
                   lambda *words: own(OPEN_MPI, "-pernode", *words), 3, 3)
    with tempfile.NamedTemporaryFile() as data:
        data.truncate(30_000_000)
        many, few = (replace(ours("-ppn", count // 2, "-n", count, "wc", "-c"), input=data.name)
                     for count in (16, 2))
        compare("30 MB of input, 16 ranks / 2 ranks", many, few, 2 * rounds, 1.3,
                lambda output: sorted(output.split()) == [b"0"] * 15 + [b"30000000"])


def farm(_rounds):
    def launches(contender):
        rank = ["sh", "-c", "sleep 1; echo done"]
        return replace(contender, input=numbers.name,
                       argv=["xargs", "-P6", "-I@", *contender.argv, *rank])

    with tempfile.NamedTemporaryFile("w") as numbers:
        print(*range(24), sep="\n", file=numbers, flush=True)
        # Overlapping steps never wait for each other, which is srun at its fastest.
        compare("24 launches of 1 s, 6 at once / bare srun",
                launches(instep("--library=mpich", "-n", 2)),
                launches(srun("--mpi=pmi2", "--overlap", "-N1", "-n2")), 3, 1.05,
                lambda output: output.count(b"done") == 48)


def foresight(rounds):
    """What it costs to be ready for a spawn that never comes."""
    code = "from mpi4py import MPI; print(f' size={MPI.COMM_WORLD.size} ')"
    programs = {"a script": ["--library=mpich", "-n", 1, "sh", "-c", MPICH.program("probe")]}
    if SLURM_HAS_PMIX:
        programs["mpi4py"] = ["-n", 1, "python3", "-c", code]
    for name, words in programs.items():
        compare(f"{name} / the srun route", instep(*words), instep("--route=srun", *words),
                2 * rounds, 1.15, world_of(1))


def one_way_microseconds(launcher, program, size):
    """NetPIPE's time for one message of that size."""
    with tempfile.NamedTemporaryFile("r") as results:
        launcher(program, "-l", size, "-u", size, "-p", 0, "-o", results.name).run()
        megabits_per_second = float(results.read().split()[1])
    return size * 8 / (megabits_per_second * 2**20) * 1e6


def span(times):
    return f"{min(times):.3g} to {max(times):.3g}"


def messages(rounds):
    routes = ["srun", "native", "vendor"] if "SLURM_JOB_ID" in os.environ else ["native"]
    for library, program in [(OPEN_MPI, "NPopenmpi"), (DEBIAN_MPICH, "NPmpich2")]:
        for route in (each for each in routes if each != "srun" or srun_serves(library)):
            launchers = [lambda *words: instep(f"--route={route}", "-n", 2, *words),
                         lambda *words: own(library, "-n", 2, *words)]
            for name, size in [("8 B", 8), ("1 MiB", 2**20)]:
                title = f"{name}, {library}, {route} / its launcher"
                with row(title):
                    ours, theirs = zip(*([one_way_microseconds(each, program, size)
                                          for each in launchers] for _ in range(rounds)))
                    report(title, median(ours), median(theirs), "us",
                           note=f"runs span {span(ours)}, the peer's {span(theirs)}")


def plans(rounds):
    def dry_run(count):
        return instep("--dry-run", "--library=mpich", "true", SLURM_JOB_ID="999999",
                      SLURM_JOB_NODELIST=f"n[00001-{count:05}]",
                      SLURM_JOB_CPUS_PER_NODE=f"128(x{count})",
                      SLURM_TASKS_PER_NODE=f"128(x{count})")

    compare("plan 10,000 nodes / 1,000 nodes", dry_run(10_000), dry_run(1000), rounds, 10,
            lambda output: b"--ntasks=1280000" in output)


def wide(rounds):
    compare("512 shells / bare srun", instep("--library=mpich", "sh", "-c", SHELL_RANK),
            srun("--mpi=pmi2", "sh", "-c", SHELL_RANK), rounds, 1.15, shells_of(512), 120)
    client = [DEBIAN_MPICH.program("pmi2_client"), 16]
    compare("512 PMI-2 clients / bare srun", instep("--library=mpich", *client),
            srun("--mpi=pmi2", *client), 3, check=world_of(512), timeout=120)


def stacks(rounds):
    measure_stacks(BUILD / "bin/instep", rounds)


def many(_rounds):
    # Hydra hangs with this many of Slurm's PMI-2 clients, so they have no peer.
    clients = instep("--library=mpich", "-n", 1000, DEBIAN_MPICH.program("pmi2_client"))
    with row("1,000 PMI-2 clients"):
        memory = clients.inspect(world_of(1000), 60)
        report("1,000 PMI-2 clients", 1000 * median(clients.run(timeout=60) for _ in range(3)),
               None, "ms", memory=(memory, None))
    shells = ["-n", 1000, "sh", "-c", SHELL_RANK]
    compare("1,000 shells / Hydra", instep("--library=mpich", *shells), own(DEBIAN_MPICH, *shells),
            3, check=shells_of(1000), timeout=60)


def agents(_rounds):
    """Simulated agents on real connections, with 128 ranks each."""
    for count in (1000, 10_000):
        name = f"{count:,} agents"
        with row(name):
            ran = subprocess.run([BUILD / "tests/bench/many_agents", str(count), "128"],
                                 timeout=120, capture_output=True, stdin=subprocess.DEVNULL)
            if ran.returncode or ran.stdout.count(b"\n") != 128 * count:
                raise FailedRun(f"many_agents ended with {ran.returncode}: {ran.stderr!r}")
            figures = dict(line.split("=") for line in ran.stderr.decode().split())
            report(name, int(figures["peak_kB"]) / 1024, None, "MB",
                   note=f"{figures['descriptors']} descriptors; the target is 300 MB")


# Each group: its title, its function, the lab's settings, and the job to run in.
GROUPS = {
    "local": ("No Slurm", local, None, None),
    "nodes": ("Three nodes, a rank on each", nodes, {}, "-N3 -n3"),
    "streams": ("Output and input on three nodes", streams, {}, "-N3 --ntasks-per-node=8"),
    "farm": ("Launches of two ranks in a job of twelve", farm, {}, "-N3 --ntasks-per-node=4"),
    "spawn": ("One rank in a job of four, on one node", foresight, {}, "-N1 -n4"),
    "spawn-nodes": ("One rank in a job of four, on two nodes", foresight, {},
                    "-N2 --ntasks-per-node=2"),
    "messages": ("Messages between two ranks, no Slurm", messages, None, None),
    "job-messages": ("Messages in a one-node job", messages, {"LAB_CPUS": "real"}, "-N1 -n2"),
    "plans": ("Planning, 128 ranks on each node", plans, {}, None),
    "wide": ("32 nodes", wide, {"LAB_NODES": "32", "LAB_CPUS": "16"}, "-N32 -n512"),
    "agents": ("The launcher's peak memory", agents, {}, None),
    "stacks": ("Stacks on 32 nodes", stacks, {"LAB_NODES": "32", "LAB_CPUS": "16"}, "-N32 -n512"),
    "many": ("One node, no Slurm", many, None, None),
}


def run_group(name, rounds):
    title, _, lab, job = GROUPS[name]
    print(f"\n{title}", flush=True)
    command = [sys.executable, __file__, "--here", f"--rounds={rounds}", name]
    env = {key: os.environ[key] for key in ("PYTHONPATH", "LAB_CACHE", "HOME") if key in os.environ}
    env |= {"PATH": SYSTEM_PATH, "INSTEP_BUILD": str(BUILD), "PYTHONDONTWRITEBYTECODE": "1"}
    if job:
        # On the job's first node, where a batch script would be.
        with tempfile.TemporaryDirectory() as directory:
            return subprocess.run(
                [SOURCE / "tests/lab/cluster", Path(__file__).with_name("in-batch"), directory, job,
                 *command], env=env | lab).returncode
    cluster = [] if lab is None else [SOURCE / "tests/lab/cluster"]
    return subprocess.run([*cluster, *command], env=env | (lab or {})).returncode


def main():
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=", ".join(GROUPS))
    parser.add_argument("--rounds", type=int, default=10, help="more for steadier medians")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")
    if options.here:
        GROUPS[options.groups[0]][1](options.rounds)
        return 1 if errors else 0
    print(HEADER)
    return max(run_group(name, options.rounds) for name in options.groups or GROUPS)


if __name__ == "__main__":
    sys.exit(main())
