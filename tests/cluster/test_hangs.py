"""The verdict on a launch that has gone silent, and the looks that instep takes unasked."""

import re
import signal
import subprocess
import time

import pytest

from rig import CACHE, MPICH, NO_SLURM, OPEN_MPI, SOURCE, salloc, sbatch, wait_until
from rig.pairings import row
from rig.routes import TWO_BY_TWO, table

WITH_PY_SPY = f"PATH=$PATH:{CACHE}/py-spy/bin"
RAISES = """from mpi4py import MPI
def exchange_halo():
    MPI.COMM_WORLD.barrier()
if MPI.COMM_WORLD.rank == 1:
    raise ValueError("bad mesh")
exchange_halo()
"""
VERDICTS = {
    "deadlock": r"likely a deadlock.*\n"
                r"  3 ranks: 0,2-3 in MPI_Allreduce, called from sum_residual  silent\.c:\d+\n"
                r"  rank 1 in MPI_Recv, called from await_mesh  silent\.c:\d+\n",
    "receive": r"likely a deadlock.*\n  4 ranks: 0-3 in MPI_Recv, called from await_mesh",
    "leave": r"rank 1 left early for MPI_Finalize.*\n  3 ranks: 0,2-3 in MPI_Allreduce",
    "licence": r"wait for rank 1, which is not moving\n"
               r"  rank 1 in usleep, called from await_licence",
}


def since_ready(launch):
    return launch.so_far().err.partition(" ranks are ready\n")[2]


def until_said(launch, pattern, timeout=45):
    launch.until(lambda: re.search(pattern, since_ready(launch)), pattern, timeout)


@pytest.mark.parametrize("mode", VERDICTS)
def test_the_sites_check_gives_a_verdict_and_ends_nothing(lab, mode):
    lab.app(OPEN_MPI, "silent")
    launch = lab.start(f"mpirun ./app {mode}", TWO_BY_TWO, INSTEP_HANG_CHECK="2")
    until_said(launch, VERDICTS[mode])
    assert "4 ranks are ready" in launch.so_far().err and len(lab.cluster.named("app")) == 4
    if mode == "licence":
        assert launch.release().status == 0
    else:
        launch.signal(signal.SIGINT)
        assert launch.wait().status == 130


@row(sample=1)
@table("mode, verdict",
       {"deadlock": ("deadlock", "likely a deadlock"), "leave": ("leave", "rank 1 left early")})
def test_a_hang_ends_the_launch_if_the_site_says_so(on, mode, verdict):
    result = on.run(on.app(mode, program="silent"),  INSTEP_HANG_CHECK="3", INSTEP_ON_HANG="end")
    assert result.status == 110 and re.search(f"2 ranks are ready.*{verdict}.*on_hang", result.err,
                                              re.S), result


@table("library, mode", {f"{library}-{mode}": (library, mode) for library, mode in [
    (OPEN_MPI, "ping-pong"), (MPICH, "ping-pong"), (MPICH, "compute"), (OPEN_MPI, "alone"),
    (MPICH, "listener")]})
def test_a_healthy_silent_program_is_not_accused(lab, library, mode):
    lab.app(library, "silent")
    launch = lab.start(f"mpirun -v -n 2 ./app {mode}", NO_SLURM, INSTEP_HANG_CHECK="2",
                       INSTEP_ON_HANG="end")
    launch.until(lambda: len(re.findall("gets .*Answer", since_ready(launch))) >= 2, "two checks")
    result = launch.release()
    assert result.status == 0 and "this is where" not in since_ready(launch), result


