#include <gmock/gmock.h>

#include <random>

#include "model/text.h"
#include "planning.h"

namespace instep::plan {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

TEST_F(Planning, NoCountStartsTheJobsTasks) {
  ask_for(Route::srun);
  in_job({{4, 4}, {4, 4}, {2, 2}});
  EXPECT_EQ(nodes(), "1111222233");
  EXPECT_THAT(
      command(),
      AllOf(HasSubstr("--mpi=pmix --export=ALL"), HasSubstr("=n1,n1,n1,n1,n2,n2,n2,n2,n3,n3 "),
            HasSubstr("--overlap --whole --mem=0"), Not(HasSubstr("OMP_NUM_THREADS"))));
}

// Releases disagree on which variable gives srun its CPUs, and on whether that implies --exact.
TEST_F(Planning, CpusPerTaskAreKeptFromSrunAndGivenToTheRanks) {
  ask_for(Route::srun);
  in_job({{2, 1}}, {2, true, false});
  facts.environment = {{"SLURM_CPUS_PER_TASK", "2"}, {"SLURM_TRES_PER_TASK", "cpu=2"}};
  EXPECT_THAT(command(), AllOf(HasSubstr("-u SLURM_CPUS_PER_TASK -u SLURM_TRES_PER_TASK"),
                               Not(HasSubstr("OMP_NUM_THREADS"))));
  EXPECT_EQ(restored("SLURM_CPUS_PER_TASK"), "2");
  count(2);
  EXPECT_THAT(command(), HasSubstr("--ntasks=2"));
}

TEST_F(Planning, ACountForEachNodeGetsAnEvenShare) {
  in_job({{8, 8}, {8, 8}}, {1, false, false});
  facts.request.mapping.per_node = 2;
  EXPECT_EQ(nodes(), "1122");
  EXPECT_EQ(make_plan(facts).nodes[1].cpus_per_rank, 4);
}

TEST_F(Planning, UnboundRanksGetWholeNodes) {
  in_job({{4, 4}});
  count(1);
  facts.request.binding.unbound = true;
  const Plan plan = make_plan(facts);
  EXPECT_EQ(plan.nodes[0].cpus_per_rank, 0);
  EXPECT_THAT(plan.nodes[0].claimed, testing::IsEmpty());
  EXPECT_FALSE(plan.spec.binds_shares);
}

TEST_F(Planning, ASliceHasAllTheJobsMemoryAndGpus) {
  in_job({{4, 4}});
  facts.job->nodes[0].gpus = 2;
  count(1);
  EXPECT_THAT(command(), AllOf(HasSubstr(" --mem=0 "), HasSubstr(" --gpus-per-socket=1 ")));
}

TEST_F(Planning, AJobThatOvercommitsGetsAllItsTasks) {
  in_job({{2, 4}, {2, 3}});
  EXPECT_EQ(nodes(), "1111222");
  EXPECT_THAT(make_plan(facts).warnings, testing::IsEmpty());
}

TEST_F(Planning, ASliceTakesTheThreadsThatItsRanksAreToldToStart) {
  in_job({{2, 2}});
  count(1);
  facts.library = {.family = Family::mpich, .protocols = {Protocol::pmi}};
  EXPECT_FALSE(make_plan(facts).spec.binds_shares) << "Hydra binds nothing";
  facts.request.segments[0].variables = {{"OMP_NUM_THREADS", "2"}};
  EXPECT_EQ(make_plan(facts).nodes[0].cpus_per_rank, 2);
  EXPECT_TRUE(make_plan(facts).spec.binds_shares);
}

TEST_F(Planning, RanksGetTheJobsValuesBack) {
  in_job({{2, 2}});
  facts.environment = {{"SLURM_MEM_PER_NODE", "8000"},
                       {"SLURM_NTASKS_PER_NODE", "2"},
                       {"SLURM_JOB_NAME", "weather"}};
  for (const Route forced : {Route::srun, Route::native}) {
    facts.settings.route.value = forced;
    for (const auto& [name, value] : facts.environment) EXPECT_EQ(restored(name), value);
    EXPECT_FALSE(make_plan(facts).environment.variables.contains("SLURM_MEM_PER_NODE"));
  }
}

TEST_F(Planning, GpusThatARuleSetsOutliveSlurmsListAndTheScripts) {
  in_job({{2, 2}});
  facts.settings.environment_rules = {{ExtraRule::Action::set, "CUDA_VISIBLE_DEVICES", "0", {}}};
  EXPECT_EQ(restored("CUDA_VISIBLE_DEVICES"), "0");
  facts.environment["CUDA_VISIBLE_DEVICES"] = "1";
  EXPECT_EQ(restored("CUDA_VISIBLE_DEVICES"), "0");
}

TEST_F(Planning, GpusThatTheScriptChoseOutliveSlurmsList) {
  in_job({{2, 2}});
  facts.environment = {{"SLURM_GPUS_ON_NODE", "2"}, {"CUDA_VISIBLE_DEVICES", "0,1"}};
  EXPECT_EQ(restored("CUDA_VISIBLE_DEVICES"), std::nullopt);
  facts.environment["CUDA_VISIBLE_DEVICES"] = "1";
  EXPECT_EQ(restored("CUDA_VISIBLE_DEVICES"), "1");
  facts.request.segments[0].variables = {{"CUDA_VISIBLE_DEVICES", {}}};
  EXPECT_THAT(make_plan(facts).spec.programs[0].variables,
              ElementsAre(Variable{"CUDA_VISIBLE_DEVICES", "1"}));
}

TEST_F(Planning, TheCallersLimitsGoToTheNodes) {
  in_job({{2, 2}});
  facts.caller = {{{3, ~0ULL}}, 5, 027};
  const CallerState sent = make_plan(facts).spec.caller;
  EXPECT_EQ(std::tuple(sent.limits.at(0).soft, sent.niceness, sent.umask),
            std::tuple(~0ULL, 5, 027));
}

TEST_F(Planning, ANodeMayLackTheCallersDirectoryWhereTheLibrarysLauncherLetsIt) {
  const auto may_lack = [&](Family family) {
    facts.library.family = family;
    return make_plan(facts).spec.programs[0].may_lack_directory;
  };
  EXPECT_FALSE(may_lack(Family::mpich));
  EXPECT_TRUE(may_lack(Family::intel));
  EXPECT_TRUE(may_lack(Family::openmpi));
  facts.request.segments[0].directory = "/asked/for";
  EXPECT_FALSE(may_lack(Family::openmpi));
}

TEST_F(Planning, ANodeIsKnownByItsHostNameAndAddressToo) {
  ask_for(Route::srun);
  in_job({{2, 2}, {2, 2}});
  facts.job->nodes[1].host_name = "cn2";
  facts.job->nodes[1].address = "10.0.0.2";
  hosts({"CN2.example.org", "n1", "10.0.0.2"});
  EXPECT_EQ(nodes(), "212");
  EXPECT_THAT(command(), HasSubstr("--nodelist=n2,n1,n2"));
}

TEST_F(Planning, WhenSlurmCanMakeNoStepThisNodeRunsInPlace) {
  in_job({{2, 2}});
  facts.slurm.trouble = "slurm.conf cannot be read";
  const Plan plan = make_plan(facts);
  EXPECT_EQ(plan.route, Route::native);
  EXPECT_FALSE(plan.step);
  EXPECT_THAT(plan.warnings, ElementsAre(HasSubstr("slurm.conf cannot be read")));
  in_job({{2, 2}, {2, 2}});
  EXPECT_THAT(refusal(), HasSubstr("srun: slurm.conf cannot be read"));
}

TEST_F(Planning, WhatWrapsMpirunKeepsALaunchOnItsNodeInPlace) {
  in_job({{2, 2}, {2, 2}});
  facts.machine.wrapping = "mpirun is in a mount namespace of its own";
  facts.machine.has_own_mounts = true;
  EXPECT_THAT(make_plan(facts).warnings, ElementsAre(HasSubstr("mount namespace")));
  count(2);
  facts.settings.site_file = "site.conf";
  facts.settings.route = {Route::srun, "site.conf:1"};
  const Plan plan = make_plan(facts);
  EXPECT_TRUE(!plan.step && plan.signal_step && plan.warnings.empty());
}

TEST_F(Planning, TheDirectRouteIsPlainSrunOrARefusal) {
  in_job({{2, 2}, {2, 2}});
  facts.settings.route = {Route::direct, "--route"};
  EXPECT_THAT(command(), AllOf(testing::StartsWith("env "), testing::EndsWith(" app\n"),
                               HasSubstr("--kill-on-bad-exit=1"), Not(HasSubstr("helper"))));
  facts.request.end.timeout_seconds = 5;
  EXPECT_THAT(refusal(), HasSubstr("a timeout"));
}

TEST_F(Planning, TooManyRanksFollowTheDialect) {
  in_job({{2, 2}, {2, 2}});
  count(8);
  EXPECT_EQ(refusal(),
            "8 ranks do not fit job 7, which has 4 CPUs on n[1-2]\nask Slurm for more "
            "(--ntasks=8), or add --oversubscribe");
  facts.request.dialect = Dialect::hydra;
  EXPECT_EQ(nodes(), "11221122");
  EXPECT_EQ(make_plan(facts).warnings.size(), 1U);
  facts.request.dialect = Dialect::openmpi5;
  facts.request.mapping.oversubscribe = true;
  EXPECT_EQ(nodes(), "11112222");
  EXPECT_THAT(make_plan(facts).warnings, testing::IsEmpty());
}

TEST_F(Planning, RanksGoByNodeOrAsListed) {
  ask_for(Route::srun);
  in_job({{4, 4}, {2, 2}});
  facts.request.mapping.order = Mapping::Order::by_node;
  EXPECT_EQ(nodes(), "121211");
  facts.request.mapping = {};
  hosts({"n1", "N2.example.org", "n2", "localhost"});
  EXPECT_THAT(command(), AllOf(HasSubstr("--distribution=arbitrary --nodelist=n1,n2,n2,n1"),
                               Not(HasSubstr("--nodes="))));
  hosts({"n9"});
  EXPECT_THAT(refusal(), HasSubstr("-host: host n9 is not in job 7"));
}

TEST_F(Planning, TheNativeRouteHasOneTaskOnEachNodeAndNeedsNoPlugin) {
  facts.slurm.plugins = {};
  in_job({{4, 4}, {4, 4}, {2, 2}});
  EXPECT_EQ(route(), Route::native);
  EXPECT_THAT(command(), AllOf(HasSubstr("--mpi=none"), HasSubstr("--nodes=3 --ntasks=3")));
  ask_for(Route::srun);
  EXPECT_THAT(refusal(), HasSubstr("this Slurm lacks the pmix plugin"));
}

TEST_F(Planning, ALibraryThatIsAGuessIsOfferedBothProtocols) {
  EXPECT_EQ(make_plan(facts).spec.protocol, Protocol::pmix);
  facts.library.is_guess = true;
  EXPECT_EQ(make_plan(facts).spec.protocol, Protocol::both);
}

TEST_F(Planning, SlurmOwnsTheRanksOfALargeJobOrOfItsOwnPmi) {
  in_job({{2, 2}, {2, 2}, {2, 2}});
  facts.settings.native_max_nodes.value = 2;
  EXPECT_EQ(route(), Route::srun);
  count(4);
  EXPECT_EQ(route(), Route::native);
  facts.library.links_slurms_pmi = true;
  EXPECT_EQ(route(), Route::srun);
}

TEST_F(Planning, ASitesWishForSrunYieldsToAGuessOrAMissingPlugin) {
  in_job({{2, 2}, {2, 2}});
  facts.settings.site_file = "site.conf";
  facts.settings.route = {Route::srun, "site.conf:1"};
  EXPECT_EQ(route(), Route::srun);
  facts.library.is_guess = true;
  EXPECT_EQ(route(), Route::native);
  facts.library.is_guess = false;
  facts.slurm.plugins = {"pmi2"};
  EXPECT_EQ(route(), Route::native);
  EXPECT_THAT(make_plan(facts).warnings, testing::IsEmpty());
}

TEST_F(Planning, WhatWouldGiveSingletonsIsRefused) {
  in_job({{2, 2}, {2, 2}});
  facts.settings.plugin = {"pmi2", "--mpi"};
  EXPECT_THAT(refusal(), HasSubstr("would not form one world"));
}

TEST_F(Planning, IntelNeedsSlurmsClientLibraryForPmi2) {
  ask_for(Route::srun);
  in_job({{2, 2}});
  facts.library = {.family = Family::intel, .protocols = {Protocol::pmi, Protocol::pmix}};
  EXPECT_EQ(make_plan(facts).plugin, "pmix");
  facts.slurm.libpmi2 = "/lib/libpmi2.so.0";
  EXPECT_THAT(command(),
              AllOf(HasSubstr("--mpi=pmi2"), HasSubstr("I_MPI_PMI_LIBRARY=/lib/libpmi2.so.0")));
}

TEST_F(Planning, IntelIsNeverGivenAShortenedProcessMap) {
  ask_for(Route::srun);
  in_job({{200, 200}, {200, 200}});
  facts.library = {.family = Family::intel, .protocols = {Protocol::pmi}};
  facts.slurm.libpmi2 = "/lib/libpmi2.so.0";
  facts.request.mapping.order = Mapping::Order::by_node;
  EXPECT_FALSE(make_plan(facts).environment.variables.contains("I_MPI_PMI_LIBRARY"));
  count(4);
  EXPECT_TRUE(make_plan(facts).environment.variables.contains("I_MPI_PMI_LIBRARY"));
}

TEST_F(Planning, AHeterogeneousJobIsOneStep) {
  ask_for(Route::srun);
  in_job({{4, 2}, {2, 2}}, {2, true, true});
  facts.job->components.push_back({1, true, true});
  facts.job->nodes[1].component = 1;
  EXPECT_THAT(command(), AllOf(HasSubstr("--het-group=0 --nodes=1 --ntasks=2"),
                               HasSubstr(": --het-group=1 --nodes=1 --ntasks=2")));
}

TEST_F(Planning, ProgramsGetTheirOwnNumbersOrAWarning) {
  in_job({{2, 2}, {2, 2}});
  facts.request.segments = {{{"a"}, 2}, {{"b"}, 2}};
  EXPECT_THAT(make_plan(facts).warnings, testing::IsEmpty());
  ask_for(Route::srun);
  EXPECT_THAT(make_plan(facts).warnings, ElementsAre(HasSubstr("MPI_APPNUM")));
}

TEST_F(Planning, TheCommandStaysSmallForAnyLayout) {
  ask_for(Route::srun);
  const auto step = [&] { return make_plan(facts).step.value(); };
  in_job(std::vector<std::pair<int, int>>(10'000, {128, 128}));
  EXPECT_LT(quote(step().argv).size(), 500U);
  for (std::size_t i = 0; i < facts.job->nodes.size(); i += 2) facts.job->nodes[i].tasks = 100;
  EXPECT_LT(quote(step().argv).size(), 500U);
  EXPECT_THAT(step().files.at(0), testing::StartsWith("n1*100\nn2*128\n"));
}

TEST_F(Planning, AnyCountThatFitsTheCpusRunsWithinThemInAStepOfOneShape) {
  std::mt19937 random(5);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  for (int trial = 0; trial < 500; ++trial) {
    const int width = up_to(3);
    std::vector<std::pair<int, int>> shape(up_to(4));
    int cpus = 0;
    for (auto& node : shape) {
      node.second = up_to(4);
      cpus += node.first = node.second * width + up_to(3) - 1;
    }
    in_job(shape, {width, width > 1, up_to(2) == 1});
    count(up_to(cpus));
    facts.request.dialect = up_to(2) == 1 ? Dialect::hydra : Dialect::openmpi4;
    facts.request.mapping.order = static_cast<Mapping::Order>(up_to(3) - 1);
    const Plan plan = make_plan(facts);
    ASSERT_EQ(plan.spec.layout.size(), facts.request.segments[0].count);
    ASSERT_THAT(quote(plan.step.value().argv),
                AllOf(HasSubstr("--overlap --whole --mem=0 --cpu-bind=none"),
                      Not(HasSubstr("--cpus-per-task")), Not(HasSubstr("--exact"))));
    for (const PlannedNode& node : plan.nodes) {
      ASSERT_LE(node.ranks * node.cpus_per_rank, node.cpus);
      ASSERT_EQ(node.ranks > 0, node.cpus_per_rank > 0);
    }
  }
}

}  // namespace
}  // namespace instep::plan
