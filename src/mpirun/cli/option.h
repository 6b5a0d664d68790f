#pragma once

#include <span>

#include "mpirun/cli/cli.h"

namespace instep::cli {

struct Draft;

// Gives an option its meaning. An Error from it gets the option's place before it.
using Handler = void (*)(Draft&, const GivenOption&);

// A spelling has one arity in all dialects. Where launchers disagree, the next word's shape
// decides.
enum class Arity {
  none,
  one,
  two,
  pair_or_assignment,  // NAME VALUE, or NAME=VALUE
  attached,            // a value only after a sign: --dry-run=json
  word_if_any,
  number_if_any,
  ranks_if_any,  // all, none, or numbers and ranges
};

enum class Scope {
  launch,
  program,  // the program whose segment it is in
  leading,  // every program if it is in the first segment, else its own
};

enum class Topic {
  programs,
  hosts,
  placement,
  environment,
  output,
  ending,
  instep,
  ignored,  // from here on, instep does not honour the option itself
  vendor,
  refused,
};

// What a shell offers for the value, besides the option's `choices`.
enum class Offer { nothing, file, directory, host, variable };

// A set of MPI families.
using Families = unsigned;
constexpr Families only(Family family) { return 1U << static_cast<unsigned>(family); }
constexpr Families open_mpi = only(Family::openmpi);
constexpr Families intel_mpi = only(Family::intel);
constexpr Families mpich_hydra = only(Family::mpich) | only(Family::mvapich);
constexpr Families any_hydra = mpich_hydra | intel_mpi;
constexpr Families any_family = ~0U;

struct Option {
  std::string_view spellings;  // the usual one first. Each takes any number of dashes.
  std::string_view value;      // what the help calls its values
  std::string_view help;       // for a refused option, the reason and what to do
  Handler apply = nullptr;     // none: scan() or read_settings() acts on it, or nothing does
  Scope scope = Scope::launch;
  Offer offer = Offer::nothing;
  std::string_view choices;
  Arity arity = value.empty() ? Arity::none : Arity::one;
  Families families = 0;  // whose launchers are handed it
  Topic topic = Topic::programs;

  constexpr std::string_view name() const { return spellings.substr(0, spellings.find(' ')); }

  // Whether its name is among these, which spaces separate.
  bool is(std::string_view names) const { return is_among(name(), names); }
};

struct TopicText {
  Topic topic;
  std::string_view name;  // what --help takes
  std::string_view title;
};

std::span<const Option> options();
std::span<const TopicText> topics();

// By any spelling and with any dashes; in any case if it has more than one letter.
const Option* find_option(std::string_view spelling);

// Whether any of the options has one of these names, which spaces separate.
inline bool has_option(const std::vector<GivenOption>& all, std::string_view names) {
  return std::ranges::any_of(all,
                             [&](const GivenOption& given) { return given.option->is(names); });
}

// The option as a message shows it: "app.txt:3: -np four".
std::string describe(const GivenOption& given);

// A variable or an MCA parameter that a library's launcher reads as an option. Nothing else would
// read it, so it would otherwise be lost.
struct ImpliedOption {
  std::string_view names;
  std::string_view meaning;      // the option, or for the manual what `apply` does
  Families families = open_mpi;  // the libraries under which the variable counts
  Handler apply = nullptr;

  // Whether it stands for an option with no value, and so is true or false.
  bool is_switch() const { return apply == nullptr && find_option(meaning)->arity == Arity::none; }
};

// Given by --mca, as OMPI_MCA_NAME or PRTE_MCA_NAME, or in a parameter file.
std::span<const ImpliedOption> launcher_parameters();
std::span<const ImpliedOption> launcher_variables();

const ImpliedOption* find_parameter(std::string_view name);

// After the command line: its parameters and tune files, the environment, the user's own files.
void apply_implied_options(Draft& draft);

}  // namespace instep::cli
