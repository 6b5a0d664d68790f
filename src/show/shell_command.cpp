#include "show/shell_command.h"

#include "model/text.h"

namespace instep::show {

std::string to_shell_command(const Facts& facts, const Plan& plan) {
  Command command = plan.attempts.empty()
                        ? Command{{facts.machine.helper}, {}, to_words(plan.orders)}
                        : plan.attempts.front();
  std::vector<std::string> words;
  for (const EnvironmentChange& change : plan.changes) {
    if (!change.value) words.insert(words.end(), {"-u", change.name});
  }
  for (const EnvironmentChange& change : plan.changes) {
    if (change.value) words.push_back(change.name + "=" + *change.value);
  }
  if (!words.empty()) words.insert(words.begin(), "env");
  for (const std::string& word : command.argv) {
    words.push_back(word);
    if (word == facts.machine.helper)
      words.insert(words.end(), command.orders_on_input.begin(), command.orders_on_input.end());
  }
  std::string text = quote(words);
  for (std::size_t i = 0; i < command.files.size(); ++i)
    text += " " + std::to_string(3 + i) + "<<'END OF FILE'";
  // Newer prteruns take only regular files, and since 5.1 bash makes a short here-document a pipe.
  const bool to_prterun = plan.route == Route::vendor && facts.library.family == Family::openmpi &&
                          facts.library.major_version >= 5;
  if (to_prterun && !command.files.empty()) text = "(BASH_COMPAT=50; " + text + ")";
  text += "\n";
  for (const std::string& file : command.files) text += file + "END OF FILE\n";
  return text;
}

}  // namespace instep::show
