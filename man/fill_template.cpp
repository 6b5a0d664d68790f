// fill_template TEMPLATE OUTPUT...: replaces each @NAME@ with text made from the program's tables.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/algorithm/string/replace.hpp>
#include <fstream>
#include <iterator>
#include <map>

#include "model/family_traits.h"
#include "model/limits.h"
#include "model/text.h"
#include "mpi/env/rules.h"
#include "mpi/workarounds.h"
#include "mpirun/cli/option.h"
#include "mpirun/settings/settings.h"

namespace instep::cli {
namespace {

std::string roff(std::string_view text) {
  std::string escaped(text);
  boost::replace_all(escaped, "\\", "\\e");
  boost::replace_all(escaped, "-", "\\-");
  return escaped;
}

std::string bold_list(std::string_view names) {
  return fmt::format("\\fB{}\\fR", fmt::join(split(roff(names), " "), "\\fR, \\fB"));
}

// A sentence a line, short enough for roff's linters.
std::string roff_lines(std::string_view text) {
  std::string lines;
  std::size_t column = 0;
  const std::string escaped = roff(text);
  for (const std::string_view word : split(escaped, " ")) {
    const bool breaks = column > 0 && (column + word.size() > 72 || lines.ends_with('.'));
    if (column > 0) lines += breaks ? '\n' : ' ';
    if (breaks) column = 0;
    if (column == 0 && (word[0] == '.' || word[0] == '\'')) lines += "\\&";
    lines += word;
    column += word.size() + 1;
  }
  return lines + "\n";
}

std::string sentence(std::string_view text) {
  return roff_lines(std::string(text) + (text.ends_with('.') ? "" : "."));
}

std::string libraries(Families families) {
  std::vector<std::string_view> names;
  for (const FamilyTraits& row : family_rows) {
    if (row.lineage != Lineage::none && (families & only(row.family)) != 0)
      names.push_back(row.title);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

std::string manual_options() {
  constexpr std::string_view scopes[] = {"", " (program)", " (leading)"};
  std::string text;
  for (const TopicText& topic : topics()) {
    text += fmt::format(".SS {}\n", topic.title);
    for (const Option& option : options()) {
      if (option.topic != topic.topic) continue;
      text += ".TP\n" + bold_list(option.spellings);
      if (!option.value.empty()) text += fmt::format(" \\fI{}\\fR", roff(option.value));
      text.append(scopes[static_cast<int>(option.scope)]).append("\n") += sentence(option.help);
      if (option.topic == Topic::vendor)
        text += sentence("It works only with " + libraries(option.families));
    }
  }
  return text;
}

std::string manual_implied(std::span<const ImpliedOption> rows, bool names_libraries) {
  std::string text;
  for (const ImpliedOption& row : rows) {
    text += ".TP\n" + bold_list(row.names);
    if (names_libraries && row.families != any_family) text += " (" + libraries(row.families) + ")";
    const std::string_view start = !row.meaning.starts_with('-') ? ""
                                   : row.is_switch()             ? "When true, the same as "
                                                                 : "The same as ";
    text += "\n" + sentence(std::string(start).append(row.meaning));
  }
  return text;
}

std::string manual_rules() {
  const std::map<env::Rule::When, std::string_view> occasions = {
      {env::Rule::When::always, ""},
      {env::Rule::When::through_srun, " when instep runs srun"},
      {env::Rule::When::not_vendor, ", except on the vendor route"},
      {env::Rule::When::not_slurm_pmi2, ", unless Slurm's pmi2 plugin is used"}};
  std::string text;
  for (const env::Rule& rule : env::rules()) {
    text += ".TP\n" + bold_list(rule.pattern) + "\n" +
            sentence(fmt::format("Such a variable is {}, because {}",
                                 rule.action == env::Rule::Action::hide
                                     ? "hidden from srun"
                                     : "removed" + std::string(occasions.at(rule.when)),
                                 rule.reason));
  }
  return text;
}

std::string manual_workarounds() {
  std::string text;
  for (const workarounds::Row& row : workarounds::rows()) {
    text +=
        ".TP\n" + bold_list(row.name) + "\n" +
        roff_lines(fmt::format("instep {}. This is needed because {}.", row.action, row.fault)) +
        (row.report.empty() ? "" : roff_lines("See " + std::string(row.report)));
  }
  return text;
}

std::string manual_setting_variables() {
  std::string text;
  for (const auto& row : instep::settings::setting_keys()) {
    if (row.variable.empty()) continue;
    text += fmt::format(".TP\n.B {}\nSets the key \\fB{}\\fR.\n", row.variable, row.key);
  }
  return text;
}

// One case for each option that has a value, in a shell's own syntax.
std::string shell_cases(fmt::string_view pattern, std::string_view between_names) {
  constexpr std::string_view arities[] = {"none",     "one",  "two",    "pair",
                                          "attached", "word", "number", "ranks"};
  constexpr std::string_view offers[] = {"nothing", "file", "directory", "host", "variable"};
  std::string text;
  for (const Option& option : options()) {
    if (option.arity == Arity::none) continue;
    auto names = split(option.spellings, " ");
    for (std::string_view& name : names) name.remove_prefix(name.find_first_not_of('-'));
    text += fmt::format(fmt::runtime(pattern), fmt::join(names, between_names),
                        arities[static_cast<int>(option.arity)],
                        offers[static_cast<int>(option.offer)], option.choices);
  }
  return text;
}

// One line for each spelling, with its help. Nobody wants a refused option offered.
std::string shell_names(fmt::string_view pattern) {
  std::string text;
  for (const Option& option : options()) {
    if (option.topic == Topic::refused) continue;
    for (const std::string_view name : split(option.spellings, " ")) {
      text += fmt::format(fmt::runtime(pattern), name, quote(option.help));
    }
  }
  return text;
}

std::string grouped(std::size_t number) { return fmt::to_string(fmt::group_digits(number)); }

std::map<std::string, std::string> fillings() {
  return {
      {"VERSION", INSTEP_VERSION},
      {"OPTIONS", manual_options()},
      {"LAUNCHER_PARAMETERS", manual_implied(launcher_parameters(), false)},
      {"LAUNCHER_VARIABLES", manual_implied(launcher_variables(), true)},
      {"SETTING_VARIABLES", manual_setting_variables()},
      {"ENVIRONMENT_RULES", manual_rules()},
      {"WORKAROUNDS", manual_workarounds()},
      {"SH_CASES", shell_cases("    {}) arity={} offer={} choices='{}' ;;\n", " | ")},
      {"FISH_CASES", shell_cases("        case {}\n            printf '%s\\n' {} {} {}\n", " ")},
      {"BASH_NAMES", shell_names("    {0}\n")},
      {"ZSH_NAMES", shell_names("    {}:{}\n")},
      {"FISH_NAMES", shell_names("        {} {} \\\n")},
      {"MOST_RANKS", grouped(limits::ranks)},
      {"MOST_NODES", grouped(limits::nodes)},
      {"MOST_CPUS_PER_NODE", grouped(limits::cpus_per_node)},
      {"MOST_RANKS_PER_NODE", grouped(limits::ranks_per_node)},
      {"MOST_PROGRAMS", grouped(limits::programs)},
      {"MOST_LIST_ITEMS", grouped(limits::list_items)},
      {"MOST_COPIED_MIB", grouped(limits::copied_bytes >> 20)},
      {"MOST_HOST_NAME_BYTES", grouped(limits::host_name_bytes)},
      {"MOST_FILE_MIB", grouped(limits::file_bytes >> 20)},
      {"MOST_LINE_MIB", grouped(limits::whole_line_bytes >> 20)},
  };
}

}  // namespace
}  // namespace instep::cli

int main(int count, char** arguments) {
  std::ifstream source(count > 1 ? arguments[1] : "");
  std::string text(std::istreambuf_iterator<char>(source), {});
  bool succeeded = !text.empty();
  for (const auto& [name, filling] : instep::cli::fillings()) {
    boost::replace_all(text, "@" + name + (filling.ends_with('\n') ? "@\n" : "@"), filling);
  }
  for (int at = 2; at < count; ++at)
    succeeded &= (std::ofstream(arguments[at]) << text).flush().good();
  if (!succeeded)
    fmt::print(stderr, "fill_template: cannot read the template or write its copies\n");
  return succeeded ? 0 : 1;
}
