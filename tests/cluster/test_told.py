"""Ranks are told what their library's launcher would tell them, and the same on every route."""

import re
from fnmatch import fnmatchcase

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, SOURCE, salloc
from rig.libraries import DEBIAN_HAS_OPEN_MPI_4, require_slurms_pmix
from rig.pairings import row
from rig.result import records
from rig.routes import TWO_BY_TWO, for_libraries, require_srun_to_serve, table

OPEN_MPIS = [OPEN_MPI, LIBRARIES["ompi5"]]
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
# As large as the lab's nodes claim to be.
TWO_SOCKETS = {"HWLOC_SYNTHETIC": "package:2 numa:1 l3:2 l2:1 core:2 pu:1"}
ONE_WHOLE_NODE = salloc("-N1 -n8")


def explained(heading):
    """The (pattern, kinds of difference) in one table of the document."""
    text = (SOURCE / "docs/what-ranks-are-told.md").read_text().split(f"## {heading}\n")[1]
    rows = [line.split("|") for line in text.split("\n## ")[0].splitlines() if line[:3] == "| `"]
    return [(name, re.findall(r"\w+", row[2])) for row in rows
            for name in re.findall("`(.*?)`", row[1])]


def unexplained(ours, theirs, *headings):
    reasons = [reason for heading in headings for reason in explained(heading)]
    found = {}
    for mine, other in zip(ours, theirs, strict=True):
        for name in mine.keys() | other.keys():
            kind = "absent" if name not in mine else "added" if name not in other else "differs"
            if mine.get(name) != other.get(name) and not any(
                    fnmatchcase(name, pattern) and kind in kinds for pattern, kinds in reasons):
                found[name] = (mine.get(name), other.get(name))
    return dict(sorted(found.items()))


def told(lab, directory):
    ranks = records("".join(path.read_text() for path in (lab / directory).iterdir()), "rank")
    assert [(rank["rank"], rank["size"]) for rank in ranks] == [
        (rank, len(ranks)) for rank in range(len(ranks))] and len(ranks) > 1
    return ranks


@row(["native", "native-in-job", "native-nodes"])
def test_every_difference_from_the_librarys_launcher_is_explained(on):
    on.boot(cpus="real").app(on.library, "told")
    is_open_mpi = on.library.family == "openmpi"
    nodes = len(set(on.hosts))
    if on.route.job:
        on.where = salloc(f"-N{nodes} --ntasks-per-node=2")
    line = f"-n {2 * nodes} {'--map-by core --bind-to core' if is_open_mpi else ''} ./app told"
    on.run(f"""mkdir -m 777 told; mpirun {on.route.options} {line} && mv told ours || exit
               mkdir -m 777 told; {on.library.launcher} {line}""",
           **AS_ROOT).ok(quiet=False)
    found = unexplained(told(on.lab, "ours"), told(on.lab, "told"), "Every library",
                        "Open MPI" if is_open_mpi else "MPICH, MVAPICH and Intel MPI")
    assert not found, "\n".join(f"{name}: (instep, launcher) {each}"
                                for name, each in found.items())


@for_libraries([*OPEN_MPIS, MPICH])
@table("options", {"one node": "-n 2", "two nodes": "-n 3 -host n2:1,n3:2"})
def test_a_ranks_variables_are_the_same_on_both_routes(lab, library, options):
    require_srun_to_serve(library)
    lab.app(library, "told")
    lab.run(f"""for route in srun native; do
                  mkdir -m 777 told; mpirun --route=$route {options} ./app told || exit
                  mv told $route
                done""", salloc("-N3 --ntasks-per-node=2")).ok()
    found = unexplained(*([{name: value for name, value in rank.items() if "." not in name}
                           for rank in told(lab, each)] for each in ("native", "srun")),
                        "Between routes")
    assert not found, "\n".join(f"{name}: (native, srun) {each}" for name, each in found.items())


def test_a_script_in_a_job_with_spare_slots_reads_its_own_rank(lab):
    lab.write("wrapper.sh", "#!/bin/sh\necho $SLURM_PROCID/$SLURM_NTASKS/$SLURM_LOCALID "
              "${OMPI_MCA_orte_hnp_uri:+uri}${OMPI_WORLD_SIZE:+uri}\n", 0o755)
    result = lab.run("mpirun --library openmpi -n 2 ./wrapper.sh", salloc("-N1 -n4")).ok()
    assert sorted(result.lines) == ["0/4/0 uri", "1/4/1 uri"]


