#include <algorithm>

#include "mpirun/cli/cli.h"
#include "mpirun/cli/option.h"
#include "mpirun/cli/values.h"

namespace instep::cli {
namespace {

// Options come before a program's own arguments, so the first word that matches is the option.
void leave_out(const GivenOption& given, std::vector<std::string>& words) {
  if (!given.origin.empty()) return;
  if (given.option->name() == "--dry-run") {
    const auto typed = std::find_if(words.begin(), words.end(), [&](const std::string& word) {
      return word == given.spelling || word.starts_with(given.spelling + "=");
    });
    if (typed != words.end()) words.erase(typed);
  } else if (given.option->name() == "--topology") {
    const std::string pair[] = {given.spelling, given.values.front()};
    const auto apart = std::search(words.begin(), words.end(), std::begin(pair), std::end(pair));
    const auto joined = std::ranges::find(words, pair[0] + "=" + pair[1]);
    if (joined < apart) {
      words.erase(joined);
    } else if (apart != words.end()) {
      words.erase(apart, apart + 2);
    }
  } else if (given.option->name() == "--runtime-options") {
    const std::string& list = given.values.front();
    const auto start = lower(list).find("donotlaunch");
    const auto typed = std::find_if(words.begin(), words.end(), [&](const std::string& word) {
      return word == list || word == given.spelling + "=" + list;
    });
    if (start == std::string::npos || typed == words.end()) return;
    const auto length = std::min(list.find(',', start), list.size()) - start;
    typed->replace(typed->size() - list.size() + start, length, "donotlaunch=false");
  }
}

}  // namespace

std::vector<std::string> arguments_to_launch(const CommandLine& line) {
  std::vector<std::string> words = line.arguments;
  for (const GivenOption& given : line.shared) leave_out(given, words);
  for (const GivenSegment& segment : line.segments) {
    for (const GivenOption& given : segment.options) leave_out(given, words);
  }
  return words;
}

}  // namespace instep::cli
