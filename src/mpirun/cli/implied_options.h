#pragma once

#include <span>
#include <string_view>

#include "mpirun/cli/option.h"

// Variables and MCA parameters that a library's launcher reads as options. Nothing else would read
// them, so without these tables they would be lost without a word.
namespace instep::cli {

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