def test_launches_are_looked_at_unasked_only_when_the_rules_say(boot):
    """They all run at once, since the waits are long."""
    lab = boot(proctrack="cgroup")
    lab.write("solve.py", RAISES)
    lab.write("caught.py",
              "import os, time, traceback\n"
              "try:\n    1 / 0\nexcept Exception:\n    traceback.print_exc()\n"
              "while not os.path.exists('release'):\n    time.sleep(0.1)\n")
    idle = "sh -c 'echo 2 ranks are ready >&2; exec sleep 600'"
    raised = lab.start(f"{WITH_PY_SPY} mpirun --library=openmpi -n 2 python3 solve.py &"
                       " echo $! >raised; wait", NO_SLURM)
    caught = lab.start("mpirun -n 1 python3 caught.py", NO_SLURM)
    interrupted = lab.start(f"echo $$ >interrupted; exec mpirun -v -n 2 {idle}", NO_SLURM)
    brief = lab.start(f"echo $$ >brief; exec mpirun -n 2 {idle}", NO_SLURM)

    step, killed = (lab.start(f"mpirun -v {idle}", salloc("-N2 -n2")) for _ in range(2))
    job = lab.start(f"mpirun -v {idle}", sbatch("-N2 -n2"))

    def send(name, number):
        lab.cluster.signal(int((lab / name).read_text()), number)
    brief.until_error("ready")
    send("brief", signal.SIGINT)
    assert brief.wait().status == 130 and "sleep" not in brief.so_far().err

    raised.until(lambda: "-m mpi4py" in raised.so_far().err, "the verdict", 60)
    assert re.search("rank 1 left early.*exchange_halo  solve.py:3.*"
                     "rank 1 had raised ValueError: bad mesh", raised.so_far().err, re.S)
    send("raised", signal.SIGTERM)

    until_said(interrupted, "Silence", 70)
    send("interrupted", signal.SIGINT)
    result = interrupted.wait()
    assert result.status == 130 and re.search("silent for over a minute.*nanosleep.*none is moving",
                                              result.err, re.S), result
    for launch, words, said in [(step, f"--signal=TERM {step.job}.0", "nanosleep +2 ranks"),
                                (killed, f"{killed.job}.0", "SIGKILL leaves no time"),
                                (job, job.job, "ranks on n2 were\n.*nanosleep +rank 1")]:
        launch.until(lambda: launch.so_far().err.count("gets Silence") == 2, "the minute's end")
        lab.cluster.admin("scancel", *words.split())
        wait_until(lambda: re.search(said, launch.so_far().err), lambda: f"{said}{launch.so_far()}")
    assert caught.release().status == 0 and "instep: " not in caught.so_far().err


@pytest.mark.parametrize("setting", ["yes", "no"])
def test_slurms_time_limit_ends_the_output_with_a_verdict(lab, request, setting):
    """Slurm looks for expired jobs every 30 s, so only --all waits for it to send the signals."""
    lab.app(MPICH, "silent")
    launch = lab.start("scontrol update job=$SLURM_JOB_ID EndTime=now+20 && mpirun ./app receive",
                       sbatch("-N2 -n2 -t5", INSTEP_TIME_LIMIT_STACKS=setting))
    launch.until_error("2 ranks are ready")
    end = int(lab.cluster.admin("env", "SLURM_TIME_FORMAT=%s", "squeue", "-h", "-o%e"))
    if not request.config.getoption("all"):
        launch.until(lambda: time.time() > end, "the job's end")
        lab.cluster.admin("scancel", launch.job)
    launch.until_gone("mpirun", "app", timeout=70)
    errors = launch.so_far().err
    assert bool(re.search("time limit.*await_mesh.*likely a deadlock", errors,
                          re.S)) == (setting == "yes"), errors
    assert "--time" not in errors


@pytest.mark.parametrize("channel", ["pipe", "socket"])
def test_a_look_cuts_no_call_short(lab, channel):
    lab.app(MPICH, "writer")
    result = lab.run(f"mpirun -n 1 ./app {channel} >said &\n"
                     "until grep -q writing said; do sleep 0.05; done\n"
                     "for look in $(seq 100); do instep --stacks $!; done | grep -c '^main'\n"
                     "touch release; wait; cat said", NO_SLURM).ok()
    assert int(result.lines[0]) > 50 and result.lines[-1] == "spoilt=0 reader=0", result


