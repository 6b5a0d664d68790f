#pragma once

#include <gmock/gmock.h>

#include "model/error.h"
#include "mpirun/explain/explain.h"
#include "mpirun/plan/plan.h"

namespace instep::plan {

// An Open MPI program, called on n1.
class Planning : public testing::Test {
 protected:
  Planning() {
    facts.library = {.family = Family::openmpi,
                     .major_version = 4,
                     .protocols = {Protocol::pmix},
                     .in_program = true};
    facts.vendor_launcher = "orterun";
    facts.slurm = {.srun = "srun", .plugins = {"pmi2", "pmix"}};
    facts.machine = {.name = "n1",
                     .cpus = 4,
                     .cores = 4,
                     .directory = "/home",
                     .helper = "helper",
                     .agent = "agent"};
    facts.request.segments = {{{"app"}}};
  }

  // Nodes n1, n2 and so on, each with these CPUs and tasks.
  void in_job(const std::vector<std::pair<int, int>>& nodes,
              JobComponent component = {1, false, true}) {
    facts.job = Allocation{"7", {}, {component}};
    for (const auto& node : nodes) {
      facts.job->nodes.push_back(
          {"n" + std::to_string(facts.job->nodes.size() + 1), node.first, node.second});
    }
  }

  void ask_for(Route route) { facts.settings.route = {route, "--route"}; }
  void count(int ranks) { facts.request.segments[0].count = ranks; }

  void hosts(const std::vector<std::string>& names) {
    for (const std::string& name : names)
      facts.request.hosts.entries.push_back({.name = name, .slots = 1, .origin = "-host"});
  }

  // Each rank's node, by number.
  std::string nodes() const {
    const Layout layout = make_plan(facts).spec.layout;
    std::string text;
    for (int rank = 0; rank < layout.size(); ++rank)
      text += std::to_string(layout.node_of(rank) + 1);
    return text;
  }

  std::string command() const { return explain::to_shell_command(facts, make_plan(facts)); }
  Route route() const { return make_plan(facts).route; }

  std::string refusal() const {
    try {
      return "accepted: " + command();
    } catch (const Error& error) {
      return error.what() + ("\n" + error.advice());
    }
  }

  // What a rank's `name` is set back to, after srun.
  std::optional<std::string> restored(std::string_view name) const {
    for (const Variable& variable : make_plan(facts).spec.restored) {
      if (variable.name == name) return variable.value;
    }
    return std::nullopt;
  }

  Facts facts;
};

}  // namespace instep::plan
