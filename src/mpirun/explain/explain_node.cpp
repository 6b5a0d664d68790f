#include "mpirun/explain/explain_node.h"

#include <fmt/format.h>

#include "binding/job_cpus.h"
#include "binding/node_binding.h"
#include "env/rank_environment.h"
#include "model/error.h"
#include "model/text.h"

namespace instep::explain {
namespace {

std::string draw_plan_on(const NodeSpec& node, const std::string& title, const Facts& facts,
                         const Plan& plan) {
  const Machine& machine = facts.machine;
  const auto environment_of = [&](const Program& program) {
    return env::program_environment(plan.environment.variables, program);
  };
  NodeSpec titled = node;
  titled.name = title;
  return binding::draw_node_binding(
      title, *machine.topology,
      binding::bind_node(*machine.topology, machine.allowed, plan.spec, titled,
                         plan.spec.layout.ranks_on(node.index), environment_of));
}

}  // namespace

std::string draw_known_node(const Facts& facts, const Plan& plan) {
  const Machine& machine = facts.machine;
  if (!machine.topology || plan.route == Route::direct) return "";
  const bool is_given = !machine.topology_file.empty();
  for (const NodeSpec& node : node_specs(facts, plan)) {
    if (plan.nodes[node.index].ranks == 0 || (!is_given && node.name != machine.name)) continue;
    const bool fits =
        !binding::threads_of_job(*machine.topology, machine.allowed, node.job).empty();
    if (is_given && !fits) {
      throw Error(fmt::format("cannot tell which of the {} in {} are the job's on {}",
                              counted(std::ssize(machine.topology->threads), "CPU"),
                              quote(machine.topology_file), node.name),
                  "give the topology of the job's own nodes, or try it outside the job");
    }
    if (is_given) return draw_plan_on(node, quote(machine.topology_file), facts, plan);
    try {
      return fits ? draw_plan_on(node, node.name, facts, plan) : "";
    } catch (const Error& error) {
      // The step may have CPUs and GPUs that the caller lacks, so the launch is still tried.
      return std::string(error.what()) + "\n";
    }
  }
  return "";
}

}  // namespace instep::explain
