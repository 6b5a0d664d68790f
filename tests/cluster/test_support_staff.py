"""Who may look into a running job."""

import re
import shutil

from rig import MPICH, salloc

AS_ANOTHER_USER = "setpriv --reuid=nobody --regid=nogroup --clear-groups"


def test_root_sees_a_users_ranks_and_no_other_user_does(boot):
    lab = boot(ordinary_user=True)
    lab.app(MPICH, "report")
    launch = lab.start("mpirun ./app hold", salloc("-N2 -n2"))
    ranks = launch.holding(2)
    root = boot(ordinary_user=False)
    table = root.run(f"instep --list-ranks {launch.job}").ok().out
    assert re.findall(r"^\d +(n\d) +(\d+)", table, re.M) == [
        (rank["host"], str(rank["pid"])) for rank in ranks]
    assert "2 ranks: 0-1" in root.run(f"instep --stacks {launch.job}").ok().out
    for option in ("--stacks", "--list-ranks"):
        root.run(f"{AS_ANOTHER_USER} instep {option} {launch.job}").refused("another user's")

    # What runs as the owner has nothing of root's.
    seen = lab.write("seen", "", 0o666)
    root.write("bin/srun", f"""#!/bin/bash
        {{ id -un; echo "${{TOKEN-none}}"; [ -e /dev/fd/9 ] || echo closed
           (: </dev/tty) 2>&- || echo detached; }} >{seen}
        exec /usr/bin/srun "$@"
        """, 0o755)
    root.run(f"PATH=$PWD/bin:$PATH script -qec 'instep --stacks {launch.job} 9</etc/shadow; exit'"
             " /dev/null", TOKEN="roots").ok()
    assert seen.read_text().split() == ["lab", "none", "closed", "detached"]
    launch.release().world(2)


def test_root_looks_through_an_install_that_only_a_group_may_read(boot):
    lab = boot(ordinary_user=True, nodes=2, setup="echo hpc:*:64124:lab >>/etc/group")
    lab.app(MPICH, "report")
    launch = lab.start("mpirun ./app hold", salloc("-N2 -n2"))
    launch.holding(2)
    shutil.copytree(lab.workshop.prefix, lab / "closed", symlinks=True,
                    ignore=shutil.ignore_patterns("share"))
    shutil.chown(lab / "closed", group=64124)
    (lab / "closed").chmod(0o750)
    root = boot(ordinary_user=False, nodes=2, setup=lab.cluster.shape.setup)
    assert "2 ranks: 0-1" in root.run(f"{lab / 'closed'}/bin/instep --stacks {launch.job}").ok().out
    launch.release().world(2)
