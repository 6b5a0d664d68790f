#include "plan/make_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/error.h"
#include "model/text.h"
#include "place/hosts.h"
#include "place/nodes.h"
#include "plan/binding_choice.h"
#include "plan/cpus.h"
#include "plan/environment.h"
#include "plan/route.h"
#include "plan/steps.h"

namespace instep::plan {
namespace {

void explain_inputs(const Facts& facts, Plan& plan) {
  const MpiLibrary& library = facts.library;
  const std::string version = library.version.empty() ? "" : " " + library.version;
  plan.decisions.push_back(
      {"library", std::string(name_of(library.family)) + version, library.evidence});
  if (facts.job) {
    plan.decisions.push_back({"allocation", place::describe_room(facts),
                              facts.job->from_record
                                  ? "the job's record, and the variables that agree with it"
                                  : "the SLURM_* variables alone"});
  }
  const auto& segments = facts.request.segments;
  const bool counted_by_user =
      std::all_of(segments.begin(), segments.end(),
                  [](const Segment& segment) { return segment.count.has_value(); });
  const char* by_default = facts.request.mapping.per_node ? "the count for each node"
                           : facts.job && facts.request.hosts.entries.empty()
                               ? "no count was given, so the job's tasks"
                               : "no count was given, so the hosts' slots";
  plan.decisions.push_back({"ranks", std::to_string(plan.layout.size()),
                            counted_by_user ? "the command line asks for it" : by_default});
}

// Puts a directory of the program's --prefix before those of a search path.
Variable prefixed(const Facts& facts, const Segment& segment, const std::string& name,
                  const char* directory) {
  std::optional<std::string> value(lookup(facts.environment, name));
  for (const Variable& variable : segment.variables) {
    if (variable.name == name && variable.value) value = variable.value;
  }
  return {name, segment.prefix + directory + (value && !value->empty() ? ":" + *value : "")};
}

Program program_for(const Facts& facts, const Segment& segment, int count) {
  Program program{count,
                  segment.argv,
                  segment.directory,
                  segment.search_path,
                  segment.variables,
                  segment.inheritance,
                  segment.umask.value_or(-1)};
  // Always named, because srun would fall back to /tmp on a node that lacks the directory.
  if (!program.directory.starts_with('/')) {
    program.directory =
        facts.machine.directory + (program.directory.empty() ? "" : "/" + program.directory);
  }
  if (!segment.prefix.empty()) {
    program.variables.push_back(prefixed(facts, segment, "PATH", "/bin"));
    program.variables.push_back(prefixed(facts, segment, "LD_LIBRARY_PATH", "/lib"));
  }
  return program;
}

Orders orders_for(const Facts& facts, const place::Placement& placement) {
  const Request& request = facts.request;
  Orders orders;
  orders.family = facts.library.family;
  orders.library_version = facts.library.major_version;
  orders.dialect = request.dialect;
  orders.layout = placement.layout;
  long long slots = 0;
  for (const PlannedNode& node : placement.nodes) slots += std::max(node.slots, node.ranks);
  orders.universe_size = request.universe_size.value_or(std::min<long long>(slots, limits::ranks));
  orders.binding = request.binding;
  orders.gpus_per_rank = request.gpus_per_rank;
  orders.input_ranks = request.console.input_ranks;
  orders.merge_err_into_out = request.console.merge_err_into_out;
  orders.in_job = facts.job.has_value();
  orders.slurm_signals_every_process = facts.job && facts.slurm.signals_every_process;
  orders.grace_seconds = facts.settings.grace_seconds.value;
  for (std::size_t i = 0; i < request.segments.size(); ++i) {
    orders.programs.push_back(program_for(facts, request.segments[i], placement.counts[i]));
  }
  return orders;
}

void check_named_ranks(const Console& console, int size) {
  const auto check = [&](int rank, std::string_view purpose) {
    if (rank < size) return;
    throw Error(
        fmt::format("rank {} cannot {}: the launch has {}", rank, purpose, counted(size, "rank")),
        "ranks are numbered from 0");
  };
  for (const RankRange& range : console.input_ranks) check(range.first, "read standard input");
  check(console.only_rank.value_or(0), "be the one whose output is shown");
}

}  // namespace

Plan make_plan(const Facts& facts) {
  const place::Placement placement = place::place_ranks(facts);
  check_named_ranks(facts.request.console, placement.layout.size());
  Plan plan;
  plan.nodes = placement.nodes;
  plan.layout = placement.layout;
  plan.orders = orders_for(facts, placement);
  plan.warnings = facts.request.warnings;
  explain_inputs(facts, plan);
  CpuUse use = share_cpus(facts, placement, plan);
  choose_route(facts, plan);
  choose_binding(facts, use, plan);

  const bool in_place = plan.route == Route::native && runs_in_place(facts, plan);
  prepare_environment(facts, use, facts.job && !in_place, plan);
  constexpr Orders::Role roles[] = {Orders::Role::task, Orders::Role::node, Orders::Role::vendor};
  plan.orders.role = roles[static_cast<int>(plan.route)];
  if (plan.route == Route::vendor) return plan;
  if (!in_place) {
    add_steps(facts, use, placement.names_hosts, plan);
  } else if (facts.job) {
    plan.decisions.push_back({"step", "none",
                              facts.slurm.srun.empty()
                                  ? "srun is not on PATH"
                                  : facts.settings.in_place.origin + " asks for it"});
  }
  return plan;
}

}  // namespace instep::plan
