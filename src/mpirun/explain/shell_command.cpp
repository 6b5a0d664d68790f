#include "mpirun/explain/explain.h"

namespace instep::explain {
namespace {

std::vector<std::string> env_command(const std::vector<EnvironmentChange>& changes) {
  std::vector<std::string> words;
  for (const EnvironmentChange& change : changes) {
    if (!change.value) words.insert(words.end(), {"-u", change.name});
  }
  for (const EnvironmentChange& change : changes) {
    if (change.value) words.push_back(change.name + "=" + *change.value);
  }
  if (!words.empty()) words.insert(words.begin(), "env");
  return words;
}

std::string as_typed(const std::vector<EnvironmentChange>& changes, const Command& command) {
  std::vector<std::string> words = env_command(changes);
  append(words, command.argv);
  std::string text = quote(words);
  for (std::size_t i = 0; i < command.files.size(); ++i) {
    text += " " + std::to_string(3 + i) + "<<'END OF FILE'";
  }
  text += "\n";
  for (const std::string& file : command.files) text += file + "END OF FILE\n";
  return text;
}

std::string as_comment(std::string_view title, std::string_view lines) {
  std::string text = "# " + std::string(title) + "\n";
  for (const std::string_view line : split(lines, "\n")) text.append("#   ").append(line) += '\n';
  return text;
}

}  // namespace

std::string to_shell_command(const Facts& facts, const Plan& plan) {
  const std::vector<EnvironmentChange>& changes = plan.environment.changes;
  if (plan.vendor) return as_typed(changes, *plan.vendor);
  if (plan.route == Route::direct) return as_typed(changes, *plan.step);
  std::string text;
  if (!changes.empty()) text += as_comment("The environment:", quote(env_command(changes)));
  if (plan.step) text += as_comment("The step:", as_typed({}, *plan.step));
  text += plan.step ? "# These need a running instep, which this starts:\n"
                    : "# instep starts the ranks itself:\n";
  return text + as_typed({{"INSTEP_ROUTE", std::string(name_of(plan.route))}}, {facts.invocation});
}

}  // namespace instep::explain