def stacks_of(lab, command, pattern, where=NO_SLURM):
    """What --stacks prints for mpirun's process id, once it matches."""
    lab.write("pattern", pattern)
    return lab.run(f"{command} &\n"
                   "until instep --stacks $! >stacks 2>&1 && grep -qzPf pattern stacks\n"
                   "do sleep 0.1; done\n"
                   "kill $!; wait; cat stacks", where).out


def test_stacks_by_process_id_reach_every_node(lab):
    lab.app(OPEN_MPI, "silent")
    tree = r"MPI_Allreduce +3 ranks[^$]*MPI_Recv +rank 1 on n1"
    assert "./app deadlock: 4 ranks" in stacks_of(lab, "mpirun ./app deadlock", tree, TWO_BY_TWO)
    lab.run("instep --stacks $$", NO_SLURM).refused("no mpirun of yours")


def test_python_frames_come_from_py_spy_or_the_stacks_say_how_to_get_it(lab):
    lab.write("wait.py", "from mpi4py import MPI\nMPI.COMM_WORLD.Recv(bytearray(1))\n")
    command = "mpirun -n 2 python3 wait.py"
    assert "pip install py-spy" in stacks_of(lab, command, r"\n\(Python\) > MPI_Recv(_c)? +2 ranks")
    assert "py-spy" not in stacks_of(lab, f"{WITH_PY_SPY} {command}",
                                     r"<module>  wait\.py:2 > MPI_Recv(_c)? +2 ranks")


def test_fortran_names_are_readable(lab):
    subprocess.run(["mpif90.openmpi", "-g", SOURCE / "tests/programs/halo.f90", "-o", "app"],
                   cwd=lab.directory, check=True)
    assert "2 ranks" in stacks_of(lab, "mpirun -n 2 ./app",
                                  r"MAIN  halo\.f90:16 > mesh::exchange  halo\.f90:7 > "
                                  r"MPI_Recv +rank 0[^$]*"
                                  r"MAIN  halo\.f90:17 > MPI_Barrier +rank 1")


def test_a_wait_for_the_gpu_is_one_frame(lab):
    lab.app(MPICH, "fake_cuda.so", "libcuda.so.1")
    lab.write("runtime.c",
              "int cuCtxSynchronize(void);\n"
              "int cudaDeviceSynchronize(void) { return cuCtxSynchronize() + 1; }\n")
    lab.write("train.c",
              "int cudaDeviceSynchronize(void);\n"
              "int main(void) { return cudaDeviceSynchronize() + 1; }\n")
    lab.run("gcc -c runtime.c && gcc -g train.c runtime.o ./libcuda.so.1 -o train").ok()
    assert "libcuda" not in stacks_of(lab, "mpirun -n 2 ./train",
                                      r"main  train\.c:2 > cudaDeviceSynchronize "
                                      r"\(waiting for the GPU\) +2 ranks")


def test_an_exceptions_frames_begin_in_the_program(lab):
    lab.write("mesh.cpp",
              "#include <vector>\nint cell(int i) { return std::vector<int>(1).at(i); }\n"
              "int main() { return cell(2); }\n")
    result = lab.run("g++ -g mesh.cpp -o mesh && ulimit -c 0 && mpirun --crash-frames -n 1 ./mesh",
                     NO_SLURM)
    result.fails(134, "in   cell  mesh.cpp:2\n", "from main  mesh.cpp:3")


def test_a_failure_in_an_ensemble_names_its_program_and_step(lab):
    lab.app(OPEN_MPI, "all_abort", "second")
    launch = lab.start("mpirun -n 1 true; mpirun -n 2 ./second case7", salloc("-N2 -n2"))
    assert re.search(rf"rank \d on n\d aborted .*\(\./second case7, step {launch.job}\.1\)",
                     launch.wait().err), launch.so_far()
