#include <gmock/gmock.h>

#include "mpi/families.h"
#include "mpi/workarounds.h"
#include "planning.h"
#include "slurm/configuration.h"

namespace instep::plan {
namespace {

using testing::Contains;
using testing::Field;
using testing::HasSubstr;
using testing::Not;

void configure(SlurmSite& site, std::string_view text) {
  slurm::Configuration configuration;
  slurm::parse_configuration(text, configuration);
  slurm::describe_site(configuration, site);
}

TEST_F(Planning, ACraysPluginServesItsMpichAndUnknownPrograms) {
  in_job({{2, 2}, {2, 2}});
  facts.slurm.plugins = {"cray_shasta", "none", "pmi2", "pmix"};
  configure(facts.slurm, "MpiDefault=cray_shasta\nMpiParams=ports=20000-32767\n");
  facts.environment = {{"PMI_NO_FORK", "1"}, {"PMIX_LIBDIR", "/l"}, {"PMI_CONTROL_PORT", "1"}};
  EXPECT_EQ(route(), Route::native) << "Open MPI cannot use it";
  facts.library = mpi::typical(Family::mpich);
  EXPECT_EQ(route(), Route::native) << "nor can another MPICH";
  facts.library.is_crays = true;
  const Plan plan = make_plan(facts);
  EXPECT_EQ(plan.plugin, "cray_shasta");
  EXPECT_TRUE(plan.environment.variables.contains("PMI_NO_FORK"));
  EXPECT_TRUE(plan.environment.variables.contains("PMIX_LIBDIR"));
  EXPECT_FALSE(plan.environment.variables.contains("PMI_CONTROL_PORT"));
  facts.library = {};
  EXPECT_EQ(make_plan(facts).plugin, "cray_shasta");
  facts.environment["SLURM_MPI_TYPE"] = "pmi2";
  EXPECT_EQ(route(), Route::native);
  facts.job->inside_step = true;
  EXPECT_EQ(make_plan(facts).plugin, "cray_shasta");
}

TEST_F(Planning, AnImageTakesTheDirectRouteAndSaysSo) {
  in_job({{2, 2}, {2, 2}});
  facts.settings.srun_arguments = {{"--container-image=app.sqsh"}};
  EXPECT_EQ(make_plan(facts).route, Route::direct);
  EXPECT_THAT(make_plan(facts).warnings, Contains(HasSubstr("--container-image takes the direct")));
  facts.request.end.timeout_seconds = 5;
  EXPECT_THROW(make_plan(facts), Error);
  facts.settings.route.value = Route::srun;
  EXPECT_EQ(make_plan(facts).route, Route::srun);
}

TEST_F(Planning, AnImageMayBeAskedForBySallocOrBySlurmsOwnVariable) {
  in_job({{2, 2}, {2, 2}});
  for (const char* name :
       {"SLURM_SPANK__SLURM_SPANK_OPTION_pyxis_container_image", "SRUN_CONTAINER"}) {
    facts.environment = {{name, "image"}};
    EXPECT_EQ(route(), Route::direct) << name;
  }
}

TEST_F(Planning, AWorkaroundIsExplainedAndCanBeTurnedOff) {
  ask_for(Route::srun);
  in_job({{2, 2}, {2, 2}, {2, 2}});
  EXPECT_THAT(make_plan(facts).decisions, Contains(Field(&Decision::choice, "ring_fence")));
  EXPECT_THAT(command(), HasSubstr("SLURM_PMIX_FENCE=ring"));
  for (const workarounds::Row& row : workarounds::rows()) {
    facts.settings.workarounds[std::string(row.name)] = {false, "site.conf:1"};
  }
  const Plan plan = make_plan(facts);
  EXPECT_THAT(plan.decisions, Contains(Field(&Decision::choice, "ring_fence is off")));
  EXPECT_THAT(command(), Not(HasSubstr("PMIX")));
  EXPECT_EQ(plan.spec.workarounds, 0U);
}

TEST_F(Planning, NoRingOfTwoWhereSlurmMayMixUpItsNodes) {
  ask_for(Route::srun);
  in_job({{2, 2}, {2, 2}});
  facts.slurm.may_reorder_steps = true;
  EXPECT_THAT(command(), Not(HasSubstr("SLURM_PMIX_FENCE")));
  in_job({{2, 2}, {2, 2}, {2, 2}});
  EXPECT_THAT(command(), HasSubstr("SLURM_PMIX_FENCE"));
}

TEST_F(Planning, NoRingOnTwoOfThreeNodesUnlessTheirNumbersAreMended) {
  ask_for(Route::srun);
  in_job({{2, 2}, {2, 2}, {2, 2}});
  facts.slurm.may_reorder_steps = false;
  count(4);
  EXPECT_THAT(command(), HasSubstr("SLURM_PMIX_FENCE"));
  facts.settings.workarounds["pmix_node_ids"] = {false, "site.conf:1"};
  EXPECT_THAT(command(), Not(HasSubstr("SLURM_PMIX_FENCE")));
}

TEST_F(Planning, TheSitesFenceIsLeftAlone) {
  ask_for(Route::srun);
  in_job({{2, 2}, {2, 2}, {2, 2}});
  configure(facts.slurm, "PMIxCollFence           = (null)\n");
  EXPECT_THAT(command(), HasSubstr("SLURM_PMIX_FENCE"));
  configure(facts.slurm, "PMIxCollFence=tree\n");
  EXPECT_THAT(command(), Not(HasSubstr("SLURM_PMIX_FENCE")));
}

}  // namespace
}  // namespace instep::plan
