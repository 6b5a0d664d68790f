#include <gmock/gmock.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "drawn_plan.h"
#include "mpirun/explain/explain.h"

namespace instep::explain {
namespace {

Plan plan_with_every_field() {
  Plan plan = drawn_plan({2, 0}, 4, 2);
  plan.plugin = "pmi2";
  plan.step = Command{{"srun", "--nodelist=/dev/fd/3"}, {"n1\n"}};
  plan.environment.changes = {{"PMI_FD", {}, "stale"}};
  plan.decisions = {{"route", "srun", "it serves"}};
  return plan;
}

TEST(PlanJson, KeepsItsFormat) {
  Facts facts{.library = {Family::mpich, 4, "4.0.2"}, .job = Allocation{"47"}};
  auto json = nlohmann::json::parse(to_json(facts, plan_with_every_field()));
  EXPECT_EQ(json.erase("instep"), 1U);
  EXPECT_EQ(json, nlohmann::json::parse(R"({
    "format": 1, "bypass": false, "job": "47", "route": "srun", "plugin": "pmi2", "ranks": 2,
    "library": {"family": "mpich", "version": "4.0.2", "path": null, "in_program": false,
                "may_spawn": false},
    "programs": [{"ranks": 2, "argv": ["./app"], "directory": null}],
    "nodes": [{"name": "n1", "cpus": 4, "ranks": 2, "cpus_per_rank": 2},
              {"name": "n2", "cpus": 4, "ranks": 0, "cpus_per_rank": null}],
    "layout": [{"first_node": 0, "nodes": 1, "ranks_each": 2, "rounds": 1}],
    "commands": [{"argv": ["srun", "--nodelist=/dev/fd/3"], "files": ["n1\n"]}],
    "step": {"argv": ["srun", "--nodelist=/dev/fd/3"], "files": ["n1\n"]},
    "launcher_environment": [],
    "environment": [{"name": "PMI_FD", "value": null, "reason": "stale"}],
    "decisions": [{"topic": "route", "choice": "srun", "reason": "it serves"}],
    "warnings": []})"));
}

TEST(PlanJson, TheCommandIsTheOneThatStartsTheRanks) {
  Plan plan = plan_with_every_field();
  plan.vendor = Command{{"orterun"}};
  const auto json = nlohmann::json::parse(to_json({}, plan));
  EXPECT_EQ(json["commands"], nlohmann::json::parse(R"([{"argv": ["orterun"], "files": []}])"));
  EXPECT_EQ(json["step"]["argv"][0], "srun");
  EXPECT_TRUE(nlohmann::json::parse(to_json({}, drawn_plan({1}, 1, 1)))["commands"].empty());
}

TEST(PlanJson, IsValidWhateverTheArguments) {
  Plan plan = drawn_plan({1}, 1, 1);
  plan.spec.programs[0].argv = {"caf\xe9!", "\"\\\n\x01"};
  const auto argv = nlohmann::json::parse(to_json({}, plan))["programs"][0]["argv"];
  EXPECT_EQ(argv, nlohmann::json::array({"caf\uFFFD!", "\"\\\n\x01"}));
}

TEST(PlanJson, EveryFieldIsDocumented) {
  std::ostringstream page;
  page << std::ifstream(DOCS_DIRECTORY "/json-plan.md").rdbuf();
  const auto json = nlohmann::json::parse(to_json({}, plan_with_every_field()));
  for (const auto& field : json.items()) {
    const auto& value = field.value();
    const auto& inner = value.is_array() && !value.empty() ? value[0] : value;
    EXPECT_THAT(page.str(), testing::HasSubstr("| `" + field.key()));
    if (!inner.is_object()) continue;
    for (const auto& part : inner.items())
      EXPECT_THAT(page.str(), testing::HasSubstr(part.key() + "`"));
  }
}

}  // namespace
}  // namespace instep::explain
