#include <boost/program_options/options_description.hpp>
#include <sstream>

#include "model/family_traits.h"
#include "mpirun/cli/option.h"
#include "mpirun/cli/values.h"

namespace instep::cli {
namespace {

constexpr unsigned screen_columns = 80;

constexpr std::string_view usage =
    "Usage: mpirun [OPTION]... PROGRAM [ARG]... [: [OPTION]... PROGRAM [ARG]...]...\n"
    "Start an MPI program on the tasks of a Slurm job, or on this host.\n";

std::string summary() {
  constexpr std::string_view most_used =
      "-n -ppn --hostfile --map-by --bind-to --gpus-per-rank -x --tag-output --queue --timeout "
      "--stall-timeout --stacks --summary --dry-run --explain --doctor";
  std::string text = std::string(usage) + "\n";
  for (const std::string_view name : split(most_used, " ")) {
    const Option& option = *find_option(name);
    const std::string_view gap = option.arity == Arity::attached ? "" : " ";
    text +=
        fmt::format("  {:<20} {}\n", fmt::format("{}{}{}", name, gap, option.value), option.help);
  }
  std::vector<std::string_view> names;
  for (const TopicText& topic : topics()) {
    if (topic.topic != Topic::refused) names.push_back(topic.name);
  }
  return text +
         fmt::format(
             "\nThe options of the usual launchers all work, with any library. For more, see\n"
             "man mpirun, --help all, --help OPTION, or --help with a topic:\n"
             "{}\n",
             fmt::join(names, " "));
}

std::string option_list(const TopicText& topic, const Option* only_one = nullptr) {
  namespace po = boost::program_options;
  constexpr unsigned description_columns = 50;
  po::options_description list(std::string(topic.title), screen_columns, description_columns);
  for (const Option& option : options()) {
    if (option.topic != topic.topic || (only_one != nullptr && &option != only_one)) continue;
    const auto spellings = split(option.spellings, " ");
    std::string name(spellings[0].substr(spellings[0].find_first_not_of('-')));
    if (name.size() == 1) name.insert(0, ",");
    std::string text(option.help);
    if (spellings.size() > 1) {
      text += fmt::format("\nAlso: {}", fmt::join(spellings.begin() + 1, spellings.end(), " "));
    }
    if (!option.choices.empty()) text += fmt::format("\nValues: {}", option.choices);
    if (option.value.empty()) {
      list.add_options()(name.c_str(), text.c_str());
    } else {
      list.add_options()(name.c_str(),
                         po::value<std::string>()->value_name(std::string(option.value)),
                         text.c_str());
    }
  }
  std::ostringstream text;
  list.print(text, screen_columns - description_columns);
  return text.str();
}

}  // namespace

std::string help_text(std::string_view subject) {
  if (subject.empty()) return summary();
  const std::string name = lower(subject);
  if (name == "all") {
    std::string text = std::string(usage) + "Every option takes one dash or two.\n";
    for (const TopicText& topic : topics()) text += "\n" + option_list(topic);
    return text;
  }
  std::vector<std::string_view> names{"all"};
  for (const TopicText& topic : topics()) {
    if (topic.name == name) return option_list(topic);
    names.push_back(topic.name);
  }
  if (const Option* option = find_option(subject)) {
    return option_list(topics()[static_cast<std::size_t>(option->topic)], option);
  }
  throw Error("there is no help on " + shown(subject), unknown_keyword(subject, names).advice());
}

// Tools choose their options by these words, and take the first library that they see named.
std::string version_text(std::string_view called_as, const MpiLibrary& library) {
  const std::string version = library.version.empty() ? "unknown" : library.version;
  const std::string ours = "instep " INSTEP_VERSION "\n";
  const bool is_open_rte = library.major_version > 0 && library.major_version <= 4 &&
                           called_as != "mpirun" && called_as != "instep";
  const FamilyTraits& traits = traits_of(library.family);
  if (traits.lineage == Lineage::open_mpi) {
    return fmt::format("{} ({}) {}\n\nLauncher: {}", called_as,
                       is_open_rte ? "OpenRTE" : traits.title, version, ours);
  }
  if (traits.dialect == Dialect::hydra) {
    return fmt::format("HYDRA build details:\n    {:<41}{}\n    {:<41}{}\n    {:<41}{}",
                       "Version:", version, "Library:", traits.title, "Launcher:", ours);
  }
  if (traits.dialect == Dialect::intel) {
    return fmt::format("Intel(R) MPI Library for Linux* OS, Version {}\nLauncher: {}", version,
                       ours);
  }
  return ours;
}

}  // namespace instep::cli
