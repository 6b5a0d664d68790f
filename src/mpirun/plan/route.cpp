#include "mpirun/plan/route.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "model/error.h"
#include "model/family_traits.h"
#include "model/text.h"
#include "mpi/families.h"
#include "mpirun/plan/other_sites.h"
#include "quirks/quirks.h"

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

// A plugin that is named is held against the library only if we are sure of the library.
std::optional<Error> fault_of_plugin(const Facts& facts, const Setting<std::string>& plugin) {
  if (plugin.value != "none" && !has(facts.slurm.plugins, plugin.value)) {
    return Error(fmt::format("this Slurm has no MPI plugin {}, which {} asks for",
                             quote(plugin.value), plugin.origin),
                 fmt::format("it has {}; with none named, instep chooses",
                             fmt::join(facts.slurm.plugins, ", ")));
  }
  const bool is_foreign = plugin.value != "none" && protocol_of(plugin.value) == Protocol::none;
  if (facts.library.in_program && !is_foreign &&
      !has(facts.library.protocols, protocol_of(plugin.value))) {
    return Error(fmt::format("the program's {} cannot use Slurm's plugin {}, which {} asks for, so "
                             "its ranks would not form one world",
                             name_of(facts.library.family), plugin.value, plugin.origin),
                 "with no plugin named, instep chooses");
  }
  return std::nullopt;
}

// The plugin that the settings name. Throws Error if it cannot serve, unless the site named it.
std::optional<Decision> named_plugin(const Facts& facts, std::vector<std::string>& warnings) {
  const Settings& settings = facts.settings;
  const auto own = settings.plugin_for.find(facts.library.family);
  for (const Setting<std::string>& plugin :
       {settings.plugin, own == settings.plugin_for.end() ? Setting<std::string>{} : own->second}) {
    if (plugin.value.empty()) continue;
    const auto fault = fault_of_plugin(facts, plugin);
    if (!fault) return Decision{"plugin", plugin.value, plugin.origin + " asks for it"};
    if (!settings.is_sites(plugin)) throw Error(*fault);
    warnings.push_back(std::string(fault->what()) + "; instep chooses another");
  }
  return std::nullopt;
}

