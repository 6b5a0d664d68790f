"""A healthy program runs as it does under its own launcher: nothing is put into it."""

import subprocess

from rig import MPICH, NO_SLURM, OPEN_MPI, SOURCE
from rig.routes import table


@table("mode", {"deep handler": "deep", "vfork": "vfork"})
def test_a_program_keeps_its_own_signal_handlers(lab, mode):
    lab.app(OPEN_MPI, "own_handlers")
    result = lab.run(f"mpirun -n 2 ./app {mode}", NO_SLURM).ok()
    assert (result.column("size"), result.column("damaged")) == ([2, 2], ["0", "0"])


def test_a_rank_has_no_preload_and_no_tracer(lab):
    lab.app(MPICH)
    script = "tr '\\0' '\\n' </proc/$$/environ | grep -c PRELOAD; grep TracerPid /proc/$$/status"
    lab.write("look", f"#!/bin/sh\n{script}\n", 0o755)
    assert lab.run("mpirun -n 1 ./look ./app", NO_SLURM).ok().lines == ["0", "TracerPid:\t0"]


def test_a_program_with_address_sanitizer_runs_behind_env(lab):
    subprocess.run(["mpicc.mpich", "-fsanitize=address", SOURCE / "tests/programs/tickets.c", "-o",
                    "app"], cwd=lab.directory, check=True)
    result = lab.run("mpirun -n 2 env ASAN_OPTIONS=detect_leaks=0 ./app none", NO_SLURM)
    assert result.ok().column("size") == [2, 2]
