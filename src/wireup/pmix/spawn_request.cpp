// Reads a spawn's programs, variables and hints.
#include "wireup/pmix/spawn_request.h"

#include <algorithm>

namespace instep::pmix {
namespace {

// Open MPI copies its own variables into the request, and these describe the parent alone.
constexpr std::string_view parents_own[] = {
    "OMPI_COMM_WORLD_",   "OMPI_MCA_ess",    "OMPI_MCA_orte_ess_", "OMPI_MCA_orte_app_num",
    "OMPI_MCA_pmix",      "OMPI_APP_CTX_",   "OMPI_NUM_APP_CTX",   "OMPI_FIRST_RANKS",
    "OMPI_UNIVERSE_SIZE", "OMPI_ARGV",       "OMPI_COMMAND",       "PMIX_NAMESPACE",
    "PMIX_RANK",          "PMIX_SERVER_URI", "OMPI_MCA_num_procs", "OMPI_MCA_initial_wdir"};

void add_variable(Program& program, std::string_view assignment) {
  const std::size_t equals = assignment.find('=');
  const auto matches = [&](std::string_view start) { return assignment.starts_with(start); };
  if (equals == 0 || equals == std::string_view::npos ||
      std::any_of(std::begin(parents_own), std::end(parents_own), matches)) {
    return;
  }
  program.variables.push_back(
      {std::string(assignment.substr(0, equals)), std::string(assignment.substr(equals + 1))});
}

void apply_info(Program& program, Infos infos) {
  if (auto directory = find_text(infos, PMIX_WDIR)) program.directory = std::move(*directory);
  if (auto host = find_text(infos, PMIX_HOST)) program.host = std::move(*host);
  if (auto path = find_text(infos, PMIX_PREFIX)) program.search_path.push_back(*path + "/bin");
  for (const pmix_info_t& info : infos) {
    if (std::string_view(info.key) != PMIX_SET_ENVAR || info.value.type != PMIX_ENVAR) continue;
    const pmix_envar_t& variable = info.value.data.envar;
    if (variable.envar == nullptr || variable.value == nullptr) continue;
    program.variables.push_back({variable.envar, variable.value});
  }
}

Program read_program(const pmix_app_t& app, Infos job_info) {
  Program program;
  program.count = app.maxprocs;
  for (char** word = app.argv; word != nullptr && *word != nullptr; ++word) {
    program.argv.emplace_back(*word);
  }
  if (program.argv.empty()) program.argv.emplace_back();
  if (app.cmd != nullptr) program.argv.front() = app.cmd;
  if (app.cwd != nullptr) program.directory = app.cwd;
  for (char** entry = app.env; entry != nullptr && *entry != nullptr; ++entry) {
    add_variable(program, *entry);
  }
  apply_info(program, job_info);
  apply_info(program, {app.info, app.ninfo});
  return program;
}

}  // namespace

std::vector<Program> read_programs(std::span<const pmix_app_t> apps, Infos job_info) {
  std::vector<Program> programs;
  for (const pmix_app_t& app : apps) programs.push_back(read_program(app, job_info));
  return programs;
}

}  // namespace instep::pmix
