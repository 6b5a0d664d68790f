"""Settings from files and variables take effect, and the plan can be seen and pasted."""

import json
import os
import re

from rig import MPICH, NO_SLURM, OPEN_MPI, salloc
from rig.routes import ROUTES, TWO_BY_TWO, for_libraries, for_routes, table

ONE_NODE = salloc("-N1 -n2")
USER_FILE = ".config/instep/instep.conf"


@table("site, user, variable, option, route, origin", {
    "site": ("native", None, None, None, "native", "site.conf:2"),
    "user": ("native", "vendor", None, None, "vendor", f"{USER_FILE}:2"),
    "variable": ("vendor", "vendor", "native", None, "native", "INSTEP_ROUTE"),
    "option": ("vendor", "vendor", "vendor", "srun", "srun", "--route"),
})
def test_the_nearest_setting_wins(lab, site, user, variable, option, route, origin):
    lab.app(MPICH)
    lab.write("site.conf", f"# ours\nroute = {site}\n")
    if user:
        lab.write(USER_FILE, f"\ufeff\r\nroute\t=\t{user}\r\n")
    mpirun = (f"INSTEP_ROUTE={variable} " if variable else "") + "mpirun"
    mpirun += f" --route={option}" if option else ""
    result = lab.run(f"{mpirun} --dry-run=json ./app >plan && {mpirun} --explain ./app", ONE_NODE,
                     INSTEP_SITE_CONFIG=str(lab / "site.conf"))
    assert origin in result.world(2, quiet=False).err
    plan = json.loads((lab / "plan").read_text())
    assert plan["route"] == route and plan["format"] == 1


def test_an_unknown_key_is_a_warning_except_to_the_doctor(lab):
    lab.app(MPICH, "report")
    site = lab.write("site.conf", "\n\nrute = srun\n")
    lab.run("mpirun ./app", ONE_NODE, INSTEP_SITE_CONFIG=str(site)).world(2, quiet=False).says(
        "warning", f"{site}:3", "rute", "route")
    lab.write("new", "grace = soon\nrute = srun\n")
    result = lab.run("instep --doctor new")
    assert result.status == 1 and re.findall(r"FAULT.* (new:\d)", result.out) == ["new:1", "new:2"]
    assert lab.run("instep --doctor", INSTEP_SITE_CONFIG=str(site)).status == 1
    lab.write("new", "mpi = pmi2\nsrun_arg = --time\nsrun_arg = 5")
    lab.run("instep --doctor new").ok()


def test_a_sites_environment_rules_reach_the_ranks(lab):
    lab.app(MPICH, "report")
    rules = "env_strip = TEST_A\nenv_set = TEST_B=site\nenv_default = TEST_C=site"
    result = lab.run("mpirun ./app", ONE_NODE, TEST_A="user", TEST_B="user", TEST_C="user",
                     INSTEP_SITE_CONFIG=str(lab.write("site.conf", rules)))
    for rank in result.world(2, quiet=False).ranks:
        assert [rank.get(f"TEST_{name}") for name in "ABC"] == [None, "site", "user"]


def test_the_oversubscription_policy(lab):
    lab.app(MPICH, "report")
    lab.run("mpirun -n 3 ./app", ONE_NODE, INSTEP_OVERSUBSCRIBE="allow").world(3)
    lab.run("mpirun -n 3 ./app", ONE_NODE, INSTEP_OVERSUBSCRIBE="refuse").refused("3 ranks")


def test_the_default_binding_yields_to_the_command_line(lab):
    lab.app(MPICH, "report")
    bound = lab.run("mpirun -n 2 ./app", NO_SLURM, INSTEP_BIND_TO="core").world(2)
    free = lab.run("mpirun -n 2 --bind-to none ./app", NO_SLURM, INSTEP_BIND_TO="core").world(2)
    assert (len(set(bound.column("cpus"))), len(set(free.column("cpus")))) == (2, 1)


@table("line, option", {"setting": ("srun_arg = --job-name=marked", ""),
                        "option": ("", "--srun-arg=--job-name=marked")})
def test_extra_srun_arguments(lab, line, option):
    result = lab.run(f"mpirun {option} -n 1 squeue --steps --noheader --format=%j", ONE_NODE,
                     INSTEP_SITE_CONFIG=str(lab.write("site.conf", line)))
    assert result.ok().lines == ["marked"]


@for_routes(ROUTES)
def test_a_dry_run_starts_nothing_and_can_be_pasted(lab, where, library):
    lab.app(library)
    lab.run(f"mpirun --dry-run --library={library.family} -n 2 touch started >/dev/null",
            where).ok()
    assert not (lab / "started").exists()
    result = lab.run("mpirun --dry-run -n 2 -x 'TEST_A=a $b' ./app >plan && bash plan", where)
    assert result.world(2, quiet=False).column("TEST_A") == ["a $b"] * 2


@for_libraries()
def test_a_pasted_dry_run_keeps_an_irregular_layout(lab, library):
    lab.app(library)
    result = lab.run("mpirun --dry-run -n 3 -host n2:1,n1:2 ./app >plan && bash plan", TWO_BY_TWO)
    assert result.ok(quiet=False).column("host") == ["n2", "n1", "n1"]
    assert result.column("size") == [3, 3, 3]


