"""What `syslog = yes` logs."""

import shlex
import shutil

from rig import MPICH
from rig.routes import TWO_BY_TWO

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
        "outcome": "launched", "library": "mpich", "route": "srun", "ranks": "4", "nodes": "2",
        "step": "0", "status": "7", "reason": "each rank is a Slurm task"}).items()
    assert launched["version"][0].isdigit() and float(launched["seconds"]) > 0
    assert refused.items() >= (common | {"outcome": "refused", "status": "125"}).items()
    assert bypassed.items() >= (common | {"outcome": "bypassed", "library": "mpich"}).items()
