#include "launch.h"
#include "model/text.h"
#include "mpirun/cli/option.h"

// The first byte picks the launcher. A word of one high byte stands for a row of the option table,
// so that the fuzzer spends its time on the values.
void exercise(std::string_view input) {
  if (input.empty()) return;
  const auto options = instep::cli::options();
  std::vector<std::string> words;
  for (const std::string_view word : instep::split(input.substr(1), " ")) {
    const auto byte = static_cast<unsigned char>(word[0]);
    const bool is_row = word.size() == 1 && byte >= 256 - options.size();
    words.emplace_back(is_row ? options[255 - byte].name() : word == "''" ? "" : word);
  }
  words.emplace_back("./app");
  read_launch(static_cast<unsigned char>(input[0]), words,
              [](const std::string&) { return std::nullopt; });
}
