"""The site's record, in syslog and in a directory, and its summary."""

import os
import shlex
import shutil

from rig import MPICH, NO_SLURM, CannotRun
from rig.routes import TWO_BY_TWO, table

LISTENER = """import socket, subprocess, sys
log = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
log.bind("/dev/log")
subprocess.run(sys.argv[1:])
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"end", "/dev/log")
with open("syslog", "wb") as file:
    file.writelines(line.rstrip() + b"\\n" for line in iter(lambda: log.recv(65536), b"end"))
"""


def test_launched_refused_and_bypassed_launches_are_logged_without_their_secrets(boot):
    lab = boot(ordinary_user=False)
    lab.app(MPICH)
    shutil.copytree(lab.workshop.prefix, lab / "site", symlinks=True,
                    ignore=shutil.ignore_patterns("share"))
    lab.write("site/etc/instep.conf", "syslog = yes\n")
    lab.write("listen.py", LISTENER)
    lab.write("launches", """PATH=$PWD/site/libexec/instep:$PATH
        mpirun -x SECRET=hush ./app abort 7 confidential
        mpirun --dry-run ./app
        mpirun -n hush ./app
        INSTEP_BYPASS=1 mpirun -launcher fork -hosts localhost -n 1 ./app""")
    # A private /dev, so that the lines go to this listener and not to the machine's log.
    result = lab.run("""echo $SLURM_JOB_ID; unshare --mount bash -ec '
        mkdir dev; mount -t tmpfs tmpfs dev; cp -a /dev/{null,zero,urandom,fd} dev
        mkdir dev/shm; mount --bind dev /dev
        python3 listen.py bash launches'""",
                     TWO_BY_TWO, INSTEP_SITE_CONFIG=str(lab.write("mine.conf", "syslog = no\n")))
    text = (lab / "syslog").read_text()
    assert not any(word in text for word in ("SECRET", "hush", "confidential")), text
    launched, refused, bypassed = (
        dict(word.split("=") for word in shlex.split(line) if "=" in word)
        for line in text.splitlines())
    common = {"job": result.lines[0], "program": "app"}
    assert launched.items() >= (common | {
        "outcome": "launched", "library": "mpich", "route": "native", "ranks": "4", "nodes": "2",
        "step": "0", "status": "7"}).items() and "wires the ranks up" in launched["reason"]
    assert launched["version"][0].isdigit() and float(launched["seconds"]) > 0
    assert " instep[" in text and ", from 20" in lab.run("instep --summarize-record <syslog").out
    assert refused.items() >= (common | {"outcome": "refused", "status": "125"}).items()
    assert bypassed.items() >= (common | {"outcome": "bypassed", "library": "mpich"}).items()


def recording(lab, mode=0o1733):
    (lab / "record").mkdir()
    (lab / "record").chmod(mode)
    site = lab.write("site.conf", f"record_directory = {lab / 'record'}")
    return {"INSTEP_SITE_CONFIG": str(site)}


def test_a_directory_that_hangs_holds_neither_a_launch_nor_the_bypass(boot):
    if not os.path.exists("/dev/fuse"):
        raise CannotRun("this kernel has no FUSE")
    lab = boot(ordinary_user=False)
    lab.app(MPICH, "report")
    # Nobody serves this file system, so all that asks it waits until the script closes it.
    lab.write("launches", f"""exec 9<>/dev/fuse
        mount -i -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 hung record
        try() {{ timeout -s KILL 20 mpirun -n 2 ./app 2>&1 9<&- | cat >$1; }}
        try launch & INSTEP_BYPASS=1 PATH=$PATH:{lab.launcher_directory(MPICH)} try bypass; wait""")
    lab.run("unshare --mount bash -eo pipefail launches", NO_SLURM, **recording(lab)).ok()
    for name in ("launch", "bypass"):
        result = lab.run(f"cat {name}; grep ^instep {name} >&2")
        result.world(2, quiet=False).says("warning", str(lab / "record"))
    lab.assert_nothing_running()


@table("directory, file", {"for root": (0o1733, 0o600), "for its group": (0o3773, 0o640)})
def test_only_the_site_reads_a_users_record(boot, directory, file):
    lab = boot(ordinary_user=True)
    # An earlier release let everybody read it.
    lab.run("touch record/$UID.login; umask 077; mpirun -n 1 true", NO_SLURM,
            **recording(lab, directory)).ok()
    [path] = (lab / "record").iterdir()
    assert path.stat().st_mode & 0o777 == file and "outcome=launched" in path.read_text()


@table("take", {"a file": "touch", "a directory": "mkdir", "a pipe": "mkfifo -m 666",
                "a link": "ln -s ../elsewhere"})
def test_another_user_cannot_suppress_a_record_or_its_summary(boot, take):
    lab = boot(ordinary_user=True)
    variables = recording(lab, 0o1777)
    boot(ordinary_user=False).run(
        f"cd {lab / 'record'}; {take} $(id -u lab).login; install -m 600 /dev/null 0.login").ok()
    result = lab.run("mpirun -n 1 true; mpirun -n 1 true; instep --summarize-record record",
                     NO_SLURM, **variables).ok(quiet=False).says("1 file", "cannot be read")
    assert "2  were launched" in result.out and not (lab / "elsewhere").exists()


def test_the_summary_has_the_dates_the_failures_and_the_latest_job(lab):
    # As the first release wrote them.
    line = ("{}T08:00:00Z n1 instep[9]: job={} uid={} library=mpich route=srun ranks=4 status={} "
            "outcome=launched step=0 nodes=2 seconds=1.000 program=app version=5.0.1 "
            'reason="each rank is a Slurm task" causes={}\n').format
    lab.write("a", line("2026-03-09", 7, 1000, 137, "memory") + line("2026-03-02", 5, 1000, 0, "")
              + "x" * (1 << 20) + "\n" + line("2026-03-04", 6, 1001, 137, "memory").strip())
    assert lab.run("instep --summarize-record a").ok().lines == [
        "3 launches, from 2026-03-02 to 2026-03-09", "",
        "Launches", "       3  were launched (2 users)", "",
        "Routes", "       3  srun (2 users)", "",
        "Failures", "       2  of those that instep launched (2 users)",
        "          last: job=7 uid=1000 program=app ranks=4", "",
        "Causes of failure", "       2  memory (2 users)",
        "          last: job=7 uid=1000 program=app ranks=4"]
