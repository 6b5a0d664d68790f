"""A running tests/lab/machines, with the part of a Cluster's interface that a Lab needs."""

import subprocess

from .cluster import CACHE, PATIENCE, SLURM_CONF, SOURCE, SYSTEM_PATH
from .lab import Lab


class Machines:
    nodes = ["n1", "n2"]

    def __init__(self, shared_directory, accounting):
        # They live until this standard input closes, so they cannot outlive this program.
        self._keeper = subprocess.Popen(
            [SOURCE / "tests/lab/machines", "sh", "-c", "command -v on; exec cat"],
            env={"PATH": SYSTEM_PATH, "LAB_CACHE": CACHE,
                 "LAB_ACCOUNTING": "yes" if accounting else "no"},
            cwd=shared_directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._on = self._keeper.stdout.readline().strip()
        assert self._on, "the machines did not start"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._keeper.communicate(timeout=PATIENCE)

    def entry(self, directory):
        """The words that put a command on n1."""
        return [self._on, "n1", "/usr/bin/env", f"--chdir={directory}"]

    def admin_on(self, node, *command):
        """Runs a command as root on a node, and returns its output."""
        return subprocess.run(
            [self._on, node, *map(str, command)],
            env={"PATH": SYSTEM_PATH, "SLURM_CONF": SLURM_CONF}, stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, text=True, check=True, timeout=PATIENCE).stdout

    def admin(self, *command):
        return self.admin_on("n1", *command)

    def scratch_files(self):
        """Unknown: looking would slow every test down."""
        return None


class MachinesLab(Lab):
    def environment(self, where):
        # A machine's eight CPUs take turns on one of the host's, so none may spin.
        # And Debian's Open MPI leaves the fabric idle, which is no news once TCP is asked for.
        return super().environment(where) | {"MPIR_CVAR_POLLS_BEFORE_YIELD": "1",
                                             "OMPI_MCA_btl": "self,vader,tcp"}

    def close(self):
        """Ends what a failed test has left, so that the next finds the nodes free."""
        if self._launches:
            self.cluster.admin("sh", "-c", 'while [ "$(squeue -h)" ]; do scancel -u lab; done')