Verdict choose_plugin(const Facts& facts, Decision& decision) {
  const MpiLibrary& library = facts.library;
  if (!decision.choice.empty()) return {};
  if (const auto sites = plugin_of_site(facts)) {
    decision = *sites;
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
    } else if (traits_of(library.family).loads_pmi_library && protocol == Protocol::pmi &&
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

Verdict needs_vendor(const Facts& facts, const std::optional<Decision>& named) {
  // A user who names a route or a plugin may know of a build that can use it.
  if (std::string why = mpi::why_too_old(facts.library);
      !why.empty() && !facts.settings.route.value && !named) {
    return Obstacle{std::move(why)};
  }
  if (facts.request.launcher_pins) {
    return Obstacle{"only the library's own launcher can follow the I_MPI_PIN variables"};
  }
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

// Hydra spawns past the slots unasked; Open MPI's launcher has to be allowed to.
bool has_room_to_spawn(const Facts& facts, const Plan& plan) {
  return std::max(plan.spec.slots, plan.spec.universe_size) > plan.spec.layout.size() ||
         facts.request.mapping.oversubscribe.value_or(false) ||
         (facts.library.may_spawn && !is_open_mpi(facts.library.family));
}

bool is_interpreted(const Facts& facts) {
  return facts.library.family != Family::none && facts.library.insight == Insight::interpreted;
}

// What the program may ask for that Slurm's plugins do not serve.
Verdict against_slurms_plugins(const Facts& facts, const Plan& plan) {
  const MpiLibrary& library = facts.library;
  const std::pair<bool, const char*> rows[] = {
      {library.may_spawn && has_room_to_spawn(facts, plan),
       "the program may call MPI_Comm_spawn and has room for more ranks, and Slurm cannot spawn"},
      {may_spawn(facts) && has_room_to_spawn(facts, plan),
       "slots are free, a call of MPI_Comm_spawn cannot be ruled out, and Slurm cannot spawn"},
      {library.connects && is_open_mpi(library.family),
       "the program may publish names or connect to other ranks, which Slurm's PMIx plugin "
       "refuses"},
      {library.uses_sessions, "the program may use MPI sessions, which Slurm's plugins lack"},
      {is_interpreted(facts),
       "a module that the script imports may spawn or connect, which Slurm's plugins cannot serve"},
  };
  for (const auto& [applies, reason] : rows) {
    if (applies) return Obstacle{reason, false};
  }
  return {};
}

Verdict against_steps(const Facts& facts) {
  if (!facts.job) return Obstacle{"there is no Slurm job"};
  if (facts.slurm.srun.empty()) return Obstacle{"srun is not on PATH"};
  if (!facts.slurm.trouble.empty()) return Obstacle{facts.slurm.trouble};
  return {};
}

bool components_in_order(const Plan& plan) {
  bool in_order = true;
  int last = 0;
  for (const Layout::Run& run : plan.spec.layout.runs()) {
    const int first = plan.nodes[run.first_node].component;
    const int final = plan.nodes[run.first_node + run.nodes - 1].component;
    in_order &= first >= last && (run.rounds == 1 || first == final);
    last = final;
  }
  return in_order;
}

// Slurm holds the average of each component's nodes against its limit.
bool has_too_many_tasks(const Plan& plan, int most) {
  std::map<int, long long> excess;
  for (const PlannedNode& node : plan.nodes)
    excess[node.component] += node.ranks > 0 ? node.ranks - most : 0;
  return std::ranges::any_of(excess, [](const auto& each) { return each.second > 0; });
}

Verdict against_srun(const Facts& facts, const Plan& plan, Decision& plugin) {
  if (auto obstacle = choose_plugin(facts, plugin)) return obstacle;
  if (const int most = facts.slurm.max_tasks_per_node; has_too_many_tasks(plan, most))
    return Obstacle{fmt::format("Slurm's MaxTasksPerNode allows a step {} for each node", most)};
  if (!components_in_order(plan)) {
    return Obstacle{
        "Slurm numbers ranks one component of the job after another, and this layout does not"};
  }
  if (facts.request.segments.size() > 1 && facts.library.in_program &&
      protocol_of(plugin.choice) == Protocol::pmix) {
    return Obstacle{"Slurm's PMIx plugin gives every program the same MPI_APPNUM", false};
  }
  if (is_open_mpi(facts.library.family) && facts.library.major_version >= 5 &&
      protocol_of(plugin.choice) == Protocol::pmix && count_nodes(plan, has_ranks) > 1 &&
      quirks::lacks_ring_fence(facts, plan.spec, facts.job->components.size() == 1)) {
    return Obstacle{
        "Slurm's PMIx plugin has only its tree fence here, which can crash Open MPI in MPI_Init",
        false};
  }
  if (auto obstacle = against_slurms_plugins(facts, plan)) return obstacle;
  if (facts.settings.in_place.value && runs_in_place(facts, plan)) {
    return Obstacle{
        facts.settings.in_place.origin + " asks for launches on this node to run in place", false};
  }
  return {};
}

Verdict against_native(const Facts& facts, const Plan& plan) {
  if (facts.library.is_crays && plan.spec.layout.size() > 1) {
    return Obstacle{"Cray's MPICH is wired up only by Slurm's plugin"};
  }
  if (const int used = count_nodes(plan, has_ranks); used > 1) {
    return Obstacle{fmt::format("it serves one node, and the ranks are on {}", used)};
  }
  const PlannedNode& node = plan.nodes[plan.spec.layout.node_of(0)];
  if (!is_here(facts, node) && against_steps(facts)) {
    return Obstacle{"the ranks are on " + node.name + ", and there is no srun to reach it"};
  }
  const int with_room = count_nodes(
      plan, [](const PlannedNode& other) { return other.slots > 0 || other.ranks > 0; });
  // A shell script seldom spawns, and the library's launcher would multiply its start-up time.
  const MpiLibrary& library = facts.library;
  if (with_room > 1 && (library.may_spawn || is_interpreted(facts)) &&
      has_room_to_spawn(facts, plan)) {
    return Obstacle{"the program may spawn ranks, and the other nodes' slots would be out of reach",
                    false};
  }
  if (is_open_mpi(library.family) && library.major_version >= 5 &&
      (library.uses_sessions || is_interpreted(facts))) {
    return Obstacle{"Open MPI's sessions need a PMIx server as new as the library's own", false};
  }
  return {};
}

// Plain srun starts one program, in one way, and leaves its CPUs and streams to Slurm.
Verdict against_direct(const Facts& facts, const Verdict& against_srun) {
  if (against_srun && against_srun->fatal) return against_srun;
  const Request& request = facts.request;
  const Segment& segment = request.segments.front();
  const std::pair<bool, const char*> rows[] = {
      {request.segments.size() > 1, "several programs"},
      {request.binding.chooses_cpus() && !request.binding.unbound, "a choice of CPUs"},
      {request.gpus_in_order || request.binding.gpus_per_rank > 0, "a choice of GPUs"},
      {request.console != Console{}, "labels, files or another reader of standard input"},
      {request.end.timeout_seconds.has_value(), "a timeout"},
      {facts.settings.stall_seconds.value.has_value(), "a stall timeout"},
      {request.end.print_summary || !request.end.summary_file.empty(), "a summary"},
      {segment.inheritance != Inheritance{} || !segment.search_path.empty() || segment.umask,
       "a list of variables, a search path or a umask"},
  };
  for (const auto& [applies, what] : rows) {
    if (applies) return Obstacle{fmt::format("nothing of instep stays to see to {}", what)};
  }
  return Obstacle{"it is taken only when asked for", false};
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
  return facts.job ? against_steps(facts) : Verdict{};
}

struct Candidate {
  Route route;
  Verdict obstacle;
  std::string_view merit;
};

const Candidate& pick(const Facts& facts, const std::vector<Candidate>& candidates, Plan& plan) {
  if (const auto forced = facts.settings.route.value) {
    const Candidate& candidate = candidates[static_cast<int>(*forced)];
    if (!candidate.obstacle || !candidate.obstacle->fatal) return candidate;
    const std::string fault =
        fmt::format("the {} route, which {} asks for, cannot serve: {}", name_of(*forced),
                    facts.settings.route.origin, candidate.obstacle->reason);
    if (!facts.settings.is_sites(facts.settings.route))
      throw Error(fault, "with no route named, instep chooses one that can");
    plan.warnings.push_back(fault + "; instep chooses another");
  }
  if (const auto request = container_request(facts)) {
    const Candidate& direct = candidates[static_cast<int>(Route::direct)];
    if (!direct.obstacle->fatal) return direct;
    throw Error(
        fmt::format("{} needs the direct route, which cannot serve: {}", *request,
                    direct.obstacle->reason),
        "leave that out, or mount instep at its own path in the image and add --route=srun");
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
  for (const Candidate& candidate : candidates) {
    if (candidate.route == Route::direct) continue;
    reasons.push_back(fmt::format("{}: {}", name_of(candidate.route), candidate.obstacle->reason));
  }
  throw Error("no route can start this launch", fmt::format("{}", fmt::join(reasons, "\n")));
}

}  // namespace

std::string why_no_plugin_serves(const Facts& facts, Decision& plugin) {
  return choose_plugin(facts, plugin).value_or(Obstacle{}).reason;
}

bool may_spawn(const Facts& facts) {
  const MpiLibrary& library = facts.library;
  return library.may_spawn || (library.family != Family::none && library.insight != Insight::full);
}

bool runs_in_place(const Facts& facts, const Plan& plan) {
  return count_nodes(plan, has_ranks) == 1 &&
         is_here(facts, plan.nodes[plan.spec.layout.node_of(0)]) &&
         (against_steps(facts) || facts.settings.in_place.value);
}

void choose_route(const Facts& facts, Plan& plan) {
  const Verdict no_steps = against_steps(facts);
  const auto named = no_steps ? std::nullopt : named_plugin(facts, plan.warnings);
  const Verdict only_vendor = needs_vendor(facts, named);
  Decision plugin = named.value_or(Decision{});
  const Verdict srun = no_steps      ? no_steps
                       : only_vendor ? only_vendor
                                     : against_srun(facts, plan, plugin);
  const std::vector<Candidate> candidates = {
      {Route::srun, srun, "each rank is a Slurm task"},
      {Route::native, only_vendor ? only_vendor : against_native(facts, plan),
       "the ranks are on one node, where instep wires them up itself"},
      {Route::vendor, against_vendor(facts),
       "the library's own launcher can do what the others cannot"},
      {Route::direct, against_direct(facts, srun),
       "the tasks start inside an image, which lacks instep's helper"},
  };
  const Candidate& chosen = pick(facts, candidates, plan);
  const bool forced = facts.settings.route.value == chosen.route;
  plan.route = chosen.route;
  if (chosen.route == Route::direct && !forced) {
    plan.warnings.push_back(container_request(facts).value_or("") +
                            " takes the direct route, so output, signals and the exit status are "
                            "srun's; --route=direct says so without this warning");
  }
  plan.decisions.push_back(
      {"route", std::string(name_of(chosen.route)),
       forced ? facts.settings.route.origin + " asks for it" : std::string(chosen.merit)});
  for (const Candidate& other : candidates) {
    if (&other == &chosen || other.route == Route::direct) continue;
    const char* unopposed =
        forced ? "another route was asked for"
        : chosen.route == Route::direct
            ? "it would start a part of instep inside the image"
            : "it could serve, but is needed only where the routes before it cannot";
    plan.decisions.push_back({"passed over", std::string(name_of(other.route)),
                              other.obstacle ? other.obstacle->reason : unopposed});
  }
  if (chosen.route == Route::srun || chosen.route == Route::direct) {
    plan.plugin = plugin.choice;
    plan.spec.protocol = protocol_of(plan.plugin);
    plan.decisions.push_back(plugin);
    const bool misnumbers =
        facts.request.segments.size() > 1 && plan.spec.protocol == Protocol::pmix;
    if (misnumbers && facts.library.in_program) {
      plan.warnings.emplace_back("MPI_APPNUM is 0 for every program under Slurm's PMIx plugin");
    }
  } else if (chosen.route == Route::native) {
    // A library that we could not see most likely speaks PMI, which also costs least to offer.
    plan.spec.protocol =
        facts.library.protocols.empty() ? Protocol::pmi : facts.library.protocols.front();
  } else {
    plan.spec.protocol = is_open_mpi(facts.library.family) ? Protocol::pmix : Protocol::pmi;
  }
}

}  // namespace instep::plan