def test_a_sites_argument_that_slurm_refuses_is_not_dropped(lab):
    site = lab.write("site.conf", "srun_arg = --mem=1T")
    result = lab.run("mpirun echo ran", ONE_NODE, INSTEP_SITE_CONFIG=str(site))
    assert result.status == 125 and not result.out and "emory" in result.err, result


def test_a_users_plugin_is_held_against_the_library(lab):
    lab.app(MPICH)
    lab.write(USER_FILE, "mpi_mpich = none")
    lab.run("mpirun ./app", ONE_NODE).refused("instep.conf:1", "one world")


@table("line, is_always_wrong", {repr(line): (line, always) for line, always in {
    "grace = soon": True, "route srun": True, "mpi = pmix_v9": True,
    "srun_arg = --no-such-option": True, "srun_arg = label": True,
    "srun_arg = --gres=planet:1": False, "mpi_mpich = none": False,
}.items()})
def test_a_slip_in_the_sites_file_stops_no_job(lab, line, is_always_wrong):
    lab.app(MPICH)
    site = lab.write("site.conf", line + "\n")
    result = lab.run("mpirun ./app", TWO_BY_TWO, INSTEP_SITE_CONFIG=str(site))
    result.world(4, quiet=False).says("warning", "site.conf")
    if is_always_wrong:
        result = lab.run("instep --doctor site.conf")
        assert result.status == 1 and re.search("FAULT.*site.conf", result.out), result


@table("damage, words", {
    "its mode": ("chmod 600 etc/site.conf", "Permission denied"),
    "its directory's": ("chmod 700 etc", "Permission denied"),
    "its encoding": ("echo 'mode = observe' | iconv -t UTF-16 >etc/site.conf", "UTF-16"),
    "a link to nothing": ("ln -sf /unmounted/instep.conf etc/site.conf", "link"),
})
def test_a_sites_file_that_cannot_be_read_may_say_observe(boot, damage, words):
    lab = boot(ordinary_user=True)
    lab.app(MPICH, "report")
    site = str(lab.write("etc/site.conf", "mode = observe\n"))
    root = boot(ordinary_user=False)
    root.run(f"cd {lab.directory}; {damage}").ok()
    line = "mpirun -n 2 sh -c './app; echo by $(cat /proc/$PPID/comm)'"
    result = lab.run(f"PATH=$PATH:{lab.launcher_directory(MPICH)} {line}", NO_SLURM,
                     INSTEP_SITE_CONFIG=site)
    assert "by hydra" in result.world(2, quiet=False).says("warning", "site.conf", words).out
    # It stops no job, even where instep is the only launcher.
    lab.run("mpirun -n 2 ./app", NO_SLURM, INSTEP_SITE_CONFIG=site).world(2, quiet=False)
    result = root.run("instep --doctor", NO_SLURM, INSTEP_SITE_CONFIG=site)
    assert result.status == 1 and re.search("FAULT +settings.*/etc", result.out), result


@table("mode, folders_mode, grade", {
    "open": (0o644, 0o711, "ok"), "private": (0o600, 0o755, "FAULT"),
    "for a group": (0o640, 0o755, "warning"), "a draft in a home": (0o644, 0o700, "warning"),
})
def test_the_doctor_reads_a_file_as_an_ordinary_user_would(boot, mode, folders_mode, grade):
    lab = boot(ordinary_user=False)
    lab.write("etc/new.conf", "mode = observe\n", mode).parent.chmod(folders_mode)
    result = lab.run("ln -s etc/new.conf link.conf; instep --doctor link.conf", NO_SLURM)
    assert (result.out.split()[0], result.status) == (grade, grade == "FAULT"), result


def test_explain_shows_the_layout_and_then_launches(lab):
    lab.app(OPEN_MPI)
    result = lab.run("mpirun --explain ./app", TWO_BY_TWO).world(4, quiet=False)
    assert "openmpi" in result.err and re.search(r"n1|n\[1-2\]", result.err)
    assert "\x1b" not in result.err


@table("setting, coloured", {"terminal": ("", True), "NO_COLOR": ("NO_COLOR=1", False)})
def test_explain_uses_colour_on_a_terminal(lab, setting, coloured):
    result = lab.run(f"{setting} script -qec 'mpirun --explain -n 1 true' /dev/null", NO_SLURM,
                     TERM="xterm")
    assert ("\x1b[" in result.ok().out) == coloured


def test_a_large_job_is_planned_from_its_variables_and_explained_in_one_screen(lab):
    lab.app(MPICH)
    result = lab.run("mpirun --dry-run --explain ./app", SLURM_JOB_ID="999999",
                     SLURM_JOB_NODELIST="c[00001-10000]", SLURM_JOB_NUM_NODES="10000",
                     SLURM_JOB_CPUS_PER_NODE="128(x10000)", SLURM_TASKS_PER_NODE="128(x10000)",
                     SLURM_NTASKS="1280000").ok(quiet=False)
    assert "1280000" in result.out and len(result.out) < os.sysconf("SC_PAGESIZE")
    assert len(result.err.splitlines()) <= 30
