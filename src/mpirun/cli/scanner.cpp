#include "mpirun/cli/scanner.h"

#include <boost/algorithm/string/replace.hpp>

#include "mpirun/cli/option.h"
#include "mpirun/cli/text_file.h"
#include "mpirun/cli/values.h"

namespace instep::cli {
namespace {

// What word processors and web pages make of a hyphen: U+2010 to U+2015, and the minus sign.
constexpr std::string_view long_dashes = "\u2010 \u2011 \u2012 \u2013 \u2014 \u2015 \u2212";

bool looks_like_option(std::string_view word) {
  return word.size() > 1 && (word[0] == '-' || starts_with_any(word, long_dashes));
}

Error unknown_option(std::string_view spelling) {
  std::string plain(spelling);
  for (const std::string_view dash : split(long_dashes, " ")) boost::replace_all(plain, dash, "-");
  if (plain != spelling) {
    return Error(fmt::format("{} has a long dash, as pasted from a document", shown(spelling)),
                 fmt::format("type it with a plain hyphen: {}", shown(plain)));
  }
  const std::string what = "unknown option " + shown(spelling);
  if (spelling.find_first_of(" \t") != std::string_view::npos || contains(spelling, "\u00a0")) {
    return Error(what, "it has a space inside: give the option and its value as two words");
  }
  const auto digit = spelling.find_first_of("0123456789");
  if (digit != std::string_view::npos && find_option(spelling.substr(0, digit)) != nullptr) {
    return Error(what, fmt::format("did you mean {} {}?", spelling.substr(0, digit),
                                   shown(spelling.substr(digit))));
  }
  std::vector<std::string_view> known;
  for (const Option& option : options()) append(known, split(option.spellings, " "));
  const auto guess = nearest(spelling, known);
  return Error(what, (guess ? fmt::format("did you mean {}? --help all lists every option", *guess)
                            : "--help all lists every option; --srun-arg passes one to srun") +
                         "\nif the library's own launcher has it, INSTEP_BYPASS=1 runs that");
}

bool is_rank_list(std::string_view word) {
  return word == "all" || word == "none" ||
         (!word.starts_with('-') &&
          word.find_first_not_of("0123456789,-") == std::string_view::npos);
}

// How many values the option has in all, given the first word that could be one.
std::size_t value_count(Arity arity, const std::string* first, bool is_attached) {
  switch (arity) {
    case Arity::none:
      return 0;
    case Arity::one:
      return 1;
    case Arity::two:
      return 2;
    case Arity::pair_or_assignment:
      return first != nullptr && first->find('=') != std::string::npos ? 1 : 2;
    case Arity::attached:
      return is_attached;
    case Arity::word_if_any:
      return first != nullptr;
    case Arity::number_if_any:
      return is_attached || (first != nullptr && to_integer(*first));
    case Arity::ranks_if_any:
      return is_attached || (first != nullptr && is_rank_list(*first));
  }
  return 0;
}

// getopt_long takes the start of a name, if no other name starts so.
const Option* option_begun_by(std::string_view spelling) {
  const std::string start = "--" + std::string(spelling.substr(spelling.starts_with("--") ? 2 : 1));
  const Option* found = nullptr;
  for (const Option& option : options()) {
    if (option.topic == Topic::instep || option.name() == "--gpus-per-rank") continue;
    for (const std::string_view name : split(option.spellings, " ")) {
      if (!name.starts_with(start)) continue;
      if (found != nullptr && found != &option) return nullptr;
      found = &option;
    }
  }
  return found;
}

// What a dialect's launcher makes of a spelling that is not in the table.
const Option* find_loosely(std::string_view spelling, Dialect dialect) {
  if (!spelling.starts_with('-')) return nullptr;
  if (dialect == Dialect::openmpi5 || dialect == Dialect::rsh)
    return spelling.size() > 3 ? option_begun_by(spelling) : nullptr;
  if (dialect != Dialect::openmpi4) return find_option(lower(spelling));
  // Letters may be joined, as in -qn 2. Those with no value only make it say less or more.
  const bool is_joined = spelling.find_first_not_of("dqv", 1) >= spelling.size() - 1;
  return is_joined ? find_option(spelling.substr(spelling.size() - 1)) : nullptr;
}

GivenOption take_option(Words& words, const std::string& origin) {
  const Assignment word = cut_assignment(words.front());
  words = words.subspan(1);
  const Option* option = word.name[0] == '-' ? find_option(word.name) : nullptr;
  for (const Dialect dialect : {Dialect::hydra, Dialect::openmpi5, Dialect::openmpi4}) {
    if (option == nullptr) option = find_loosely(word.name, dialect);
  }
  if (option == nullptr) throw unknown_option(word.name);
  GivenOption given{option, std::string(word.name), {}, origin};
  if (word.value) given.values.emplace_back(*word.value);

  // Hydra's way of asking about one option.
  const Option* help = find_option("--help");
  if (words.size() == 1 && !option->value.empty() && given.values.empty() &&
      words[0].starts_with('-') && find_option(words[0]) == help) {
    words = {};
    return {help, "--help", {given.spelling}, origin};
  }

  const std::string* first = word.value ? &given.values[0] : words.empty() ? nullptr : &words[0];
  const std::size_t count = value_count(option->arity, first, word.value.has_value());
  if (given.values.size() > count) throw Error(given.spelling + " takes no value");
  const std::size_t missing = count - given.values.size();
  if (missing > words.size()) {
    throw Error(fmt::format("{} needs {}", given.spelling, counted(count, "value")),
                fmt::format("write it as {} {}", given.spelling, option->value));
  }
  given.values.insert(given.values.end(), words.begin(), words.begin() + missing);
  words = words.subspan(missing);
  return given;
}

bool exists(const std::string& path, const FileReader& read) {
  try {
    return read && read(path);
  } catch (const Error&) {
    return true;  // though it cannot be read
  }
}

// T=300/app looks like an assignment, and parameter sweeps name their directories so.
bool is_path_of_program(Words words, const std::vector<GivenOption>& options,
                        const FileReader& read) {
  const std::string& word = words.front();
  if (!contains(word, '/')) return false;
  if (words.size() == 1 || words[1] == ":" || exists(word, read)) return true;
  return std::ranges::any_of(options, [&](const GivenOption& given) {
    return given.option->offer == Offer::directory && exists(given.values[0] + "/" + word, read);
  });
}

std::vector<GivenOption> take_options(Words& words, const std::string& origin,
                                      bool is_mpirun_rsh = false) {
  std::vector<GivenOption> taken;
  while (!words.empty() && looks_like_option(words.front())) {
    if (words.front() == "--") {
      words = words.subspan(1);
      break;
    }
    if (is_mpirun_rsh && words.front() == "-rsh") {  // Intel's option of that name has a value
      words = words.subspan(1);
    } else {
      taken.push_back(take_option(words, origin));
    }
  }
  return taken;
}

// Takes NAME=value words off the front, as options that set them.
void take_assignments(Words& words, const std::string& origin, const FileReader& read,
                      std::vector<GivenOption>& options) {
  for (; !words.empty(); words = words.subspan(1)) {
    const Assignment variable = cut_assignment(words.front());
    if (!variable.value || !is_variable_name(variable.name)) return;
    if (is_path_of_program(words, options, read)) return;
    options.push_back({find_option("-env"), "-env", {words.front()}, origin});
  }
}

// The line's arguments, less the options for which `drops` is true. It may change their values.
template <typename Drops>
std::vector<std::string> arguments_without(const CommandLine& line, Drops drops) {
  std::vector<std::string> kept;
  for (LinePart& part : cut_line(line.called_as, line.arguments)) {
    const std::vector<std::string> typed = part.given.values;
    if (part.given.option != nullptr && drops(part.given)) continue;
    if (part.given.values != typed) {
      kept.push_back(part.given.spelling + "=" + part.given.values[0]);
    } else {
      append(kept, part.words);
    }
  }
  return kept;
}

// No launcher has it. A row's later spellings are theirs, as --do-not-launch is.
bool is_own(const GivenOption& given) {
  const Option& option = *given.option;
  const bool only_ours = option.topic == Topic::instep
                             ? !option.is("--help --version")
                             : option.is(
                                   "--summary --summary-file --stall-timeout --grace "
                                   "--crash-frames --gpus-per-rank --torch-env");
  return only_ours && split(lower(given.spelling), "-") == split(option.name(), "-");
}

}  // namespace

std::vector<LinePart> cut_line(std::string_view called_as, Words words) {
  std::vector<LinePart> parts;
  while (!words.empty()) {
    LinePart part{words.first(1), looks_like_option(words[0]) && words[0] != "--"};
    if (!part.is_option) {
      part.words = words.first(
          std::min(std::ranges::find(words, ":") - words.begin() + 1, std::ssize(words)));
    } else if (called_as == "mpirun_rsh" && words[0] == "-rsh") {
      part.given = {find_option("-ssh"), words[0]};
    } else {
      try {
        Words rest = words;
        part.given = take_option(rest, "");
        part.words = words.first(words.size() - rest.size());
      } catch (const Error&) {  // how many values it has is not known
      }
    }
    words = words.subspan(part.words.size());
    parts.push_back(std::move(part));
  }
  return parts;
}

std::vector<GivenOption> take_own_options(std::string_view called_as,
                                          std::vector<std::string>& arguments) {
  std::vector<GivenOption> own;
  arguments = arguments_without({.called_as = std::string(called_as), .arguments = arguments},
                                [&](const GivenOption& given) {
                                  if (is_own(given)) own.push_back(given);
                                  return is_own(given);
                                });
  return own;
}

void check_spelling(const GivenOption& given, Dialect dialect) {
  if (!given.spelling.starts_with('-') || find_option(given.spelling) != nullptr) return;
  if (find_loosely(given.spelling, dialect) != given.option) throw unknown_option(given.spelling);
}

std::vector<GivenOption> scan_options(Words words, const std::string& origin) {
  auto taken = take_options(words, origin);
  if (!words.empty()) throw Error(fmt::format("{} is not an option", shown(words.front())));
  return taken;
}

// It has hosts if no file names them and there is a word for each rank before the program.
GivenSegment scan_rsh(Words words, const FileReader& read) {
  GivenSegment segment{take_options(words, "", true), {}};
  long long count = 0;
  bool has_hosts = false;
  for (const GivenOption& given : segment.options) {
    if (given.option->is("-n")) count = to_integer(given.values[0]).value_or(0);
    has_hosts |= given.option->topic == Topic::hosts && given.option->offer != Offer::nothing;
  }
  const auto could_be_host = [](const std::string& word) {
    return !word.starts_with('-') && word.find_first_of("/=") == std::string::npos;
  };
  if (!has_hosts && count > 0 && count < std::ssize(words) &&
      std::all_of(words.begin(), words.begin() + count, could_be_host)) {
    const std::string list = join(words.first(count), ",");
    segment.options.push_back({find_option("-hosts"), "the host list", {list}, ""});
    words = words.subspan(count);
  }
  take_assignments(words, "", read, segment.options);
  segment.argv.assign(words.begin(), words.end());
  return segment;
}

void scan_segments(Words words, const std::string& origin, const FileReader& read,
                   std::vector<GivenSegment>& segments) {
  while (!words.empty()) {
    check_program_count(segments.size() + 1);
    GivenSegment segment{take_options(words, origin), {}};
    take_assignments(words, origin, read, segment.options);
    const auto colon = std::ranges::find(words, ":");
    segment.argv.assign(words.begin(), colon);
    words = words.subspan(std::min(words.size(), segment.argv.size() + 1));
    if (!segment.options.empty() || !segment.argv.empty()) segments.push_back(std::move(segment));
  }
}

std::vector<std::string> arguments_for_launcher(const CommandLine& line) {
  return arguments_without(line, [](const GivenOption& given) {
    return given.option->topic == Topic::instep || is_own(given);
  });
}

std::vector<std::string> arguments_to_launch(const CommandLine& line) {
  return arguments_without(line, [](GivenOption& given) {
    if (given.option->is("--runtime-options")) {
      auto items = split(given.values[0], ",");
      std::erase_if(items, [](auto item) { return lower(item).starts_with("donotlaunch"); });
      given.values[0] = join(items, ",");
    }
    return given.option->is("--dry-run --topology --report");
  });
}

}  // namespace instep::cli
