"""A running tests/lab/cluster, seen and entered from outside its namespaces."""

import contextlib
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
CACHE = Path(os.environ.get("LAB_CACHE", "/var/cache/instep-lab"))
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
SLURM_CONF = "/run/lab/slurm.conf"
PATIENCE = 45


class CannotRun(Exception):
    """This machine lacks something that the test needs."""


def wait_until(condition, what, timeout=PATIENCE):
    """Returns the first true value of condition(). `what` is text, or a function that gives it."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return value


@dataclass(frozen=True)
class Shape:
    """The settings of tests/lab/cluster, which describes them."""

    nodes: int = 3
    cpus: int | str = 8
    threads: int = 1
    host_prefix: str = "n"
    hidepid: int = 0
    ssh: str = "no"
    proctrack: str = "linuxproc"
    pmix: str = "yes"
    gpus: int = 0
    rdma: str = ""
    conf: str = ""
    setup: str = ""
    node_setup: str = ""

    @property
    def synthetic_topology(self):
        """The claimed node, for HWLOC_SYNTHETIC."""
        return f"package:2 numa:1 core:{self.cpus // 2 // self.threads} pu:{self.threads}"


@dataclass(frozen=True)
class Process:
    pid: int
    name: str
    state: str
    parent: int
    group: int
    cpu_ticks: int


class Cluster:
    def __init__(self, shape):
        self.shape = shape
        self.nodes = [f"n{index + 1}" for index in range(shape.nodes)]
        settings = {f"LAB_{name.upper()}": str(value) for name, value in vars(shape).items()}
        # The cluster lives until its standard input closes, so it cannot outlive this program.
        self._keeper = subprocess.Popen(
            [SOURCE / "tests/lab/cluster", "sh", "-c", "echo ready; exec cat"],
            env={"PATH": SYSTEM_PATH, "LAB_TMP": "private", **settings},
            cwd="/", stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        assert self._keeper.stdout.readline() == b"ready\n", "the cluster did not start"
        self._init = self._keeper.pid
        while os.readlink(f"/proc/{self._init}/ns/pid") == os.readlink("/proc/self/ns/pid"):
            self._init = int(Path(f"/proc/{self._init}/task/{self._init}/children").read_text())
        self.root = Path(f"/proc/{self._init}/root")
        lasting = ("bash", "sh", "cat", "munged", "slurmctld", "slurmscriptd", "slurmd",
                   "dropbear")
        self._daemons = {each.pid for each in self.processes() if each.name in lasting}

    def stop(self):
        self._keeper.communicate(timeout=PATIENCE)

    def entry(self, directory="/"):
        """The words that put a command on the login node."""
        return ["/usr/bin/nsenter", f"--target={self._init}", "--mount", "--uts", "--ipc", "--net",
                "--pid", "--", "/usr/bin/env", "--default-signal", f"--chdir={directory}"]

    def admin(self, *command):
        """Runs a command as root on the login node, and returns its output."""
        return subprocess.run(
            self.entry() + [str(word) for word in command],
            env={"PATH": SYSTEM_PATH, "SLURM_CONF": SLURM_CONF}, stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, text=True, check=True, timeout=PATIENCE).stdout

    def admin_on(self, node, *command):
        """Runs a command as root on a node, and returns its output."""
        return self.admin("nsenter", f"--target={self.daemon(f'slurmd-{node}')}", "--mount",
                          "--uts", "--ipc", "--net", *command)

    def proc(self, pid):
        return self.root / "proc" / str(pid)

    def process(self, pid):
        """The process with that id inside the cluster, or None if it has ended."""
        try:
            head, _, tail = (self.proc(pid) / "stat").read_text().rpartition(") ")
        except (FileNotFoundError, ProcessLookupError):
            return None
        fields = tail.split()
        if fields[0] in "ZX":
            return None
        return Process(int(pid), head.partition("(")[2], fields[0], int(fields[1]), int(fields[2]),
                       int(fields[11]) + int(fields[12]))

    def processes(self):
        pids = sorted(int(name) for name in os.listdir(self.root / "proc") if name.isdigit())
        return [process for process in map(self.process, pids) if process]

    def guests(self):
        """The processes that are not the cluster's own daemons."""
        return [process for process in self.processes() if process.pid not in self._daemons]

    def named(self, *names):
        return [process for process in self.guests() if process.name in names]

    def ancestors(self, pid):
        """A process's parent, that one's parent, and so on."""
        parent = self.process(self.process(pid).parent)
        return [parent, *self.ancestors(parent.pid)] if parent else []

    def node_of(self, pid):
        """The node that a process is on, or "login"."""
        network = os.readlink(self.proc(pid) / "ns/net")
        for node in self.nodes:
            if os.readlink(self.proc(self.daemon(f"slurmd-{node}")) / "ns/net") == network:
                return node
        return "login"

    def number(self, pid, name, file="status"):
        """A field of one of a process's files in /proc."""
        for line in (self.proc(pid) / file).read_text().splitlines():
            if line.startswith(name + ":"):
                return int(line.split()[1])
        raise KeyError(name)

    def sockets(self, pid, state):
        """The own and the peer's address of a process's TCP sockets in that state of ss's."""
        lines = self.admin("nsenter", f"--target={pid}", "--net", "ss", "-Hntp", "state", state)
        # salloc leaves its own socket open in all that it starts.
        return [line.split()[2:4] for line in lines.splitlines()
                if f"pid={pid}," in line and '"salloc"' not in line]

    def bytes_sent_to(self, node):
        for line in (self.proc(1) / "net/dev").read_text().splitlines():
            name, _, counters = line.partition(":")
            if name.strip() == f"v{node[1:]}":
                return int(counters.split()[8])
        raise KeyError(node)

    def set_link(self, node, state):
        """Takes a node's cable "down", after which its packets vanish, or puts it "up"."""
        self.admin("ip", "link", "set", f"v{node[1:]}",
                   *(["master", "br0"] if state == "up" else ["nomaster"]))

    def signal(self, pid, number):
        descriptor = os.open(self.proc(pid), os.O_DIRECTORY)
        try:
            signal.pidfd_send_signal(descriptor, number)
        finally:
            os.close(descriptor)

    def kill_if_running(self, pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            self.signal(pid, signal.SIGKILL)

    def daemon(self, name):
        """The process id of "slurmctld" or of a node's "slurmd-n1"."""
        return int((self.root / f"run/lab/{name}.pid").read_text())

    def step_of(self, pid):
        """The step whose slurmstepd is above a process: "0", "batch", or None."""
        while process := pid and self.process(pid):
            if process.name == "slurmstepd":
                title = (self.proc(pid) / "cmdline").read_text()
                return title.partition("]")[0].partition(".")[2].split()[0]
            pid = process.parent
        return None

    def scratch_files(self):
        """What is in each node's /tmp, /var/tmp and /dev/shm."""
        roots = {"login": self.root}
        for node in self.nodes:
            roots[node] = self.proc(self.daemon(f"slurmd-{node}")) / "root"
        return {f"{node}:/{directory}/{name}"
                for node, root in roots.items()
                for directory in ("tmp", "var/tmp", "dev/shm")
                for name in os.listdir(root / directory)}
