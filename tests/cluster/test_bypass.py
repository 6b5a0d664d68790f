"""The way out, and the lines that only a library's launcher can run."""

import json

from rig import LIBRARIES, NO_SLURM, OPEN_MPI
from rig.routes import for_libraries

AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


@for_libraries(LIBRARIES.values())
def test_the_librarys_launcher_runs_whatever_the_settings_say(lab, library):
    lab.app(library)
    result = lab.run("mpirun -n 2 ./app", NO_SLURM, INSTEP_BYPASS="1", INSTEP_ROUTE="nonsense",
                     INSTEP_SITE_CONFIG="absent", **AS_ROOT)
    assert result.ok(quiet=False).column("size") == [2, 2] and "instep" not in result.err


def test_the_line_and_the_environment_are_untouched(lab):
    lab.write("theirs/mpiexec", '#!/bin/bash\nprintf "[%s]" "$@"; echo; env -u _ | sort\n', 0o755)
    lab.run("""export PATH=$PATH:$PWD/theirs INSTEP_BYPASS=1 PMI_FD=9
        theirs/mpiexec --unheard-of '' 'a b' : >expected
        mpiexec --unheard-of '' 'a b' : | diff expected -""", NO_SLURM).ok()


def test_with_no_other_launcher_it_says_so(lab):
    lab.run("mpirun true", NO_SLURM, INSTEP_BYPASS="1").refused("INSTEP_BYPASS", status=127)


def test_an_option_that_needs_the_launcher_alone(lab):
    lab.app(OPEN_MPI)
    line = "--route=auto --xml -n 2 ./app"
    result = lab.run(f"mpirun {line}", NO_SLURM, **AS_ROOT).ok(quiet=False).says("warning", "--xml")
    assert result.out.count("size=2") == 2 and '<stdout rank="1">' in result.out
    plan = json.loads(lab.run(f"mpirun --dry-run=json {line}", NO_SLURM).out)
    assert plan["bypass"] and plan["commands"][0]["argv"][1:] == line.split()[1:]
