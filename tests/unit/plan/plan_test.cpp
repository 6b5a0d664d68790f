#include <gmock/gmock.h>

#include <random>

#include "model/error.h"
#include "model/text.h"
#include "plan/make_plan.h"
#include "show/shell_command.h"

namespace instep::plan {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Planning : public testing::Test {
 protected:
  Planning() {
    facts.library = {.family = Family::openmpi,
                     .major_version = 4,
                     .protocols = {Protocol::pmix},
                     .in_program = true};
    facts.vendor_launcher = "orterun";
    facts.slurm = {.srun = "srun", .plugins = {"pmi2", "pmix"}, .binds_tasks = true};
    facts.machine = {.name = "n1", .cpus = 4, .cores = 4, .directory = "/home", .helper = "helper"};
    facts.request.segments = {{{"app"}}};
  }

  // Nodes n1, n2 and so on, each with these CPUs and tasks.
  void in_job(const std::vector<std::pair<int, int>>& nodes,
              JobComponent component = {1, false, true, 100}) {
    facts.job = Allocation{"7", {}, {component}};
    for (const auto& node : nodes) {
      facts.job->nodes.push_back(
          {"n" + std::to_string(facts.job->nodes.size() + 1), node.first, node.second});
    }
  }

  void count(int ranks) { facts.request.segments[0].count = ranks; }

  void hosts(const std::vector<std::string>& names) {
    for (const std::string& name : names)
      facts.request.hosts.entries.push_back({.name = name, .slots = 1, .origin = "-host"});
  }

  // Each rank's node, by number.
  std::string nodes() const {
    const Layout layout = make_plan(facts).layout;
    std::string text;
    for (int rank = 0; rank < layout.size(); ++rank)
      text += std::to_string(layout.node_of(rank) + 1);
    return text;
  }

  std::string command() const { return show::to_shell_command(facts, make_plan(facts)); }
  Route route() const { return make_plan(facts).route; }

  std::string refusal() const {
    try {
      return "accepted: " + command();
    } catch (const Error& error) {
      return error.what() + ("\n" + error.advice());
    }
  }

