"""The administrator's guide, word for word from the tarball, but for its two paths."""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from rig import CACHE, LOGIN, OPEN_MPI, SOURCE, Lab, Shape

PATH_TO_DEFAULT = (SOURCE / "docs/administration.md").read_text().partition("## The way back")[0]
INSTALL, SELF_TEST, OBSERVE, SUMMARIZE, SOME_USERS, DEFAULT = re.findall(
    "```sh\n(.*?)```", PATH_TO_DEFAULT, re.S)


@pytest.mark.timeout(300)
def test_from_the_tarball_to_the_default(workshop):
    root = workshop.lab(Shape(), ordinary_user=False)
    user = Lab(workshop, root.cluster, ordinary_user=True)
    (root / "shared").mkdir()
    [tarball] = Path(os.environ["INSTEP_PACKAGES"]).glob("*.tar.gz")
    # A link would not do, since the cluster's hosts have a /tmp of their own.
    shutil.copy(tarball, root / tarball.name)
    theirs = user.launcher_directory(OPEN_MPI)
    (theirs / "mpicc").write_text(f'#!/bin/sh\nexec {OPEN_MPI.compiler[0]} "$@"\n')
    (theirs / "mpicc").chmod(0o755)
    user.write("modules/openmpi/1", f"#%Module\nprepend-path PATH {theirs}\n")
    user.app(OPEN_MPI)

    def follow(lab, lines, **variables):
        lines = lines.replace("/opt/", f"{root.directory}/opt/")
        lines = lines.replace("/shared/", f"{root.directory}/shared/")
        return lab.start(f"""set -e; unset INSTEP_SITE_CONFIG
            export PATH=/usr/bin:/bin MODULEPATH=$PWD/modules
            module() {{ eval "$({CACHE}/lmod/usr/share/lmod/lmod/libexec/lmod bash "$@")"; }}
            {lines}""", LOGIN, **variables).wait(150).ok(quiet=False)

    def launcher_of_a_job(**variables):
        modules = SELF_TEST.partition("instep --self-test")[0]
        script = "mpirun ./app && mpirun -n 1 sh -c 'echo ${INSTEP_LAUNCH_ID:+instep}'"
        result = follow(user, f"{modules}salloc -Q -N2 -n2 sh -c {shlex.quote(script)}",
                        **variables)
        assert result.column("size") == [2, 2], result
        return result.lines[-1] or "theirs"

    follow(root, INSTALL)
    assert "4 ranks in a world of 4" in follow(user, SELF_TEST).out
    follow(root, OBSERVE)
    assert launcher_of_a_job() == "theirs"
    root.assert_nothing_running()
    assert re.search(r" 2  would (not )?change \(1 user\)", follow(root, SUMMARIZE).out)
    follow(root, SOME_USERS)
    assert (launcher_of_a_job(), launcher_of_a_job(USER="ada")) == ("theirs", "instep")
    follow(root, DEFAULT)
    assert launcher_of_a_job() == "instep"
    follow(root, "echo 'mode = observe' >/opt/instep/etc/instep.conf")
    assert launcher_of_a_job(USER="ada") == "theirs"
