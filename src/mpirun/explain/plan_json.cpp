#include "model/json.h"
#include "mpirun/explain/explain.h"

namespace instep::explain {
namespace {

// Raised only when a field is removed or changes its meaning. docs/json-plan.md is the contract.
constexpr int json_format = 1;

Json library_json(const MpiLibrary& library) {
  return {{"family", name_of(library.family)},
          {"version", or_null(library.version)},
          {"path", or_null(library.path)},
          {"in_program", library.in_program},
          {"may_spawn", library.may_spawn}};
}

Json program_json(const Program& program) {
  return {
      {"ranks", program.count}, {"argv", program.argv}, {"directory", or_null(program.directory)}};
}

// Assigned one by one: there may be a million nodes, and a braced list copies each pair.
Json node_json(const PlannedNode& node) {
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(4);
  json["name"] = node.name;
  json["cpus"] = or_null(node.cpus);
  json["ranks"] = node.ranks;
  json["cpus_per_rank"] = or_null(node.cpus_per_rank);
  return json;
}

Json run_json(const Layout::Run& run) {
  return {{"first_node", run.first_node},
          {"nodes", run.nodes},
          {"ranks_each", run.ranks_each},
          {"rounds", run.rounds}};
}

Json command_json(const Command& command) {
  return {{"argv", command.argv}, {"files", command.files}};
}

Json change_json(const EnvironmentChange& change) {
  return {{"name", change.name},
          {"value", change.value ? Json(*change.value) : Json()},
          {"reason", change.reason}};
}

Json decision_json(const Decision& decision) {
  return {{"topic", decision.topic}, {"choice", decision.choice}, {"reason", decision.reason}};
}

}  // namespace

std::string to_json(const Facts& facts, const Plan& plan) {
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(20);
  json["format"] = json_format;
  json["instep"] = INSTEP_VERSION;
  json["job"] = facts.job ? Json(facts.job->job_id) : Json();
  json["route"] = name_of(plan.route);
  json["bypass"] = plan.vendor.has_value();
  json["plugin"] = or_null(plan.plugin);
  json["library"] = library_json(facts.library);
  json["ranks"] = plan.spec.layout.size();
  json["programs"] = json_list(plan.spec.programs, program_json);
  json["nodes"] = json_list(plan.nodes, node_json);
  json["layout"] = json_list(plan.spec.layout.runs(), run_json);
  json["commands"] = Json::array();
  if (const auto& starter = plan.vendor ? plan.vendor : plan.step) {
    json["commands"].push_back(command_json(*starter));
  }
  json["step"] = plan.step ? command_json(*plan.step) : Json();
  json["environment"] = json_list(plan.environment.changes, change_json);
  json["launcher_environment"] = Json::array();
  json["decisions"] = json_list(plan.decisions, decision_json);
  json["warnings"] = plan.warnings;
  return json_text(json);
}

}  // namespace instep::explain
