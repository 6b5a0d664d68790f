#pragma once

#include "mpirun/cli/draft.h"

// What the rows of the option table and of the variable tables do.
namespace instep::cli {

// program_options.cpp
void set_count(Draft&, const GivenOption&);
void set_directory(Draft&, const GivenOption&);
void add_search_path(Draft&, const GivenOption&);
void set_prefix(Draft&, const GivenOption&);
void set_umask(Draft&, const GivenOption&);
void set_universe_size(Draft&, const GivenOption&);
void set_gpus_in_order(Draft&, const GivenOption&);
void set_gpus_per_rank(Draft&, const GivenOption&);
void refuse_unless_open_mpi5(Draft&, const GivenOption&);

// host_options.cpp
void add_program_hosts(Draft&, const GivenOption&);
void add_launch_hosts(Draft&, const GivenOption&);
void read_host_file(Draft&, const GivenOption&);
void read_machine_file(Draft&, const GivenOption&);
void read_default_host_file(Draft&, const GivenOption&);
void read_machine(Draft&, const GivenOption&);
void read_rank_file(Draft&, const GivenOption&);
void finish_hosts(Draft&);

// mapping_options.cpp
void map_by(Draft&, const GivenOption&);
void map_by_policy(Draft&, std::string_view text);
void map_by_pattern(Draft&, const GivenOption&);
void rank_by(Draft&, const GivenOption&);
void finish_mapping(Draft& draft);
void set_capital_n(Draft&, const GivenOption&);
void set_per_node(Draft&, const GivenOption&);
void set_per_node_wrapping(Draft&, const GivenOption&);
void set_per_socket(Draft&, const GivenOption&);
void set_cpus_per_rank(Draft&, const GivenOption&);
void set_cpu_list(Draft&, const GivenOption&);
void allow_oversubscription(Draft&, const GivenOption&);
void forbid_oversubscription(Draft&, const GivenOption&);
void skip_launch_node(Draft&, const GivenOption&);
void count_hardware_threads(Draft&, const GivenOption&);

// binding_options.cpp
Level parse_level(std::string_view word);
Binding parse_binding(std::string_view policy);
void bind_to(Draft&, const GivenOption&);
void bind_to_policy(Draft&, std::string_view policy);
void settle_binding(Draft&, const Binding& wanted);
CpuSet as_cpu_set(std::vector<int> cpus, ListBudget& budget);
void bind_by_cpu_bind(Draft&, const GivenOption&);
void bind_memory(Draft&, const GivenOption&);
void report_bindings(Draft&, const GivenOption&);

// intel_pinning.cpp
void bind_by_fields(Draft&, const GivenOption&);
void bind_by_pin_variables(Draft&);

// environment_options.cpp
void export_variable(Draft&, const GivenOption&);
void export_variable_list(Draft&, const GivenOption&);
void set_variable(Draft&, const GivenOption&);
void prepend_to_variable(Draft&, const GivenOption&);
void append_to_variable(Draft&, const GivenOption&);
void withhold_variable(Draft&, const GivenOption&);
void preload_ilp64(Draft&, const GivenOption&);
void display_transports(Draft&, const GivenOption&);
void set_parameter(Draft&, const GivenOption&);
void set_pmix_parameter(Draft&, const GivenOption&);
void set_prte_parameter(Draft&, const GivenOption&);
void set_named_parameter(Draft&, std::string_view key, const std::string& value);
void inherit_all(Draft&, const GivenOption&);
void inherit_none(Draft&, const GivenOption&);
void inherit_only(Draft&, const GivenOption&);
void inherit_all_but(Draft&, const GivenOption&);
void set_interface(Draft&, const GivenOption&);
void add_tune_files(Draft&, const GivenOption&);
void pass_on_outside_job(Draft&, const GivenOption&);

// output_options.cpp
void set_input_ranks(Draft&, const GivenOption&);
void tag_output(Draft&, const GivenOption&);
void timestamp_output(Draft&, const GivenOption&);
void set_prefix_pattern(Draft&, std::string_view pattern);
void merge_streams(Draft&, const GivenOption&);
void set_output_filename(Draft&, const GivenOption&);
void set_output_directory(Draft&, const GivenOption&);
void set_output_directives(Draft&, const GivenOption&);
void set_out_pattern(Draft&, const GivenOption&);
void set_err_pattern(Draft&, const GivenOption&);
void set_only_rank(Draft&, const GivenOption&);
void display(Draft&, const GivenOption&);
void display_map(Draft&, const GivenOption&);
void display_allocation(Draft&, const GivenOption&);
void be_quiet(Draft&, const GivenOption&);
void finish_console(Draft&);

// ending_options.cpp
void set_timeout(Draft&, const GivenOption&);
void set_timeout_signal(Draft&, const GivenOption&);
void survive_nonzero_exits(Draft&, const GivenOption&);
void survive_failures(Draft&, const GivenOption&);
void set_summary_file(Draft&, const GivenOption&);
void set_runtime_options(Draft&, const GivenOption&);

}  // namespace instep::cli
