#include "mpi/env/rules.h"

#include <gmock/gmock.h>

#include "model/error.h"
#include "model/text.h"
#include "mpi/env/rank_environment.h"

namespace instep::env {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Key;

constexpr Launch under_srun{Route::srun, Protocol::pmix, true};

std::vector<std::string> survivors(std::string_view names, const Launch& launch,
                                   const std::vector<ExtraRule>& extra = {}) {
  Environment environment;
  for (const std::string_view name : split(names, " ")) environment.emplace(name, "x");
  for (const EnvironmentChange& change : clean(environment, launch, extra)) {
    if (!change.value) environment.erase(change.name);
  }
  std::vector<std::string> left;
  for (const auto& variable : environment) left.push_back(variable.first);
  return left;
}

TEST(Rules, StripAnotherLaunchsWireUp) {
  EXPECT_THAT(survivors("SLURM_SRUN_COMM_IFHN SLURM_PMI_RESP_IFHN PMI_FD PMI_PORT PMIX_NAMESPACE "
                        "PMIX_SERVER_URI4 "
                        "OMPI_COMM_WORLD_RANK OMPI_MCA_ess OMPI_MCA_orte_hnp_uri I_MPI_PMI_LIBRARY",
                        {Route::native, Protocol::pmi, false}),
              IsEmpty());
}

// What srun reads as options, in one release from 20.11 to 26.05 or another, and Slurm also sets.
TEST(Rules, StripWhatSrunWouldTakeAsOptions) {
  EXPECT_THAT(
      survivors("SLURM_CPUS_PER_TASK SRUN_CPUS_PER_TASK SLURM_TRES_PER_TASK SLURM_TRES_BIND "
                "SLURM_NTASKS_PER_NODE "
                "SLURM_NTASKS_PER_CORE SLURM_NTASKS_PER_GPU SLURM_MEM_PER_NODE SLURM_MEM_PER_CPU "
                "SLURM_CPU_BIND "
                "SLURM_CPU_BIND_LIST SLURM_DISTRIBUTION SLURM_HOSTFILE SLURM_EXPORT_ENV "
                "SLURM_MPI_TYPE SLURM_EXCLUSIVE "
                "SLURM_EXTERNAL_LAUNCHER SRUN_INPUT SRUN_OUTPUT SLURM_GPUS_PER_NODE SLURM_LABELIO",
                under_srun),
      IsEmpty());
}

TEST(Rules, KeepTuningAndTheJob) {
  constexpr std::string_view kept =
      "FI_PROVIDER I_MPI_FABRICS LD_LIBRARY_PATH MV2_USE_CUDA OMPI_MCA_btl PMIX_MCA_gds SLURM_CONF "
      "SLURM_JOB_ID SLURM_OOM_KILL_STEP UCX_TLS";
  EXPECT_EQ(survivors(kept, under_srun).size(), split(kept, " ").size());
}

TEST(Rules, TheSitesOverrideOursAndTheLastWins) {
  using Action = ExtraRule::Action;
  const std::vector<ExtraRule> extra = {
      {Action::keep, "PMI_*"}, {Action::strip, "SITE_*"}, {Action::keep, "SITE_B"}};
  EXPECT_THAT(survivors("PMI_FD SITE_A SITE_B", under_srun, extra),
              ElementsAre("PMI_FD", "SITE_B"));
  const auto changes = clean({{"A", "mine"}}, under_srun,
                             {{Action::set_default, "A", "1"}, {Action::set_default, "B", "2"}});
  ASSERT_EQ(changes.size(), 1U);
  EXPECT_EQ(changes[0].name + "=" + *changes[0].value, "B=2");
}

TEST(Rules, OnlyWhatIsHiddenFromSrunComesBack) {
  std::vector<std::string> hidden;
  for (const EnvironmentChange& change :
       clean({{"PMI_FD", "3"}, {"SLURM_CPU_BIND", "mask_cpu:1"}, {"SLURM_MEM_PER_NODE", "8000"}},
             under_srun, {})) {
    if (change.only_for_srun) hidden.push_back(change.name);
  }
  EXPECT_THAT(hidden, ElementsAre("SLURM_MEM_PER_NODE"));
}

TEST(GpuChoice, SlurmsOwnListIsNotTheScripts) {
  const auto chosen = [](const char* list) {
    return gpu_lists_chosen_by_script(
        {{"CUDA_VISIBLE_DEVICES", list}, {"SLURM_GPUS_ON_NODE", "2"}, {"SLURM_JOB_GPUS", "2,3"}});
  };
  for (const char* list : {"0,1", "2,3", "NoDevFiles"}) EXPECT_THAT(chosen(list), IsEmpty());
  for (const char* list : {"1", "1,0", ""}) {
    EXPECT_THAT(chosen(list), ElementsAre("CUDA_VISIBLE_DEVICES"));
  }
}

TEST(RankEnvironment, NoInheritanceStillLeavesTheWireUp) {
  Program program;
  program.inheritance.mode = Inheritance::Mode::only_names;
  program.variables = {{"PASSED", {}}, {"UNSET", {}}, {"SET", "1"}};
  EXPECT_THAT(program_environment({{"HOME", "/"}, {"PASSED", "p"}, {"PMI_FD", "3"}}, program),
              ElementsAre(Key("PASSED"), Key("PMI_FD"), Key("SET")));
}

TEST(RankEnvironment, HasOneLibrarysVariablesOnly) {
  Environment environment;
  add_rank_variables({.family = Family::mpich}, {}, {5, 8, 1, 4}, environment);
  EXPECT_EQ(environment, (Environment{{"MPI_LOCALNRANKS", "4"},
                                      {"MPI_LOCALRANKID", "1"},
                                      {"PMI_RANK", "5"},
                                      {"PMI_SIZE", "8"}}));
}

TEST(RankEnvironment, GpusAreSplitAmongThoseOfTheJob) {
  Environment environment = {{"CUDA_VISIBLE_DEVICES", "2,3,6,7"}};
  Environment too_few = environment;
  split_gpus(2, {1, 2, 1, 2}, environment);
  EXPECT_EQ(environment["CUDA_VISIBLE_DEVICES"], "6,7");
  EXPECT_THROW(split_gpus(3, {1, 2, 1, 2}, too_few), Error);
}

}  // namespace
}  // namespace instep::env
