"""instep's speed beside the other launchers'. See docs/performance.md."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from commands import measure_commands
from measure import HEADER, Contender, FailedRun, compare, errors, report, row
from rig.cluster import SOURCE, SYSTEM_PATH
from rig.libraries import INSTALLED, LIBRARIES, MPICH, OPEN_MPI, SLURM_HAS_PMIX
from stacks import measure_stacks

BUILD = Path(os.environ["INSTEP_BUILD"]).resolve()
DEBIAN_MPICH = LIBRARIES["mpich"]
ROOT_MAY_RUN = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
LINE = b"step 000123 energy -1.234567890123e+02 residual 4.567890e-07 time 0.001234 seconds\n"
SHELL_RANK = "echo $PMI_RANK of $PMI_SIZE"
# For a short run: on one machine, and on three nodes.
TARGETS = {"ompi5": (0.2, 0.25), "mpich5": (0.3, 0.4), "openmpi": (0.4, 0.5), "impi": (0.6, 0.7),
           "mvapich4": (1.0, 1.0), "mpich": (None, None)}
# Debian's MPICH 4.0 mostly hangs in MPI_Finalize on three nodes, under any launcher.
ON_NODES = [library for library in INSTALLED if library is not DEBIAN_MPICH]


def instep(*argv, **env):
    return Contender([BUILD / "libexec/instep/mpirun", *argv], env)


def own(library, *argv):
    return Contender([library.launcher, *argv], ROOT_MAY_RUN)


def srun(*argv):
    return Contender(["srun", *argv])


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
            own(DEBIAN_MPICH, "-n", 2, "true"), 5 * rounds)
    compare("true, 2 ranks / Open MPI", instep("--library=openmpi", "-n", 2, "true"),
            own(OPEN_MPI, "-n", 2, "true"), 5 * rounds, 0.5)
    compare("true, 64 ranks / Hydra", instep("--library=mpich", "-n", 64, "true"),
            own(DEBIAN_MPICH, "-n", 64, "true"), 5 * rounds, 0.9)
    for library in INSTALLED:
        hello = ["-n", 2, library.program("short_run")]
        compare(f"hello, {library} / its launcher", instep(*hello), own(library, *hello),
                rounds, TARGETS[library.name][0], world_of(2))
    compare_output("200 MB of lines / Hydra",
                   lambda *words: instep("--library=mpich", "-n", 2, *words),
                   lambda *words: own(DEBIAN_MPICH, "-n", 2, *words), 2, rounds, 0.7)


def nodes(rounds):
    for library in ON_NODES:
        hello = library.program("short_run")
        compare(f"hello, {library} / its launcher", instep(hello), own(library, hello), rounds,
                TARGETS[library.name][1], world_of(3))


def steps(rounds):
    ours = instep("--library=mpich", "true")
    compare("true / Hydra", ours, own(MPICH, "true"), 3 * rounds, 1.1)
    compare("true / srun --mpi=pmi2", ours, srun("--mpi=pmi2", "true"), 3 * rounds, 0.6)
    if SLURM_HAS_PMIX:
        compare("true / srun --mpi=pmix", ours, srun("--mpi=pmix", "true"), 3 * rounds, 0.5)


def probing(rounds):
    """As on nodes with a fabric, where no probe is skipped."""
    size = int(os.environ.get("SLURM_NTASKS", 8))
    for library in ON_NODES:
        is_open_mpi = library.family == "openmpi"
        hello = [*["--oversubscribe", "--bind-to", "none"] * is_open_mpi, "-n", size,
                 library.program("short_run")]
        compare(f"hello, {library} / its launcher", instep(*hello, INSTEP_SKIP_PROBES="no"),
                own(library, *hello), rounds, 0.9 if is_open_mpi else 1.0, world_of(size))


def ensemble(_rounds):
    def in_pairs(contender):
        return replace(contender, input=numbers.name,
                       argv=["xargs", "-P2", "-I@", *contender.argv, library.program("short_run")])

    with tempfile.NamedTemporaryFile("w") as numbers:
        print(*range(200), sep="\n", file=numbers, flush=True)
        for library in (OPEN_MPI, LIBRARIES["ompi5"], MPICH):
            plugin = "pmix" if library.family == "openmpi" else "pmi2"
            peers = {"srun --exact": srun(f"--mpi={plugin}", "--exact", "-N1", "-n2"),
                     "its launcher": own(library, "-n", 2)}
            with row(f"200 runs, {library}"):
                started = time.perf_counter()
                in_pairs(instep("-n", 2)).inspect(lambda out: out.count(b" size=2 ") == 400, 600)
                ours = time.perf_counter() - started
                for name, peer in peers.items():
                    report(f"200 runs, {library} / {name}", ours, in_pairs(peer).run(timeout=900),
                           "s", 0.5)


def python(_rounds):
    """Python's start is part of it, as in a project's tests."""
    code = "from mpi4py import MPI; print(f' size={MPI.COMM_WORLD.allreduce(1)} ')"
    words = ["-n", 2, "python3", "-c", code]
    compare("mpi4py hello / its launcher", instep(*words), own(OPEN_MPI, *words), 10,
            check=world_of(2))


def commands(rounds):
    measure_commands(BUILD / "bin/instep", rounds)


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


def span(times):
    return f"{min(times):.3g} to {max(times):.3g}"


def one_way_microseconds(launcher):
    with tempfile.TemporaryFile() as output:
        launcher.run(output=output, timeout=60)
        output.seek(0)
        return float(re.search(rb"microseconds=(\S+)", output.read())[1])


def messages(rounds):
    for library in INSTALLED:
        for name, size in [("8 B", 8), ("1 MiB", 2**20)]:
            words = ["-n", 2, library.program("short_run"), size]
            title = f"{name}, {library} / with every probe"
            with row(title):
                both = [instep(*words), instep(*words, INSTEP_SKIP_PROBES="no")]
                ours, theirs = zip(*(map(one_way_microseconds, both) for _ in range(rounds)))
                report(title, median(ours), median(theirs), "us",
                       note=f"runs span {span(ours)}, the peer's {span(theirs)}")


def plans(rounds):
    def dry_run(count):
        return instep("--dry-run", "--route=srun", "--library=mpich", "true", SLURM_JOB_ID="999999",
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
    """Simulated agents on real connections, with 128 ranks each that bring 300 bytes to a fence."""
    for count in (100, 200, 1000):
        name = f"{count:,} agents, CPU time"
        with row(name):
            ran = subprocess.run([BUILD / "tests/bench/many_agents", str(count), "128", "300"],
                                 timeout=600, capture_output=True, stdin=subprocess.DEVNULL)
            if ran.returncode or ran.stdout.count(b"\n") != 128 * count:
                raise FailedRun(f"many_agents ended with {ran.returncode}: {ran.stderr!r}")
            figures = dict(re.findall(r"^(\w+)=(.*)", ran.stderr.decode(), re.M))
            report(name, float(figures["cpu_seconds"]), None, "s",
                   memory=(int(figures["peak_kB"]) / 1024, None),
                   note=f"{int(figures['sent']) / 1e9:.3g} GB sent")
    with row("a rank's memory"):
        report("a PMIx client among 128,000", pmix_client_megabytes(), None, "MB")


def pmix_client_megabytes():
    """Only this host's ranks start. The others' remote shell just waits."""
    with tempfile.TemporaryDirectory() as directory:
        hosts, shell = Path(directory, "hosts"), Path(directory, "shell")
        hosts.write_text("localhost slots=1\n" + "".join(f"h{i} slots=128\n" for i in range(1000)))
        shell.write_text("#!/bin/sh\nexec sleep 60\n")
        shell.chmod(0o755)
        launch = instep("--mca", "plm_rsh_agent", shell, "--hostfile", hosts,
                        OPEN_MPI.program("pmix_memory"), INSTEP_WORKAROUND_OFF="dead_ends")
        with launch.start(stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            line = process.stdout.readline()
            process.terminate()
    if not line.startswith(b"size=128001 "):
        raise FailedRun(f"the client printed {line!r}")
    return int(line.rpartition(b"=")[2]) / 1024


# Each group: its title, its function, the lab's settings, and the job to run in.
GROUPS = {
    "local": ("No Slurm", local, None, None),
    "nodes": ("Three nodes, a rank on each", nodes, {}, "-N3 -n3"),
    "streams": ("Output and input on three nodes", streams, {}, "-N3 --ntasks-per-node=8"),
    "farm": ("Launches of two ranks in a job of twelve", farm, {}, "-N3 --ntasks-per-node=4"),
    "steps": ("Three nodes of eight ranks", steps, {}, "-N3 --ntasks-per-node=8"),
    "probing": ("Eight ranks with no probe skipped, no Slurm", probing, None, None),
    "probing-nodes": ("The same on each of two nodes", probing, {}, "-N2 --ntasks-per-node=8"),
    "ensemble": ("Short runs of two ranks, two at a time", ensemble, {}, "-N2 --ntasks-per-node=2"),
    "python": ("Python, no Slurm",  python, None, None),
    "messages": ("Messages between two ranks, no Slurm", messages, None, None),
    "node-messages": ("Messages between two nodes", messages, {}, "-N2 -n2"),
    "commands": ("Other commands", commands, {}, "-N2 -n2"),
    "wide-commands": ("The same on 32 nodes", commands, {"LAB_NODES": "32"}, "-N32 -n32"),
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
