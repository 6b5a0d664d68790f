"""The time of instep's other commands, on a small and a large input."""

import json
import os
import tempfile
from pathlib import Path
from statistics import median

from measure import Contender, report, row
from rig.libraries import MPICH

RECORD = ("instep[1]: job={0} uid=1000 library=mpich route=native ranks=4 status=0 step=0 "
          "outcome=launched nodes=2 seconds=1.5 program=app{1} causes=none "
          'time=2027-01-01T08:00:00Z reason=""\n')


def time_command(name: str, command: Contender, rounds: int) -> None:
    with row(name):
        report(name, 1000 * median(command.run(timeout=300) for _ in range(rounds)), None, "ms")


def measure_commands(instep: Path, rounds: int) -> None:
    program = MPICH.program("short_run")
    with tempfile.TemporaryDirectory(dir="/var/cache") as directory:
        os.chdir(directory)
        for lines in (1000, 1_000_000):
            Path("record").write_text("".join(RECORD.format(i, i % 50) for i in range(lines)))
            time_command(f"--summarize-record, {lines:,} lines",
                         Contender([instep, "--summarize-record", "record"]), 3)
        for count in (10, 16_000):
            variables = {f"SLURM_SITE_{number}": "value" for number in range(count)}
            command = Contender([instep, "--report", "plan", "--dry-run", program], variables)
            time_command(f"--report, {count:,} variables", command, 3)
            assert json.loads(Path("plan").read_text())["instep_report"] == 1
        nodes = os.environ["SLURM_JOB_NUM_NODES"]
        path = {"PATH": f"{instep.parents[1]}/libexec/instep:{os.environ['PATH']}"}
        time_command(f"--doctor, {nodes} nodes",
                     Contender([instep, "--doctor", program], path), rounds)
        time_command(f"--self-test, {nodes} nodes",
                     Contender([instep, "--self-test"], {"MPICC": "mpicc.mpich"}), 1)
