"""Holds mpirun's port open, and makes the connections to it that a busy network would."""

from .cluster import SOURCE

LOGIN_ADDRESS = "10.77.0.254"


class Gate:
    """A task prolog that keeps n2's tasks from starting."""

    def __init__(self, lab):
        self._lab = lab
        prolog = lab.write("gate", f"""#!/bin/sh
            [ $SLURMD_NODENAME = n2 ] || exit 0
            touch {lab / "at-gate"}
            until [ -e {lab / "gate-open"} ]; do sleep 0.05; done
            """, 0o755)
        self.option = f"--srun-arg=--task-prolog={prolog}"

    def port(self, launch):
        """The port at which mpirun waits for n2."""
        launch.until((self._lab / "at-gate").exists, "n2's prolog")
        [[address, _]] = self._lab.cluster.sockets(launch.launcher, "listening")
        return int(address.rpartition(":")[2])

    def open(self):
        (self._lab / "gate-open").touch()


def connect_strays(lab, port, seed=1):
    """Returns once they have connected. They stay until the file "release" exists."""
    lab.write("strays.py", (SOURCE / "tests/cluster/inputs/strays.py").read_text())
    strays = lab.start(f"python3 strays.py {LOGIN_ADDRESS} {port} {seed}")
    strays.until_output("connected")
    return strays