  Facts facts;
};

TEST_F(Planning, NoCountStartsTheJobsTasks) {
  in_job({{4, 4}, {4, 4}, {2, 2}});
  EXPECT_EQ(nodes(), "1111222233");
  EXPECT_THAT(command(),
              AllOf(HasSubstr("--mpi=pmix --export=ALL"), HasSubstr("--distribution=plane=4"),
                    HasSubstr("--overlap --mem=0"), Not(HasSubstr("OMP_NUM_THREADS"))));
}

// Releases disagree on which variable gives srun its CPUs, and on whether that implies --exact.
TEST_F(Planning, CpusPerTaskAreAlwaysSpeltOut) {
  in_job({{2, 1}}, {2, true, false});
  facts.environment = {{"SLURM_CPUS_PER_TASK", "4"}, {"SLURM_TRES_PER_TASK", "cpu=2"}};
  EXPECT_THAT(command(),
              AllOf(HasSubstr("-u SLURM_CPUS_PER_TASK -u SLURM_TRES_PER_TASK"),
                    HasSubstr("OMP_NUM_THREADS=2"), HasSubstr("--cpus-per-task=2 --exact"),
                    Not(HasSubstr("--exclusive"))));
  count(2);
  EXPECT_THAT(command(), AllOf(HasSubstr("--ntasks=2"), HasSubstr("--cpus-per-task=1"),
                               HasSubstr("OMP_NUM_THREADS=1")));
}

TEST_F(Planning, ACountForEachNodeGetsAnEvenShare) {
  in_job({{8, 8}, {8, 8}}, {1, false, false});
  facts.request.mapping.per_node = 2;
  EXPECT_THAT(command(), AllOf(HasSubstr("--ntasks-per-node=2"), HasSubstr("--cpus-per-task=4")));
}

TEST_F(Planning, ASliceTakesFreeCpusThenOtherNodesThenOverlaps) {
  in_job({{4, 4}, {4, 4}});
  count(2);
  facts.environment = {{"OMP_NUM_THREADS", "2"}};
  const Plan plan = make_plan(facts);
  ASSERT_EQ(plan.attempts.size(), 3U);
  EXPECT_THAT(quote(plan.attempts[0].argv),
              HasSubstr("--nodelist=n1 --cpus-per-task=2 --exact --immediate=1 --mem-per-cpu=100"));
  EXPECT_THAT(quote(plan.attempts[1].argv),
              AllOf(Not(HasSubstr("--nodelist")), HasSubstr("--immediate=1")));
  EXPECT_THAT(quote(plan.attempts[2].argv), HasSubstr("--overlap --mem=0"));
  facts.job->inside_step = true;
  EXPECT_THAT(command(), HasSubstr("--overlap"));
}

TEST_F(Planning, UnboundRanksGetWholeNodes) {
  in_job({{4, 4}});
  count(1);
  facts.request.binding.unbound = true;
  EXPECT_THAT(command(),
              AllOf(HasSubstr("--cpu-bind=none --overlap"), Not(HasSubstr("--cpus-per-task"))));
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

TEST_F(Planning, AMissingPluginMovesToAnotherRoute) {
  facts.slurm.plugins = {"pmi2"};
  in_job({{2, 2}});
  EXPECT_EQ(route(), Route::native);
  in_job({{2, 2}, {2, 2}});
  EXPECT_EQ(route(), Route::vendor);
  facts.vendor_launcher.reset();
  EXPECT_THAT(refusal(), HasSubstr("srun: this Slurm lacks the pmix plugin"));
}

TEST_F(Planning, SpawningLeavesSrunOnlyWithSlotsToSpare) {
  facts.library.may_spawn = true;
  in_job({{2, 2}, {2, 2}});
  EXPECT_EQ(route(), Route::srun);
  count(1);
  EXPECT_EQ(route(), Route::vendor);
  facts.vendor_launcher.reset();
  EXPECT_EQ(route(), Route::native);
}

TEST_F(Planning, WhatWouldGiveSingletonsIsRefused) {
  in_job({{2, 2}, {2, 2}});
  facts.settings.plugin = {"pmi2", "--mpi"};
  EXPECT_THAT(refusal(), HasSubstr("would not form one world"));
  facts.settings = {.route = {Route::native, "--route"}};
  EXPECT_THAT(refusal(), HasSubstr("the native route, which --route asks for, cannot serve"));
}

TEST_F(Planning, IntelNeedsSlurmsClientLibraryForPmi2) {
  in_job({{2, 2}});
  facts.library = {.family = Family::intel, .protocols = {Protocol::pmi, Protocol::pmix}};
  EXPECT_EQ(make_plan(facts).plugin, "pmix");
  facts.slurm.libpmi2 = "/lib/libpmi2.so.0";
  EXPECT_THAT(command(),
              AllOf(HasSubstr("--mpi=pmi2"), HasSubstr("I_MPI_PMI_LIBRARY=/lib/libpmi2.so.0")));
}

TEST_F(Planning, AHeterogeneousJobIsOneStep) {
  in_job({{4, 1}, {2, 2}}, {4, true, true});
  facts.job->components.push_back({1, false, true});
  facts.job->nodes[1].component = 1;
  EXPECT_THAT(command(),
              AllOf(HasSubstr("--het-group=0 --nodes=1 --ntasks=1"),
                    HasSubstr(": --input=/dev/fd/3 --het-group=1 --nodes=1 --ntasks=2")));
}

TEST_F(Planning, TheCommandStaysSmallForAnyLayout) {
  const auto bytes = [&] { return quote(make_plan(facts).attempts[0].argv).size(); };
  in_job(std::vector<std::pair<int, int>>(10'000, {128, 128}));
  EXPECT_LT(bytes(), 500U);
  for (std::size_t i = 0; i < facts.job->nodes.size(); i += 2) facts.job->nodes[i].tasks = 100;
  EXPECT_LT(bytes(), 500U);
  const Command irregular = make_plan(facts).attempts[0];
  EXPECT_THAT(irregular.files.at(0), testing::StartsWith("n1*100\nn2*128\n"));
  EXPECT_EQ(orders_from_words(irregular.orders_on_input).layout.size(), 1'140'000);
}

TEST_F(Planning, AnyCountThatFitsTheCpusRunsWithinThem) {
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
    ASSERT_EQ(plan.layout.size(), facts.request.segments[0].count);
    for (const PlannedNode& node : plan.nodes) {
      ASSERT_LE(node.ranks * node.cpus_per_rank, node.cpus);
      ASSERT_EQ(node.ranks > 0, node.cpus_per_rank > 0);
    }
  }
}

}  // namespace
}  // namespace instep::plan
