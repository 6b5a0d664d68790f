#pragma once

#include <span>

#include "mpirun/cli/draft.h"

// Each TOPIC_options.cpp has the rows of its topic beside what they do. This is what they share.
namespace instep::cli {

using Rows = std::span<const Option>;
using Use = const GivenOption&;

extern const Rows program_rows, host_rows, mapping_rows, binding_rows, environment_rows,
    output_rows, ending_rows;

// Once every option has been applied.
void finish_remote_shell(Draft& draft);
void finish_hosts(Draft&);
void finish_mapping(Draft&);
void finish_console(Draft&);

// binding_options.cpp
Level parse_level(std::string_view word);
Binding parse_binding(std::string_view policy);
void settle_binding(Draft&, const Binding& wanted);
CpuSet as_cpu_set(std::vector<int> cpus, ListBudget& budget);

// intel_pinning.cpp
void bind_by_fields(Draft&, Use);
void bind_by_pin_variables(Draft&);

// environment_options.cpp
void export_variable_list(Draft&, Use);

}  // namespace instep::cli
