#include "mpirun/plan/route.h"

#include "model/error.h"
#include "mpirun/plan/stages.h"
#include "slurm/srun.h"

namespace instep::plan {
namespace {

// Why a route cannot serve; empty if it can.
using Obstacle = std::string;

Protocol protocol_of(std::string_view plugin) {
  if (plugin.starts_with("pmix")) return Protocol::pmix;
  return plugin == "pmi2" ? Protocol::pmi : Protocol::none;
}

// One that speaks neither PMI nor PMIx.
bool is_foreign(std::string_view plugin) {
  return plugin != "none" && protocol_of(plugin) == Protocol::none;
}

// A plugin that is named is held against the library only if we are sure of the library.
std::optional<Error> fault_of_plugin(const Facts& facts, const Setting<std::string>& plugin) {
  if (plugin.value != "none" && !contains(facts.slurm.plugins, plugin.value)) {
    return Error(fmt::format("this Slurm has no MPI plugin {}, which {} asks for",
                             quote(plugin.value), plugin.origin),
                 fmt::format("it has {}; with none named, instep chooses",
                             fmt::join(facts.slurm.plugins, ", ")));
  }
  if (facts.library.in_program && !is_foreign(plugin.value) &&
      !contains(facts.library.protocols, protocol_of(plugin.value))) {
    return Error(fmt::format("the program's {} cannot use Slurm's plugin {}, which {} asks for, so "
                             "its ranks would not form one world",
                             name_of(facts.library.family), plugin.value, plugin.origin),
                 "with no plugin named, instep chooses");
  }
  return std::nullopt;
}

// The plugin that the settings name. Throws Error if it cannot serve, unless the site named it.
Decision named_plugin(const Facts& facts, std::vector<std::string>& warnings) {
  const Settings& settings = facts.settings;
  const auto own = settings.plugin_for.find(facts.library.family);
  for (const Setting<std::string>& plugin :
       {settings.plugin, own == settings.plugin_for.end() ? Setting<std::string>{} : own->second}) {
    if (plugin.value.empty()) continue;
    const auto fault = fault_of_plugin(facts, plugin);
    if (!fault) return {"plugin", plugin.value, plugin.origin + " asks for it"};
    if (!settings.is_sites(plugin)) throw Error(*fault);
    warnings.push_back(std::string(fault->what()) + "; instep chooses another");
  }
  return {};
}

Obstacle against_steps(const Facts& facts) {
  if (!facts.job) return "there is no Slurm job";
  return facts.slurm.srun.empty() ? "srun is not on PATH" : facts.slurm.trouble;
}

bool components_in_order(const Plan& plan) {
  int last = 0;
  for (const Layout::Run& run : plan.spec.layout.runs()) {
    const int first = plan.nodes[run.first_node].component;
    const int final = plan.nodes[run.first_node + run.nodes - 1].component;
    if (first < last || (run.rounds != 1 && first != final)) return false;
    last = final;
  }
  return true;
}

// Slurm holds the average of each component's nodes against its limit.
bool has_too_many_tasks(const Plan& plan, int most) {
  std::map<int, long long> excess;
  for (const PlannedNode& node : plan.nodes)
    excess[node.component] += node.ranks > 0 ? node.ranks - most : 0;
  return std::ranges::any_of(excess, [](const auto& each) { return each.second > 0; });
}

Obstacle against_srun(const Facts& facts, const Plan& plan, Decision& plugin) {
  if (Obstacle obstacle = against_steps(facts); !obstacle.empty()) return obstacle;
  if (Obstacle obstacle = why_no_plugin_serves(facts, plugin); !obstacle.empty()) return obstacle;
  if (const int most = facts.slurm.max_tasks_per_node; has_too_many_tasks(plan, most))
    return fmt::format("Slurm's MaxTasksPerNode allows a step {} for each node", most);
  if (!components_in_order(plan))
    return "Slurm numbers ranks one component of the job after another, and this layout does not";
  return {};
}

Obstacle against_native(const Facts& facts, const Plan& plan) {
  if (facts.library.is_crays && plan.spec.layout.size() > 1)
    return "Cray's MPICH is wired up only by Slurm's plugin";
  const Obstacle no_steps = against_steps(facts);
  if (!facts.job || is_all_here(facts, plan) || no_steps.empty()) return {};
  return "the ranks are on other nodes, and " + no_steps;
}

// Plain srun starts one program, in one way, and leaves its CPUs and streams to Slurm.
Obstacle against_direct(const Facts& facts) {
  const Request& request = facts.request;
  const Segment& segment = request.segments.front();
  const std::pair<bool, const char*> rows[] = {
      {request.segments.size() > 1, "several programs"},
      {request.binding.chooses_cpus() && !request.binding.unbound, "a choice of CPUs"},
      {request.gpus_in_order || request.binding.gpus_per_rank > 0, "a choice of GPUs"},
      {request.console != Console{}, "labels, files or another reader of standard input"},
      {request.end.timeout_seconds.has_value(), "a timeout"},
      {facts.settings.stall_seconds.value.has_value(), "a stall timeout"},
      {facts.settings.torch_variables.value &&
           !facts.settings.is_sites(facts.settings.torch_variables),
       "PyTorch's variables"},
      {request.end.print_summary || !request.end.summary_file.empty(), "a summary"},
      {segment.inheritance != Inheritance{} || !segment.search_path.empty() || segment.umask,
       "a list of variables, a search path or a umask"},
  };
  for (const auto& [applies, what] : rows) {
    if (applies)
      return fmt::format("no part of instep keeps running on it, so it cannot provide {}", what);
  }
  return {};
}

// A wrong plugin would make each rank a world of its own.
bool is_library_a_guess(const Facts& facts) {
  return facts.library.is_guess && !facts.library.is_unused && !facts.settings.library.value;
}

// Why Slurm should own the ranks, though nobody has named a route; empty if nothing speaks for it.
std::string case_for_srun(const Facts& facts, const Plan& plan, const Decision& plugin) {
  const Settings& settings = facts.settings;
  const MpiLibrary& library = facts.library;
  const auto for_library = settings.plugin_for.find(library.family);
  const auto is_users = [&](const Setting<std::string>& named) {
    return !named.value.empty() && !settings.is_sites(named);
  };
  const auto arguments = map_list(settings.srun_arguments, &Setting<std::string>::value);
  const slurm::Redirections redirected = slurm::redirections_in(arguments);
  const int most_nodes = settings.native_max_nodes.value;

  const std::pair<bool, std::string> rows[] = {
      {library.is_crays, "Cray's MPICH is wired up only by Slurm's plugin"},
      {is_users(settings.plugin) ||
           (for_library != settings.plugin_for.end() && is_users(for_library->second)),
       "one of Slurm's plugins was asked for"},
      {is_foreign(plugin.choice) && !library.is_unused,
       "only Slurm's plugin " + plugin.choice + " can wire up this site's MPI"},
      {library.links_slurms_pmi && !library.is_guess, "the library is linked to Slurm's own PMI"},
      {redirected.input || redirected.err, "an srun argument redirects the streams of its tasks"},
      {most_nodes > 0 && std::ssize(nodes_with_ranks(plan)) > most_nodes &&
           !is_library_a_guess(facts) && !library.is_unused,
       fmt::format("on more than {} nodes, Slurm's tree exchanges the ranks' addresses faster",
                   most_nodes)},
  };
  for (const auto& [applies, reason] : rows) {
    if (applies) return reason;
  }
  return {};
}

// The route, and why. `obstacles` has one for each route.
std::pair<Route, std::string> pick(const Facts& facts, const Decision& plugin,
                                   const std::map<Route, Obstacle>& obstacles, Plan& plan) {
  const auto& asked = facts.settings.route;
  if (asked.value) {
    const Obstacle& obstacle = obstacles.at(*asked.value);
    const bool is_sites = facts.settings.is_sites(asked);
    // For a site it is a preference, which many launches cannot follow.
    const bool may_yield = is_sites && asked.value == Route::srun;
    const std::string doubt = !may_yield                  ? ""
                              : is_library_a_guess(facts) ? "the program's library is only a guess"
                              : is_all_here(facts, plan)  ? facts.machine.wrapping
                                                          : "";
    if (obstacle.empty() && doubt.empty()) return {*asked.value, asked.origin + " asks for it"};
    const std::string fault =
        fmt::format("the {} route, which {} asks for, cannot be used: {}", name_of(*asked.value),
                    asked.origin, obstacle.empty() ? doubt : obstacle);
    if (!is_sites) throw Error(fault, "with no route named, instep chooses one that can");
    may_yield ? plan.decisions.push_back({"setting", "has no effect", fault})
              : plan.warnings.push_back(fault + "; instep chooses another");
  }
  if (const auto request = container_request(facts)) {
    if (const Obstacle& obstacle = obstacles.at(Route::direct); !obstacle.empty()) {
      throw Error(
          fmt::format("{} needs the direct route, which cannot be used: {}", *request, obstacle),
          "leave that out, or mount instep at its own path in the image and add --route=srun");
    }
    plan.warnings.push_back(*request +
                            " takes the direct route, so output, signals and the exit status are "
                            "srun's; --route=direct says so without this warning");
    return {Route::direct, "the tasks start inside an image, which lacks instep's agent"};
  }
  const Obstacle& srun = obstacles.at(Route::srun);
  const Obstacle& native = obstacles.at(Route::native);
  if (std::string reason = case_for_srun(facts, plan, plugin); srun.empty() && !reason.empty())
    return {Route::srun, std::move(reason)};
  if (native.empty())
    return {Route::native, "instep wires the ranks up itself, through one agent on each node"};
  throw Error("no route can start this launch", "native: " + native + "\nsrun: " + srun);
}

// A rank whose library is not known for certain is offered both, so that no guess can be wrong.
Protocol native_protocol(const MpiLibrary& library) {
  if (library.is_unused) return Protocol::pmi;  // which costs least
  return library.is_guess || library.protocols.empty() ? Protocol::both : library.protocols.front();
}

AgentStart native_agent_start(const Facts& facts, const Plan& plan) {
  if (!is_all_here(facts, plan)) return facts.job ? AgentStart::as_task : AgentStart::by_ssh;
  const bool runs_in_place = !against_steps(facts).empty() || facts.settings.in_place.value ||
                             !facts.machine.wrapping.empty();
  return runs_in_place ? AgentStart::as_child : AgentStart::as_task;
}

// The plugin that plain srun would use, where instep knows no better: for Cray's MPICH, and for a
// program whose library is unknown. Its choice is empty if there is none.
Decision plugin_of_site(const Facts& facts) {
  const bool is_crays = facts.library.is_crays;
  if (!is_crays && facts.library.family != Family::none) return {};
  const auto exists = [&](const std::string& plugin) {
    return plugin != "none" && contains(facts.slurm.plugins, plugin);
  };
  // In a step the variable only says what that step's srun was given.
  const bool in_step = facts.job && facts.job->inside_step;
  const std::string named = value_of(facts.environment, "SLURM_MPI_TYPE");
  if (!in_step && exists(named)) return {"plugin", named, "SLURM_MPI_TYPE names it"};
  const std::string& usual = facts.slurm.default_plugin;
  if ((!is_crays || usual == "cray_shasta") && exists(usual))
    return {"plugin", usual, "it is the site's MpiDefault"};
  if (is_crays && exists("cray_shasta")) return {"plugin", "cray_shasta", "Cray's MPICH speaks it"};
  return {};
}

}  // namespace

std::optional<std::string> container_request(const Facts& facts) {
  if (!facts.job) return std::nullopt;
  for (const auto& argument : facts.settings.srun_arguments) {
    const std::string name = argument.value.substr(0, argument.value.find('='));
    if (is_among(name, "--container-image --container-name --container")) return name;
  }
  for (const char* name :
       {"PYXIS_CONTAINER_IMAGE", "PYXIS_CONTAINER_NAME",
        "SLURM_SPANK__SLURM_SPANK_OPTION_pyxis_container_image",
        "SLURM_SPANK__SLURM_SPANK_OPTION_pyxis_container_name", "SRUN_CONTAINER"}) {
    if (!value_of(facts.environment, name).empty()) return name;
  }
  return std::nullopt;
}

bool is_all_here(const Facts& facts, const Plan& plan) {
  return std::ranges::all_of(plan.nodes, [&](const PlannedNode& node) {
    return node.ranks == 0 || node.name == facts.machine.name;
  });
}

void choose_route(const Facts& facts, Plan& plan) {
  Decision plugin;
  if (against_steps(facts).empty()) plugin = named_plugin(facts, plan.warnings);
  const Obstacle srun = against_srun(facts, plan, plugin);
  // The vendor route is taken before any plan is made, unless no library was found.
  const std::map<Route, Obstacle> obstacles = {
      {Route::native, against_native(facts, plan)},
      {Route::srun, srun},
      {Route::direct, srun.empty() ? against_direct(facts) : srun},
      {Route::vendor, "no MPI library was found"}};
  const auto [route, reason] = pick(facts, plugin, obstacles, plan);
  plan.route = route;
  plan.decisions.push_back({"route", std::string(name_of(route)), reason});

  if (route == Route::native) {
    if (facts.job)
      plan.decisions.push_back(
          {"passed over", "srun", srun.empty() ? "nothing about this launch needs it" : srun});
    plan.spec.agent_start = native_agent_start(facts, plan);
    plan.spec.protocol = native_protocol(facts.library);
    const bool is_both = plan.spec.protocol == Protocol::both;
    plan.decisions.push_back({"wire-up",
                              is_both                               ? "PMI and PMIx"
                              : plan.spec.protocol == Protocol::pmi ? "PMI"
                                                                    : "PMIx",
                              is_both ? "the program's library is not known for certain"
                              : facts.library.is_unused ? "the program uses no MPI"
                                                        : "the library speaks it"});
    return;
  }
  plan.spec.agent_start = route == Route::srun ? AgentStart::by_task : AgentStart::never;
  plan.plugin = plugin.choice;
  plan.spec.protocol = protocol_of(plan.plugin);
  plan.decisions.push_back(plugin);
  if (facts.request.segments.size() > 1 && plan.spec.protocol == Protocol::pmix &&
      facts.library.in_program)
    plan.warnings.emplace_back("MPI_APPNUM is 0 for every program under Slurm's PMIx plugin");
}

Plan hand_over(const Facts& facts, const std::string& reason) {
  if (!facts.vendor_launcher)
    throw Error(reason + ", and that launcher was not found", "load the MPI's module");
  const ForLauncher& line = facts.request.for_launcher;
  Plan plan{.route = Route::vendor, .vendor = Command{line.arguments}};
  plan.vendor->argv.insert(plan.vendor->argv.begin(), *facts.vendor_launcher);
  plan.decisions = {{"library", std::string(name_of(facts.library.family)), facts.library.evidence},
                    {"route", "vendor", reason}};
  if (facts.settings.route.value != Route::vendor)
    plan.warnings.push_back(reason + ", so " + quote(*facts.vendor_launcher) +
                            " runs this line without instep");
  if (!line.lost_options.empty())
    plan.warnings.push_back("the library's launcher runs this line without " +
                            quote(line.lost_options));
  clean_environment(facts, plan);
  return plan;
}

Obstacle why_no_plugin_serves(const Facts& facts, Decision& decision) {
  const MpiLibrary& library = facts.library;
  if (decision.choice.empty()) decision = plugin_of_site(facts);
  if (!decision.choice.empty()) return {};
  if (library.family == Family::none) {
    const char* best = contains(facts.slurm.plugins, "pmix")   ? "pmix"
                       : contains(facts.slurm.plugins, "pmi2") ? "pmi2"
                                                               : "none";
    decision = {"plugin", best,
                "no MPI library was found; name one with --library if a container holds it"};
    return {};
  }
  std::vector<std::string> lacking;
  for (const Protocol protocol : library.protocols) {
    const std::string plugin = protocol == Protocol::pmix ? "pmix" : "pmi2";
    if (!contains(facts.slurm.plugins, plugin)) {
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
  return fmt::format("this Slurm lacks {}, which {} needs", fmt::join(lacking, " or "),
                     name_of(library.family));
}

}  // namespace instep::plan
