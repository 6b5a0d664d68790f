#include "plan/route.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "model/error.h"
#include "model/text.h"

namespace instep::plan {
namespace {

// Why a route is not the one. If it is not `fatal`, the route is still better than none.
struct Obstacle {
  std::string reason;
  bool fatal = true;
};

using Verdict = std::optional<Obstacle>;

template <typename Value>
bool has(const std::vector<Value>& values, const Value& value) {
  return std::find(values.begin(), values.end(), value) != values.end();
}

Protocol protocol_of(std::string_view plugin) {
  if (plugin.starts_with("pmix")) return Protocol::pmix;
  return plugin == "pmi2" ? Protocol::pmi : Protocol::none;
}

std::string plugin_for(Protocol protocol) { return protocol == Protocol::pmix ? "pmix" : "pmi2"; }

const Setting<std::string>* named_plugin(const Facts& facts) {
  if (!facts.settings.plugin.value.empty()) return &facts.settings.plugin;
  const auto found = facts.settings.plugin_for.find(facts.library.family);
  return found == facts.settings.plugin_for.end() || found->second.value.empty() ? nullptr
                                                                                 : &found->second;
}

// A plugin that the user names is held against the library only if we are sure of the library.
void check_named_plugin(const Facts& facts, const Setting<std::string>& plugin) {
  if (plugin.value != "none" && !has(facts.slurm.plugins, plugin.value)) {
    throw Error(fmt::format("this Slurm has no MPI plugin {}, which {} asks for",
                            quote(plugin.value), plugin.origin),
                fmt::format("it has {}; with none named, instep chooses",
                            fmt::join(facts.slurm.plugins, ", ")));
  }
  const bool is_foreign = plugin.value != "none" && protocol_of(plugin.value) == Protocol::none;
  if (facts.library.in_program && !is_foreign &&
      !has(facts.library.protocols, protocol_of(plugin.value))) {
    throw Error(fmt::format("the program's {} cannot use Slurm's plugin {}, which {} asks for, so "
                            "its ranks would not form one world",
                            name_of(facts.library.family), plugin.value, plugin.origin),
                "with no plugin named, instep chooses");
  }
}

Verdict choose_plugin(const Facts& facts, Decision& decision) {
  const MpiLibrary& library = facts.library;
  if (const auto* named = named_plugin(facts)) {
    check_named_plugin(facts, *named);
    decision = {"plugin", named->value, named->origin + " asks for it"};
    return {};
  }
  if (library.family == Family::none) {
    const char* best = has<std::string>(facts.slurm.plugins, "pmix")   ? "pmix"
                       : has<std::string>(facts.slurm.plugins, "pmi2") ? "pmi2"
                                                                       : "none";
    decision = {"plugin", best,
                "no MPI library was found; name one with --library if a container holds it"};
    return {};
  }
  std::vector<std::string> lacking;
  for (const Protocol protocol : library.protocols) {
    const std::string plugin = plugin_for(protocol);
    if (!has(facts.slurm.plugins, plugin)) {
      lacking.push_back("the " + plugin + " plugin");
    } else if (library.family == Family::intel && protocol == Protocol::pmi &&
               facts.slurm.libpmi2.empty()) {
      lacking.emplace_back("libpmi2");
    } else {
      decision = {"plugin", plugin,
                  fmt::format("{} speaks it, and this Slurm has it", name_of(library.family))};
      return {};
    }
  }
  return Obstacle{fmt::format("this Slurm lacks {}, which {} needs", fmt::join(lacking, " or "),
                              name_of(library.family))};
}

const VendorOption* option_only_vendor_has(const Facts& facts) {
  for (const VendorOption& option : facts.request.vendor_options) {
    if (option.forces_route) return &option;
  }
  return nullptr;
}

Verdict needs_vendor(const Facts& facts) {
  const VendorOption* option = option_only_vendor_has(facts);
  if (option == nullptr) return {};
  return Obstacle{"only the library's own launcher has " + quote(option->words.front())};
}

int count_nodes(const Plan& plan, bool (*is_counted)(const PlannedNode&)) {
  return static_cast<int>(std::count_if(plan.nodes.begin(), plan.nodes.end(), is_counted));
}

bool has_ranks(const PlannedNode& node) { return node.ranks > 0; }

bool is_here(const Facts& facts, const PlannedNode& node) {
  return node.name == facts.machine.name;
}

bool spawns_into_free_slots(const Facts& facts, const Plan& plan) {
  return facts.library.may_spawn && (plan.orders.universe_size > plan.layout.size() ||
                                     facts.request.mapping.oversubscribe.value_or(false));
}

bool components_in_order(const Plan& plan) {
  bool in_order = true;
  int last = 0;
  for (const Layout::Run& run : plan.layout.runs()) {
    const int first = plan.nodes[run.first_node].component;
    const int final = plan.nodes[run.first_node + run.nodes - 1].component;
    in_order &= first >= last && (run.rounds == 1 || first == final);
    last = final;
  }
  return in_order;
}

Verdict against_srun(const Facts& facts, const Plan& plan, Decision& plugin) {
  if (!facts.job) return Obstacle{"there is no Slurm job"};
  if (facts.slurm.srun.empty()) return Obstacle{"srun is not on PATH"};
  if (auto obstacle = needs_vendor(facts)) return obstacle;
  if (auto obstacle = choose_plugin(facts, plugin)) return obstacle;
  if (!components_in_order(plan)) {
    return Obstacle{
        "Slurm numbers ranks one component of the job after another, and this layout does not"};
  }
  if (facts.request.segments.size() > 1 && facts.library.in_program &&
      protocol_of(plugin.choice) == Protocol::pmix) {
    return Obstacle{"Slurm's PMIx plugin gives every program the same MPI_APPNUM", false};
  }
  if (spawns_into_free_slots(facts, plan)) {
    return Obstacle{
        "the program may call MPI_Comm_spawn and has slots left, and Slurm cannot spawn", false};
  }
  if (facts.settings.in_place.value && runs_in_place(facts, plan)) {
    return Obstacle{
        facts.settings.in_place.origin + " asks for launches on this node to run in place", false};
  }
  return {};
}

Verdict against_native(const Facts& facts, const Plan& plan) {
  if (auto obstacle = needs_vendor(facts)) return obstacle;
  if (const int used = count_nodes(plan, has_ranks); used > 1) {
    return Obstacle{fmt::format("it serves one node, and the ranks are on {}", used)};
  }
  const PlannedNode& node = plan.nodes[plan.layout.node_of(0)];
  if (!is_here(facts, node) && (!facts.job || facts.slurm.srun.empty())) {
    return Obstacle{"the ranks are on " + node.name + ", and there is no srun to reach it"};
  }
  const int with_room = count_nodes(
      plan, [](const PlannedNode& other) { return other.slots > 0 || other.ranks > 0; });
  if (with_room > 1 && spawns_into_free_slots(facts, plan)) {
    return Obstacle{"the program may spawn ranks, and the other nodes' slots would be out of reach",
                    false};
  }
  return {};
}

Verdict against_vendor(const Facts& facts) {
  if (facts.library.family == Family::none) return Obstacle{"no MPI library was found"};
  const std::string_view library = name_of(facts.library.family);
  for (const VendorOption& option : facts.request.vendor_options) {
    if (option.forces_route && !has(option.families, facts.library.family)) {
      return Obstacle{
          fmt::format("the launcher of {} has no {}", library, quote(option.words.front()))};
    }
  }
  if (!facts.vendor_launcher)
    return Obstacle{fmt::format("the launcher of {} was not found", library)};
  if (facts.job && facts.slurm.srun.empty())
    return Obstacle{"there is no srun to start its daemons"};
  if (facts.job && facts.job->components.size() > 1) {
    return Obstacle{"the libraries' launchers cannot span a heterogeneous job"};
  }
  return {};
}

struct Candidate {
  Route route;
  Verdict obstacle;
  std::string_view merit;
};

const Candidate& pick(const Facts& facts, const std::vector<Candidate>& candidates) {
  if (const auto forced = facts.settings.route.value) {
    const Candidate& candidate = candidates[static_cast<int>(*forced)];
    if (!candidate.obstacle || !candidate.obstacle->fatal) return candidate;
    throw Error(fmt::format("the {} route, which {} asks for, cannot serve: {}", name_of(*forced),
                            facts.settings.route.origin, candidate.obstacle->reason),
                "with no route named, instep chooses one that can");
  }
  for (const Candidate& candidate : candidates) {
    if (!candidate.obstacle) return candidate;
  }
  // Of two routes with a flaw, the native one can at least spawn and number programs.
  for (const Route route : {Route::native, Route::srun}) {
    const Candidate& candidate = candidates[static_cast<int>(route)];
    if (!candidate.obstacle->fatal) return candidate;
  }
  std::vector<std::string> reasons;
  reasons.reserve(candidates.size());
  for (const Candidate& candidate : candidates) {
    reasons.push_back(fmt::format("{}: {}", name_of(candidate.route), candidate.obstacle->reason));
  }
  throw Error("no route can start this launch", fmt::format("{}", fmt::join(reasons, "\n")));
}

}  // namespace

bool runs_in_place(const Facts& facts, const Plan& plan) {
  return count_nodes(plan, has_ranks) == 1 && is_here(facts, plan.nodes[plan.layout.node_of(0)]) &&
         (!facts.job || facts.slurm.srun.empty() || facts.settings.in_place.value);
}

void choose_route(const Facts& facts, Plan& plan) {
  Decision plugin;
  const std::vector<Candidate> candidates = {
      {Route::srun, against_srun(facts, plan, plugin), "each rank is a Slurm task"},
      {Route::native, against_native(facts, plan),
       "the ranks are on one node, where instep wires them up itself"},
      {Route::vendor, against_vendor(facts),
       "the library's own launcher can do what the others cannot"},
  };
  const Candidate& chosen = pick(facts, candidates);
  const bool forced = facts.settings.route.value.has_value();
  plan.route = chosen.route;
  plan.decisions.push_back(
      {"route", std::string(name_of(chosen.route)),
       forced ? facts.settings.route.origin + " asks for it" : std::string(chosen.merit)});
  for (const Candidate& other : candidates) {
    if (&other == &chosen) continue;
    const char* unopposed =
        forced ? "another route was asked for"
               : "it could serve, but is needed only where the routes before it cannot";
    plan.decisions.push_back({"passed over", std::string(name_of(other.route)),
                              other.obstacle ? other.obstacle->reason : unopposed});
  }
  if (chosen.route == Route::srun) {
    plan.plugin = plugin.choice;
    plan.orders.protocol = protocol_of(plan.plugin);
    plan.decisions.push_back(plugin);
    const bool misnumbers =
        facts.request.segments.size() > 1 && plan.orders.protocol == Protocol::pmix;
    if (misnumbers && facts.library.in_program && facts.job->components.size() == 1) {
      plan.warnings.emplace_back("MPI_APPNUM is 0 for every program under Slurm's PMIx plugin");
    }
  } else if (chosen.route == Route::native) {
    // A library that we could not see most likely speaks PMI, which also costs least to offer.
    plan.orders.protocol =
        facts.library.protocols.empty() ? Protocol::pmi : facts.library.protocols.front();
  }
}

}  // namespace instep::plan
