"""A user's directory on a cluster, and the scripts that run in it."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from .cluster import CACHE, PATIENCE, SLURM_CONF, SOURCE, Cluster, Shape, wait_until
from .result import Result

AS_ORDINARY_USER = ["/usr/bin/setpriv", "--reuid=lab", "--regid=lab", "--clear-groups"]
SLURM_COMMANDS = ("srun", "salloc", "sbatch", "scontrol", "scancel", "squeue", "sinfo", "sacct")
LAUNCHERS = ("mpirun", "mpiexec", "orterun", "prterun", "hydra_")


@dataclass(frozen=True)
class Where:
    """How a script is started."""

    kind: str
    options: str = ""
    env: dict = field(default_factory=dict)


def salloc(options, **env):
    """On the login node, holding an allocation."""
    return Where("salloc", options, env)


def sbatch(options, **env):
    """As a batch script. It starts a second or two later than under salloc."""
    return Where("sbatch", options, env)


LOGIN = Where("login")
NO_SLURM = Where("no-slurm")  # PATH has neither Slurm nor any MPI's launcher


class Workshop:
    """What the tests of one process share: an install of instep, and the running clusters.

    It lives outside /tmp and any home directory, so that every node and user can reach it.
    """

    def __init__(self):
        assert os.geteuid() == 0, "the cluster's namespaces need root"
        os.umask(0o022)
        (CACHE / "work").mkdir(parents=True, exist_ok=True)
        self.directory = Path(tempfile.mkdtemp(dir=CACHE / "work"))
        self.directory.chmod(0o755)
        self.build = Path(os.environ.get("INSTEP_BUILD", SOURCE / "build")).resolve()
        self.site_config = self.directory / "empty.conf"
        self.site_config.touch()
        self._clusters = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for cluster in list(self._clusters.values()):
            self.discard(cluster)
        shutil.rmtree(self.directory)

    @cached_property
    def prefix(self):
        prefix = self.directory / "instep"
        if installed := os.environ.get("INSTEP_PREFIX"):
            shutil.copytree(installed, prefix, symlinks=True)
        else:
            subprocess.run(["cmake", "--install", self.build, "--prefix", prefix], check=True,
                           stdout=subprocess.DEVNULL)
        return prefix

    @cached_property
    def path_without_slurm(self):
        directory = self.directory / "bin"
        directory.mkdir()
        for name in os.listdir("/usr/bin"):
            if name not in SLURM_COMMANDS and not name.startswith(LAUNCHERS):
                os.symlink(f"/usr/bin/{name}", directory / name)
        return directory

    def lab(self, shape=Shape(), ordinary_user=False):
        if shape not in self._clusters:
            self._clusters[shape] = Cluster(shape)
        return Lab(self, self._clusters[shape], ordinary_user)

    def discard(self, cluster):
        if self._clusters.get(cluster.shape) is cluster:
            self._clusters.pop(cluster.shape).stop()


class Lab:
    def __init__(self, workshop, cluster, ordinary_user):
        self.workshop = workshop
        self.cluster = cluster
        self.ordinary_user = ordinary_user
        self.directory = Path(tempfile.mkdtemp(dir=workshop.directory))
        self.directory.chmod(0o777)
        self.reusable = True  # a test that damages the cluster clears this
        self._scratch_files = cluster.scratch_files()
        self._launches = []

    def close(self):
        """Leaves the cluster for the next test only if nothing of this one is running."""
        if not self.directory.exists():
            return
        running = [each for each in self.cluster.guests() if each.name != "slurmstepd"]
        if running or not self.reusable:
            self.workshop.discard(self.cluster)
        elif self._launches:
            # A job that is still finishing would push the next test's onto other nodes.
            wait_until(lambda: not self.cluster.admin("squeue", "--noheader"), "the jobs to end")
        for launch in self._launches:
            launch.process.wait(PATIENCE)
        findings = "".join(path.read_text() for path in self.directory.glob(".sanitizer.*"))
        shutil.rmtree(self.directory)
        assert not findings, findings

    def __truediv__(self, name):
        return self.directory / name

    def write(self, name, content, mode=0o644):
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)
        return path

    def app(self, library, program="probe", name="app"):
        """Puts one of libraries.PROGRAMS in the directory."""
        shutil.copy(library.program(program), self / name)

    def launcher_directory(self, library):
        """A directory such as the library's module would put on PATH."""
        library.require()
        directory = self / f"{library}/bin"
        directory.mkdir(parents=True)
        for name in ("mpirun", "mpiexec"):
            (directory / name).symlink_to(library.launcher)
        (directory / "hydra_pmi_proxy").symlink_to(
            Path(library.launcher).with_name("hydra_pmi_proxy"))
        return directory

    def environment(self, where):
        prefix = self.workshop.prefix
        system = self.workshop.path_without_slurm if where.kind == "no-slurm" else "/usr/bin:/bin"
        return {
            "PATH": f"{prefix}/libexec/instep:{prefix}/bin:{system}",
            "HOME": str(self.directory),
            "USER": "lab" if self.ordinary_user else "root",
            "LANG": "C.UTF-8",
            "INSTEP_SITE_CONFIG": str(self.workshop.site_config),
            # The nodes claim more CPUs than the machine has.
            "OMPI_MCA_mpi_yield_when_idle": "1",
            **({} if where.kind == "no-slurm" else {"SLURM_CONF": SLURM_CONF}),
            # A sanitizer's report could pass for a rank's output, or be lost with its node's.
            **{name: f"{os.environ[name]}:log_path={self / '.sanitizer'}"
               for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS") if name in os.environ},
            **where.env,
        }

    def start(self, script, where=LOGIN, **env):
        """Starts a bash script. `env` is added to the environment that it is submitted from."""
        launch = Launch(self, len(self._launches), script, where, self.environment(where) | env)
        self._launches.append(launch)
        return launch

    def run(self, script, where=LOGIN, **env):
        return self.start(script, where, **env).wait()

    def assert_nothing_running(self, patience=20):
        def left():  # a slurmstepd may go on retrying to reach a peer, which is Slurm's affair
            return [each for each in self.cluster.guests() if each.name != "slurmstepd"]
        wait_until(lambda: not left(), lambda: f"{left()} to end", patience)

    def assert_nothing_left(self, patience=20):
        """Only the jobs' records and ledgers may stay, on the host where mpirun ran."""
        self.assert_nothing_running(patience)
        host = ".*" if any(launch.is_batch for launch in self._launches) else "login"

        def left():
            return sorted(name for name in self.cluster.scratch_files() - self._scratch_files
                          if not re.fullmatch(host + r":/dev/shm/instep-\d+", name))
        wait_until(lambda: not left(), lambda: f"{left()} to be removed", patience)


class Launch:
    """A script that is running."""

    def __init__(self, lab, number, script, where, environment):
        self.lab = lab
        self.cluster = lab.cluster
        self.script = script
        self._out, self._err, self._status, self._job = (
            lab.write(f".{number}.{name}", "", 0o666) for name in ("out", "err", "status", "job"))
        self._submission = lab / f".{number}.submission"
        body = lab.write(f".{number}.sh", script + "\n")
        # The script's streams are files of their own, so that they hold nothing from salloc.
        wrapper = lab.write(f".{number}.wrapper", f"""#!/bin/bash
            echo "$SLURM_JOB_ID" >{self._job}
            /bin/bash {body} >>{self._out} 2>>{self._err}
            echo $? >{self._status}
            """, 0o755)
        submit = {"salloc": ["/usr/bin/salloc", "--quiet"],
                  "sbatch": ["/usr/bin/sbatch", "--quiet", "--output=/dev/null"]}
        command = [*self.cluster.entry(lab.directory),
                   *(AS_ORDINARY_USER if lab.ordinary_user else []),
                   *submit.get(where.kind, []), *shlex.split(where.options), wrapper]
        with self._submission.open("w") as log:
            self.process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL,
                                            stdout=log, stderr=log, process_group=0)
        self.is_batch = where.kind == "sbatch"

    def so_far(self):
        status = self._status.read_text()
        return Result(self.script, int(status) if status else None, self._out.read_bytes(),
                      self._err.read_text(errors="replace"))

    def ended(self):
        submitter = self.process.poll()
        if submitter is None:
            return False
        finished = self._status.stat().st_size > 0
        assert finished or (self.is_batch and submitter == 0), (
            f"the script did not finish: {self._submission.read_text()}{self.so_far()}")
        return finished

    def wait(self, timeout=PATIENCE):
        wait_until(self.ended, lambda: f"the script to end{self.so_far()}", timeout)
        return self.so_far()

    def status_within(self, seconds):
        """The script's status, or None if it runs for longer."""
        deadline = time.monotonic() + seconds
        wait_until(lambda: self.ended() or time.monotonic() > deadline, "the deadline", seconds + 5)
        return self.so_far().status

    def until_status(self):
        """As wait, for when salloc cannot end."""
        wait_until(lambda: self._status.stat().st_size, lambda: f"the script to end{self.so_far()}")
        return self.so_far()

    def until(self, condition, what, timeout=PATIENCE):
        """Waits for a condition that must come true before the script ends."""
        def check():
            ended = self.ended()
            value = condition()
            assert value or not ended, f"the script ended before {what}{self.so_far()}"
            return value
        return wait_until(check, lambda: f"{what}{self.so_far()}", timeout)

    def until_output(self, text, count=1):
        self.until(lambda: self.so_far().out.count(text) >= count, f"{count} of {text!r}")

    def until_error(self, text):
        self.until(lambda: text in self.so_far().err, f"{text!r} on standard error")

    def until_gone(self, *names, timeout=PATIENCE):
        """Waits until no process has one of these names, whether or not the script has ended."""
        wait_until(lambda: not self.cluster.named(*names),
                   lambda: f"{self.cluster.named(*names)} to end{self.so_far()}", timeout)

    def until_blocked(self, name, count):
        """Waits until `count` processes of that name have written, and can write no more."""
        def written():
            return [self.cluster.number(each.pid, "wchar", "io")
                    for each in self.cluster.named(name)]

        def blocked():
            before = written()
            time.sleep(0.3)
            assert sum(before) < 200 << 20, "the output is piling up somewhere"
            return len(before) == count and all(before) and written() == before
        self.until(blocked, "the writers' wait")

    @property
    def job(self):
        return self.until(lambda: self._job.read_text().strip(), "the job's start")

    @property
    def launcher(self):
        """The id of the first process named mpirun."""
        return self.until(lambda: [each.pid for each in self.cluster.guests()
                                   if each.name == "mpirun"], "mpirun's start")[0]

    def signal(self, number):
        self.cluster.signal(self.launcher, number)

    # The rest is for `probe hold` and `probe catch`.

    def holding(self, count):
        """Waits until `count` ranks hold, and returns their reports."""
        self.until(lambda: len(self._ticks()) >= count and len(self.so_far().ranks) >= count,
                   f"{count} ranks' start")
        return self.so_far().ranks

    def reported(self, count):
        """Waits for `count` reports, from any number of launches, and returns them."""
        self.until(lambda: len(self.so_far().ranks) >= count, f"{count} ranks' reports")
        return self.so_far().ranks

    def release(self):
        (self.lab / "release").touch()
        return self.wait()

    def until_stopped(self):
        """Waits until every rank is stopped or frozen, and makes no progress."""
        def stopped():
            before = self._ticks()
            ranks = [self.cluster.process(rank["pid"]) for rank in self.so_far().ranks]
            if not all(rank and rank.state in "TtD" for rank in ranks):
                return False
            time.sleep(0.2)  # ten ticks: state D alone could be a rank that waits for the disk
            return self._ticks() == before
        self.until(stopped, "every rank's stop")

    def until_progress(self):
        before = self._ticks()
        self.until(lambda: all(ticks > before[name] + 1 for name, ticks in self._ticks().items()),
                   "every rank's progress")

    def _ticks(self):
        return {path.name: path.stat().st_size for path in self.lab.directory.glob("ticks.*")}
