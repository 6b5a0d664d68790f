#include "mpi/families.h"
#include "mpirun/cli/option.h"
#include "mpirun/settings/settings.h"

namespace instep::settings {
namespace {

std::string why_launcher_must_run(const Facts& facts) {
  const Settings& settings = facts.settings;
  if (settings.route.value == Route::vendor && facts.library.family != Family::none)
    return settings.route.origin + " asks for the library's own launcher";
  // A user who names a route or a plugin may know of a build that can use it.
  const bool is_told = settings.route.value || !settings.plugin.value.empty() ||
                       settings.plugin_for.contains(facts.library.family);
  return is_told || facts.library.is_unused ? "" : mpi::why_too_old(facts.library);
}

}  // namespace

Request read_request(const cli::CommandLine& line, const Facts& facts,
                     const cli::FileReader& read) {
  std::string reason = why_launcher_must_run(facts);
  Request request;
  try {
    if (reason.empty())
      request = cli::interpret(line, cli::dialect_of(line.called_as, facts.library), facts.library,
                               facts.environment, read);
  } catch (const cli::NeedsLauncher& need) {
    reason = need.what();
  }
  ForLauncher& for_launcher = request.for_launcher;
  for_launcher.reason = std::move(reason);
  if (for_launcher.reason.empty() && for_launcher.reason_for_remote_hosts.empty()) return request;
  for_launcher.arguments = cli::arguments_for_launcher(line);
  std::vector<std::string> words = line.arguments;
  for (const cli::GivenOption& given : cli::take_own_options(line.called_as, words)) {
    if (given.option->topic != cli::Topic::instep)
      for_launcher.lost_options.push_back(given.spelling);
  }
  return request;
}

}  // namespace instep::settings
