"""The modulefile, under the real Lmod and the real Environment Modules."""

import re
import shutil

import pytest

from rig import CACHE, MPICH, SOURCE
from rig.libraries import MULTIARCH
from rig.routes import SRUN, table

# ./run test unpacks both here.
SYSTEMS = {
    "lmod": f"{CACHE}/lmod/usr/share/lmod/lmod/libexec/lmod",
    "environment-modules":
        f"tclsh {CACHE}/environment-modules/usr/lib/{MULTIARCH}/modulecmd.tcl",
}
both_systems = pytest.mark.parametrize("system", SYSTEMS)


def shell(lab, system, script, modulefiles=None, mpi_ends_with=""):
    """Runs a script in a login that has the module "mpi", and instep only as a module."""
    prefix = lab.launcher_directory(MPICH).parent
    lab.write(f"{prefix}/man/man1/mpirun.1", ".TH MPIRUN 1\n")
    lab.write("modules/mpi/1", f"#%Module\nprepend-path PATH {prefix}/bin\n"
                               f"prepend-path MANPATH {prefix}/man\n{mpi_ends_with}")
    modulefiles = modulefiles or lab.workshop.prefix / "share/instep/modulefiles"
    return lab.run(f"""set -e
        export PATH=/usr/bin:/bin MODULEPATH=$PWD/modules:{modulefiles}
        module() {{ eval "$({SYSTEMS[system]} bash "$@")"; }}
        {script}""", SRUN).ok(quiet=False)


def our_launcher(lab):
    return f"{lab.workshop.prefix}/libexec/instep/mpirun"


@both_systems
def test_load_and_unload(lab, system):
    result = shell(lab, system, """
        module load mpi; before=$PATH
        module load instep; type -p mpirun instep; man -w mpirun; man -w instep.conf
        module unload instep; type -p mpirun; man -w mpirun; [[ $PATH == "$before" ]]""")
    ours, theirs = lab.workshop.prefix, lab / MPICH.name
    mpirun, instep, manual, settings_manual, *restored = result.lines
    assert (mpirun, instep) == (our_launcher(lab), f"{ours}/bin/instep")
    assert manual.startswith(f"{ours}/share/") and settings_manual.startswith(f"{ours}/share/man")
    assert restored == [f"{theirs}/bin/mpirun", f"{theirs}/man/man1/mpirun.1"]


def test_under_lmod_ours_wins_when_the_library_is_loaded_later(lab):
    result = shell(lab, "lmod",
                   "module load instep; module load mpi; type -p mpirun; man -w mpirun")
    assert result.lines[0] == our_launcher(lab)
    assert result.lines[1].startswith(f"{lab.workshop.prefix}/share/")


def from_the_guide(lab, word):
    """The block of Tcl in the administrator's guide that has this word."""
    blocks = re.findall("```tcl\n(.*?)```", (SOURCE / "docs/administration.md").read_text(), re.S)
    [block] = [block for block in blocks if word in block]
    return block.replace("/opt/instep", str(lab.workshop.prefix))


def test_the_doctors_advice_on_a_library_loaded_later_works(lab):
    result = shell(lab, "environment-modules", """
        module load instep; module load mpi; instep --doctor >report || echo fault
        eval "$(sed -n 's/.*run: //p' report | head -1)"; type -p mpirun""")
    assert result.lines == ["fault", our_launcher(lab)]
    assert f"{lab / MPICH.name}/bin/mpirun" in (lab / "report").read_text()


def with_the_guides_prefix(lab):
    """The end of an MPI's modulefile, for a prefix that the script is to make."""
    return from_the_guide(lab, "prefixes").replace(
        f"{lab.workshop.prefix}/prefixes/openmpi-5.0.8", str(lab / "links"))


@both_systems
def test_a_script_finds_its_mpi_beside_mpirun(lab, system):
    lab.app(MPICH)
    lab.write(f"{MPICH}/include/mpi.h", "found\n")
    result = shell(lab, system, f"""
        {lab.workshop.prefix}/bin/instep --make-prefix {MPICH} links
        module purge; module load mpi; bin=$(dirname $(type -p mpirun))
        cat $bin/../include/mpi.h >&2; test -x $bin/hydra_pmi_proxy
        mpirun --summary ./app""", mpi_ends_with=with_the_guides_prefix(lab))
    assert "found" in result.on("n1 n2", quiet=False).err


@both_systems
def test_the_mpis_module_works_without_instep(lab, system):
    result = shell(lab, system, "module load mpi; type -p mpirun", lab / "nowhere",
                   with_the_guides_prefix(lab))
    assert result.lines == [f"{lab / MPICH.name}/bin/mpirun"]


def test_the_guide_keeps_the_module_through_lmods_purge(lab):
    lab.write("site/instep/site", from_the_guide(lab, "add-property"))
    result = shell(lab, "lmod", """
        module load mpi instep; module purge; module load mpi; type -p mpirun
        module --force unload instep; type -p mpirun""", lab / "site")
    assert result.lines == [our_launcher(lab), f"{lab / MPICH.name}/bin/mpirun"]


@both_systems
def test_a_job_runs_through_the_module(lab, system):
    lab.app(MPICH)
    shell(lab, system, "module load mpi instep; mpirun --map-by node -x A=b ./app").on(
        "n1 n2", quiet=False)


def test_the_systems_manuals_stay_visible(lab):
    result = shell(lab, "environment-modules", "module load instep; manpath -q")
    assert "/usr/share/man" in result.out.strip().split(":")


@both_systems
@table("linked", {"moved": False, "linked into the site's tree": True})
def test_the_prefix_follows_the_modulefile(lab, system, linked):
    moved = lab / "moved"
    shutil.copytree(lab.workshop.prefix / "share", moved / "share", symlinks=True)
    modulefiles = moved / "share/instep/modulefiles"
    if linked:
        (lab / "site/instep").mkdir(parents=True)
        (lab / "site/instep/1").symlink_to(next((modulefiles / "instep").iterdir()))
        modulefiles = lab / "site"
    result = shell(lab, system, "module load instep; echo $PATH", modulefiles)
    assert result.out.split(":")[:2] == [f"{moved}/libexec/instep", f"{moved}/bin"]
