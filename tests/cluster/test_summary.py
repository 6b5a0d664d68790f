"""What a launch used: --summary and --summary-file."""

import json

from rig import NO_SLURM, salloc
from rig.pairings import row
from rig.routes import RANK

# Rank 1 takes 64 MiB and a third of a second of CPU time.
WORK = """import sys, time
if sys.argv[1] == "1":
    block = b"x" * (64 << 20)
    while time.process_time() < 0.33:
        pass
"""


@row(sample=3)
def test_the_summary_has_each_ranks_use(on):
    on.lab.write("work.py", WORK)
    result = on.run(on.shells(f"python3 work.py {RANK}; true",
                              "--summary --summary-file used.json"))
    result.ok(quiet=False).says("2 ranks on ", "status 0", f"MiB (rank 1 on {on.hosts[1]})")
    used = json.loads((on.lab / "used.json").read_text())
    idle, busy = used["ranks"]
    assert (idle["host"], busy["host"]) == on.hosts
    assert idle["peak_bytes"] < 64 << 20 < busy["peak_bytes"] < 256 << 20
    assert busy["user_seconds"] + busy["system_seconds"] >= 0.3
    assert 0.3 <= busy["wall_seconds"] <= used["wall_seconds"]


def test_waste_is_named_and_the_file_is_written_after_a_failure(lab):
    result = lab.run("mpirun -n 1 --summary --summary-file used.json sh -c 'sleep 1.1; exit 3'",
                     salloc("-N2 -n2 -c4"))
    assert result.status == 3 and "of 4 CPUs were used by rank 0\n" in result.err, result
    used = json.loads((lab / "used.json").read_text())
    assert (used["status"], used["held_cpus"], used["ranks"][0]["status"]) == (3, 4, 3)
    assert [(each["kind"], each["nodes"]) for each in used["waste"]] == [
        ("idle_cpus", []), ("idle_nodes", ["n2"])]


def test_a_summary_file_that_cannot_be_written_stops_the_launch_before_it_starts(lab):
    lab.write("file", "")
    lab.run("mpirun -n 1 --summary-file file/x.json echo ran", NO_SLURM).refused("file/x.json")


def test_more_threads_than_cpus_are_warned_of_once(lab):
    bound = "mpirun -n 2 --bind-to hwthread:overload-allowed true"
    lab.run(bound, NO_SLURM, OMP_NUM_THREADS="8").ok(quiet=False).says(
        "OMP_NUM_THREADS is 8", "1 CPU")
    lab.run(bound, NO_SLURM, OMP_NUM_THREADS="1").ok()
    lab.run("mpirun --bind-to none true", salloc("-N1 -n4"), OMP_NUM_THREADS="4").says(
        "4 ranks on n1 share 4 CPUs among 16 threads")
    lab.run("mpirun true", salloc("-N2 -n2 -c2"), OMP_NUM_THREADS="3,2").ok(quiet=False).says(
        "OMP_NUM_THREADS is 3", "2 CPUs")