@for_libraries(OPEN_MPIS)
def test_ranks_know_which_share_a_socket(lab, library):
    lab.app(library, "told")
    result = lab.run("mpirun -n 5 --map-by core --bind-to core ./app",
                     salloc("-N1 -n5 --exclusive"), **TWO_SOCKETS).ok()
    assert {part: "".join(result.column(f"share.{part}"))
            for part in ("node", "socket", "numa", "l3", "core")} == {
        "node": "55555", "socket": "44441", "numa": "44441", "l3": "22221", "core": "11111"}


@for_libraries(OPEN_MPIS)
def test_the_omni_path_key_is_one_for_all_ranks_and_new_for_each_launch(lab, library):
    lab.app(library, "report")
    name = "OMPI_MCA_orte_precondition_transports"
    keys = [set(lab.run("mpirun ./app", salloc("-N2 -n2"), SHOW=name).world(2).column(name))
            for _ in range(2)]
    assert keys[0] != keys[1]
    for [key] in keys:
        assert re.fullmatch("[0-9a-f]{16}-[0-9a-f]{16}", key)


@table("site, user, cores", {
    "the site's": ("socket", None, [{0, 1, 2, 3}, {4, 5, 6, 7}]),
    "the user's over the site's": ("socket", "core", [{0}, {1}]),
})
def test_binding_in_a_parameter_file(lab, site, user, cores):
    lab.app(OPEN_MPI, "report")
    for path, part in (("etc/openmpi-mca-params.conf", site), (".openmpi/mca-params.conf", user)):
        if part:
            lab.write(path, f"# binding\r\nhwloc_base_binding_policy = {part}\r\n"
                            f"rmaps_base_mapping_policy={part}\r\n")
    result = lab.run("mpirun --library openmpi --report-bindings -n 2 true", ONE_WHOLE_NODE,
                     OPAL_SYSCONFDIR=str(lab / "etc"), **TWO_SOCKETS)
    assert result.ok(quiet=False).bindings == cores or not DEBIAN_HAS_OPEN_MPI_4


@table("route", {route: route for route in ("srun", "direct")})
def test_an_open_mpi_that_was_built_without_slurm(lab, route):
    require_slurms_pmix()
    lab.app(OPEN_MPI)
    lab.write(".openmpi/mca-params.conf", "schizo = ^slurm\n")
    lab.run(f"mpirun --route={route} ./app", TWO_BY_TWO).on("n1 n1 n2 n2")


def test_ranks_that_cannot_see_the_servers_shared_store(boot):
    """libpmix complains, as it does under the library's launcher, and asks the server instead."""
    lab = boot(ordinary_user=False)
    lab.app(OPEN_MPI)
    lab.write("image", '#!/bin/sh\nmount -t tmpfs none "$PMIX_SERVER_TMPDIR" && exec "$@"\n', 0o755)
    lab.run("mpirun unshare --mount ./image ./app", salloc("-N2 -n2")).on("n1 n2", quiet=False)


def test_the_networks_variables_outlast_genvnone(lab):
    lab.app(MPICH, "report")
    network = {"SLINGSHOT_VNIS": "7", "PALS_APID": "8"}
    result = lab.run(f"mpirun -genvnone -genv SHOW '{' '.join(network)} HOME' ./app",
                     salloc("-N2 -n2"), **network)
    for rank in result.world(2).ranks:
        assert rank.items() >= network.items() and "HOME" not in rank


def banners(result):
    return result.err.count("MPI_ABORT was invoked")


@row(["native", "native-nodes", "remote"], [library.name for library in OPEN_MPIS])
def test_ranks_that_all_abort_show_one_banner(on):
    on.lab.app(on.library, "all_abort")
    result = on.run(on.mpirun("./app"))
    assert result.status == 7 and banners(result) == 1, result


@for_libraries(OPEN_MPIS)
@table("where", {"in a job": salloc("-N1 -n2"), "no slurm": NO_SLURM})
def test_a_warning_of_every_rank_is_shown_once_and_counted(lab, library, where):
    lab.app(library)
    line = "mpirun -n 2 --mca btl_tcp_port_min_v4 70000 ./app"
    result = lab.run(f"{line} && echo ALL >&2 && OMPI_MCA_orte_base_help_aggregate=0 {line}", where)
    gathered, whole = result.ok(quiet=False).err.split("ALL\n")
    assert (gathered.count("70000"), whole.count("70000")) == (1, 2), result
    # The libpmix of version 5 gathers its messages itself, and gives no count.
    is_counted = "more process" in gathered or not (library is OPEN_MPI and DEBIAN_HAS_OPEN_MPI_4)
    assert is_counted and "more process" not in whole, result
