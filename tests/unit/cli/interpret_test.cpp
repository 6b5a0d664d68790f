#include "launcher.h"

namespace instep::cli {
namespace {

TEST(Placement, MeansTheSameUnderEveryLibrary) {
  using Order = Mapping::Order;
  const Parts socket{Level::package, 1};
  const struct {
    const char* options;
    Mapping mapping;
    Binding binding;
  } cases[] = {
      {"--map-by slot", {}, {}},
      {"--map-by node", {.order = Order::by_node}, {}},
      {"-map-by SOCKET:pe=4,span",
       {.order = Order::balanced},
       {.map_by = socket, .cpus_per_rank = 4}},
      {"--map-by core:2", {}, {.map_by = Parts{Level::core, 2}}},
      {"--map-by ppr:2:node:PE=3", {.per_node = 2}, {.cpus_per_rank = 3}},
      {"--ppr 2:numa", {}, {.ranks_per_part = Parts{Level::numa, 2}}},
      {"--map-by :OVERSUB:NOLOCAL:HWTCPUS",
       {.skip_launch_node = true, .oversubscribe = true},
       {.hwthreads_as_cpus = true}},
      {"--map-by pe-list=4,0-1:ordered", {}, {.cpu_list = {4, 0, 1}, .cpu_list_ordered = true}},
      {"--cpu-list 1,3 --bind-to cpu-list:ordered",
       {},
       {.cpu_list = {1, 3}, .cpu_list_ordered = true}},
      {"-ppn 2", {.per_node = 2, .per_node_wraps = true}, {}},
      {"-rr", {.per_node = 1, .per_node_wraps = true}, {}},
      {"-n 4 -N 2", {.per_node = 2}, {}},
      {"--rank-by node", {.numbering = Mapping::Numbering::by_node}, {}},
      {"--rank-by socket:fill",
       {.numbering = Mapping::Numbering::by_slot},
       {.rank_by = Level::package, .rank_by_fill = true}},
      {"--bind-to none", {}, {.unbound = true}},
      {"--bind-to core:4", {}, {.bind_to = Parts{Level::core, 4}}},
      {"--bind-to package:overload-allowed,if-supported",
       {},
       {.bind_to = socket, .overload_allowed = true, .if_supported = true}},
      {"-bind-to user:2+0,1", {}, {.cpus_by_local_rank = {{0, 2}, {1}}}},
      {"--cpu-bind list:0-1:2,3", {}, {.cpus_by_local_rank = {{0, 1}, {2, 3}}}},
      {"--cpu-bind depth --depth 2", {}, {.bind_to = Parts{}, .cpus_per_rank = 2}},
      {"-binding pin=off;domain=socket", {}, {.unbound = true}},
      {"-binding domain=[3,c0]",
       {},
       {.overload_allowed = true, .cpus_by_local_rank = {{0, 1}, {6, 7}}}},
      {"-membind interleave:0,1", {}, {.memory = {MemoryPolicy::Kind::interleave, {0, 1}}}},
      {"--mca hwloc_base_binding_policy socket", {}, {.bind_to = socket}},
      {"--mca hwloc_base_mem_alloc_policy local_only", {}, {.memory = {MemoryPolicy::Kind::bind}}},
  };
  for (const Launcher& mpirun : {open_mpi4(), open_mpi5(), mpich(), intel()}) {
    for (const auto& expected : cases) {
      const Request request = mpirun(std::string(expected.options) + " a");
      EXPECT_EQ(request.mapping, expected.mapping) << expected.options;
      EXPECT_EQ(request.binding, expected.binding) << expected.options;
    }
  }
}

TEST(Placement, CapitalNIsTheTotalUnderHydra) {
  EXPECT_EQ(mpich()("-N 3 a"), mpich()("-n 3 a"));
  EXPECT_EQ(open_mpi4()("-N 3 a"), open_mpi4()("--npernode 3 a"));
}

TEST(Placement, PerSocketBindsUnlessToldOtherwise) {
  EXPECT_EQ(open_mpi4()("--npersocket 2 a").binding.bind_to, (Parts{Level::package, 1}));
  EXPECT_EQ(open_mpi4()("--npersocket 2 --bind-to core a").binding.bind_to, Parts{});
  EXPECT_EQ(open_mpi4()("--bind-to core --npersocket 2 a").binding.bind_to, Parts{});
}

TEST(Placement, DevicesTakeTheVendorRoute) {
  EXPECT_THROW(mpich()("--bind-to gpu1 a"), NeedsLauncher);
  EXPECT_THROW(open_mpi4()("--map-by dist:span a"), NeedsLauncher);
}

TEST(ImpliedOptions, EachSourceOverridesTheNext) {
  Launcher mpirun =
      open_mpi4()
          .setting("HOME", "/h")
          .with("t", "-mca rmaps_base_n_pernode 2")
          .with("/h/.openmpi/mca-params.conf", "btl = self\nrmaps_base_n_pernode = 1 # c");
  EXPECT_EQ(mpirun("a").mapping.per_node, 1);
  EXPECT_EQ(mpirun("--tune t a").mapping.per_node, 2);
  mpirun.environment["OMPI_MCA_rmaps_base_n_pernode"] = "3";
  EXPECT_EQ(mpirun("--tune t a").mapping.per_node, 3);
  EXPECT_EQ(mpirun("--mca rmaps_base_n_pernode 4 a").mapping.per_node, 4);
  EXPECT_EQ(mpirun("-N 5 --mca rmaps_base_n_pernode 4 a").mapping.per_node, 5);
  mpirun.library = mpich().library;
  EXPECT_EQ(mpirun("a").mapping.per_node, std::nullopt);
}

TEST(ImpliedOptions, AnOverriddenMappingLeavesOnlyItsOversubscription) {
  const Launcher mpirun =
      open_mpi5().setting("PRTE_MCA_rmaps_default_mapping_policy", "ppr:2:numa:pe=4:oversubscribe");
  EXPECT_EQ(mpirun("--map-by node a"), open_mpi5()("--map-by node --oversubscribe a"));
}

TEST(ImpliedOptions, AFalseOverridesAWeakerTrue) {
  const Launcher mpirun = open_mpi4().setting("OMPI_MCA_rmaps_base_oversubscribe", "true");
  EXPECT_EQ(mpirun("a").mapping.oversubscribe, true);
  EXPECT_EQ(mpirun("--mca rmaps_base_oversubscribe 0 a").mapping.oversubscribe, std::nullopt);
}

TEST(ImpliedOptions, IntelsVariables) {
  const Launcher mpirun = intel()
                              .setting("I_MPI_PERHOST", "2")
                              .setting("I_MPI_PIN_DOMAIN", "omp")
                              .setting("OMP_NUM_THREADS", "4")
                              .setting("MPIEXEC_TIMEOUT", "9")
                              .setting("I_MPI_JOB_TIMEOUT", "7");
  const Request request = mpirun("a");
  EXPECT_EQ(request.mapping.per_node, 2);
  EXPECT_EQ(request.binding.bind_to, (Parts{Level::hwthread, 4}));
  EXPECT_EQ(request.end.timeout_seconds, 7);
  EXPECT_EQ(mpirun("--timeout 1:00 a").end.timeout_seconds, 60);
  EXPECT_EQ(mpirun("-genv I_MPI_PERHOST 3 a").mapping.per_node, 3);
  EXPECT_THAT(mpich().setting("MPIEXEC_TIMEOUT", "soon")("a").warnings,
              ElementsAre(HasSubstr("MPIEXEC_TIMEOUT=soon")));
}

TEST(IntelsPinning, IsFollowedOrLeftToItsLauncher) {
  const auto bound = [](Binding binding) {
    binding.overload_allowed = binding.if_supported = true;
    return binding;
  };
  // No binding: the launcher's.
  const std::pair<std::string, std::optional<Binding>> cases[] = {
      {"=0 _DOMAIN=socket _SHIFT=2", Binding{.unbound = true}},
      {"=on _RESPECT_CPUSET=0 _MAPPING=1:0 _DOMAIN=", Binding{}},
      {"_DOMAIN=Socket _ORDER=compact _PROCESSOR_LIST=x",
       bound({.bind_to = Parts{Level::package}})},
      {"_DOMAIN=2:compact _CELL=core", bound({.bind_to = Parts{Level::core, 2}})},
      {"_PROCS=3,1", bound({.cpus_by_local_rank = {{3}, {1}}})},
      {"_PROCESSOR_LIST=all:grain=2", std::nullopt},
      {"_DOMAIN=2:scatter", std::nullopt},
      {"_ORDER=spread", std::nullopt},
      {"_PROCESSOR_EXCLUDE_LIST=0", std::nullopt},
      {"=perhaps", std::nullopt},
      {"_UNKNOWN_TO_INTEL=1", Binding{}}};
  for (const auto& [endings, binding] : cases) {
    Launcher exporting = intel();
    std::string options;
    for (const std::string_view ending : split(endings, " ")) {
      const std::string setting = "I_MPI_PIN" + std::string(ending);
      const auto sign = setting.find('=');
      exporting.environment[setting.substr(0, sign)] = setting.substr(sign + 1);
      options += "-genv " + setting + " ";
    }
    if (binding) {
      EXPECT_EQ(exporting("a").binding, *binding) << endings;
      EXPECT_EQ(intel()(options + "a").binding, *binding) << endings;
    } else {
      EXPECT_THROW(exporting("a"), NeedsLauncher) << endings;
      EXPECT_THROW(intel()(options + "a"), NeedsLauncher) << endings;
    }
    EXPECT_TRUE(exporting("-bind-to none a").binding.unbound) << endings;
  }
  EXPECT_THROW(intel()("-env I_MPI_PIN_DOMAIN 2 a : -env I_MPI_PIN_DOMAIN 4 b"), NeedsLauncher);
}

TEST(Variables, CanBeExtendedAndWithheld) {
  const Launcher mpirun =
      open_mpi5().setting("P", "b").setting("PQ", "").setting("LD_PRELOAD", "l");
  EXPECT_EQ(mpirun("--prepend-env P[:] a --append-env P[,] c a").segments[0].variables.back(),
            (Variable{"P", "a:b,c"}));
  EXPECT_EQ(variables_of(mpirun("--append-env N[:] c -ilp64 a").segments[0]),
            "N=c LD_PRELOAD=libmpi_ilp64.so:l");
  EXPECT_THAT(mpirun("--unset-env P a").segments[0].inheritance.names, ElementsAre("P"));
  EXPECT_THAT(mpirun("--unset-env P* a").segments[0].inheritance.names, ElementsAre("P", "PQ"));
  EXPECT_EQ(mpirun("--output=:raw a"), mpirun("a"));
}

TEST(ImpliedOptions, HydrasFileOfDefaults) {
  const Launcher mpirun =
      mpich().setting("HOME", "/h").with("/h/.mpiexec.hydra.conf", "-ppn 2 -genv A 1");
  const Request request = mpirun("-ppn 3 -genv A 2 a");
  EXPECT_EQ(request.mapping.per_node, 3);
  EXPECT_EQ(variables_of(request.segments[0]), "A=1 A=2");
}

TEST(Variables, HaveTheirLaunchersScopes) {
  const char* command = "-x A=1 --mca btl \"^x\" a : -x B --pmixmca gds hash b";
  EXPECT_EQ(variables_of(open_mpi4()(command).segments[0]),
            "OMPI_MCA_btl=^x PMIX_MCA_gds=hash A=1");
  EXPECT_EQ(variables_of(open_mpi4()(command).segments[1]), "OMPI_MCA_btl=^x PMIX_MCA_gds=hash B");
  EXPECT_EQ(variables_of(open_mpi5()(command).segments[1]),
            "A=1 OMPI_MCA_btl=^x PMIX_MCA_gds=hash B");
  EXPECT_EQ(variables_of(mpich()("-env A own -genv A=x=y -genv B c=d a").segments[0]),
            "A=x=y B=c=d A=own");
  EXPECT_EQ(intel()("-wdir d a : b").segments[1].directory, "d");
  EXPECT_EQ(mpich()("-wdir d a : b").segments[1].directory, "");
}

TEST(Variables, ComeFromPatternsListsAndTuneFiles) {
  const Launcher mpirun = open_mpi4()
                              .setting("UCX_A", "1")
                              .setting("UCX_B", "")
                              .setting("UD", "")
                              .setting("OMPI_MCA_pml", "ob1")
                              .with("t", "-x T='a b' -mca pml ucx\nbtl = self");
  EXPECT_EQ(variables_of(mpirun("-x UCX_* -x UNSET a").segments[0]), "UCX_A UCX_B UNSET");
  EXPECT_EQ(variables_of(mpirun("-x A=2 --mca mca_base_env_list A=1;UD a").segments[0]),
            "A=1 UD A=2");
  EXPECT_EQ(variables_of(mpirun("--tune t a").segments[0]), "T=a b OMPI_MCA_btl=self");
  EXPECT_EQ(variables_of(intel()("-tune t a").segments[0]), "I_MPI_TUNING_BIN=t");
  EXPECT_THAT(mpirun.with("t", "\n-n 2").refusal("--tune t a"), HasSubstr("t:2: -n cannot be in"));
}

TEST(Variables, AProgramsInheritanceOverridesTheLaunchs) {
  using Mode = Inheritance::Mode;
  const Request request = mpich()("-genvlist A,B a : -envall b : -envnone c : -envexcl C d");
  EXPECT_EQ(request.segments[0].inheritance, (Inheritance{Mode::only_names, {"A", "B"}}));
  EXPECT_EQ(request.segments[1].inheritance, Inheritance{});
  EXPECT_EQ(request.segments[2].inheritance, (Inheritance{Mode::only_names, {}}));
  EXPECT_EQ(request.segments[3].inheritance, (Inheritance{Mode::all_but_names, {"C"}}));
}

TEST(Variables, TheRemoteShellIsTheOneThatTheLibrarysLauncherWouldUse) {
  EXPECT_THAT(open_mpi4()("--mca plm_rsh_agent rsh --mca plm_rsh_args -q a").remote_shell,
              ElementsAre("rsh", "-q"));
  EXPECT_THAT(mpich()("-launcher ssh -launcher-exec /my/ssh a").remote_shell,
              ElementsAre("/my/ssh"));
}

TEST(Output, HasEachLaunchersFormat) {
  const struct {
    Launcher mpirun;
    const char* options;
    StreamFormat out;
  } cases[] = {
      {open_mpi4(), "--tag-output", {"[%j,%r]<stdout>:"}},
      {open_mpi4(), "--timestamp-output", {"%T<stdout>:"}},
      {open_mpi5(), "--tag-output --timestamp-output", {"[%T][%j,%r]<stdout>: "}},
      {open_mpi5(), "--output TAG-DETAILED", {"[%j,%r][%h:%P]<stdout>: "}},
      {open_mpi4(), "-l", {"[%r] "}},
      {mpich(), "-prepend-pattern %h%t%%", {"%h%t%%"}},
      {intel(), "-prepend-pattern %t%%t", {"%T%%t"}},
      {open_mpi4(), "--output-filename 5%:x", {"", "5%%:x/%j/rank.%R/stdout"}},
      {open_mpi4(), "--output-filename o:nojobid,nocopy", {"", "o/rank.%R/stdout", false}},
      {open_mpi5(), "--output-filename o", {"", "o.prterun-%H-%L@%j.%R.out"}},
      {open_mpi5(), "--output dir=o:nocopy", {"", "o/prterun-%H-%L@%j/rank.%R/stdout", false}},
      {mpich(), "-outfile-pattern o.%r", {"", "o.%r", false}},
  };
  for (const auto& expected : cases) {
    EXPECT_EQ(expected.mpirun(std::string(expected.options) + " a").console.out, expected.out)
        << expected.options;
  }
  EXPECT_EQ(open_mpi4()("--tag-output --output-filename o a").console.err,
            (StreamFormat{"[%j,%r]<stderr>:", "o/%j/rank.%R/stderr"}));
  EXPECT_EQ(intel()("-s 2-4,6 a").console.input_ranks, (std::vector<RankRange>{{2, 4}, {6, 6}}));
  EXPECT_TRUE(mpich()("--stdin none a").console.input_ranks.empty());
}

TEST(Ending, ADurationHasAUnitOrSlurmsForm) {
  const std::pair<const char*, int> rows[] = {
      {"90", 90},     {"90s", 90},       {"10m", 600},      {"10MIN", 600}, {"2h", 7200},
      {"1.5h", 5400}, {"1h30m", 5400},   {"4.0", 4},        {"2:03", 123},  {"1:02:03", 3723},
      {"1-2", 93600}, {"1-0:01", 86460}, {"1-0:0:1", 86401}};
  for (const auto& [text, seconds] : rows) {
    EXPECT_EQ(mpich()("--timeout " + std::string(text) + " a").end.timeout_seconds, seconds)
        << text;
    EXPECT_EQ(mpich().settings("--grace " + std::string(text) + " a").grace_seconds.value, seconds);
  }
  for (const std::string text : {"2x", "h", "nan", "1:2:3:4:5", "1e9"})
    EXPECT_NE(mpich().refusal("--timeout " + text + " a"), "") << text;
}

TEST(Ending, OptionsAndParametersAgree) {
  const EndPolicy lenient{.exit_status_counts = false};
  EXPECT_EQ(open_mpi5()("--runtime-options error-nonzero-status=false a").end, lenient);
  EXPECT_EQ(open_mpi4()("--mca orte_abort_on_non_zero_status 0 a").end, lenient);
  EXPECT_FALSE(mpich()("-disable-auto-cleanup a").end.any_failure_ends_launch);
  EXPECT_EQ(mpich().setting("MPIEXEC_TIMEOUT", "-1")("a").end, EndPolicy{});
}

TEST(Tools, HorovodsCommandsAreAccepted) {
  EXPECT_EQ(
      open_mpi4().refusal(
          "--allow-run-as-root --tag-output -np 4 -H a:2,b:2 -bind-to none "
          "-map-by slot -mca pml ob1 -mca btl ^openib -x BASH_FUNC_module%% -x PATH python t.py"),
      "");
  EXPECT_EQ(intel().refusal("-l -np 4 -ppn 2 -hosts a,b -bootstrap=ssh -bootstrap-exec-args -p "
                            "-genv A=1 -iface eth0 -outfile-pattern o.%r python t.py"),
            "");
}

}  // namespace
}  // namespace instep::cli
