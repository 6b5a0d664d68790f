#pragma once

#include "mpirun/cli/host_file.h"
#include "mpirun/cli/option.h"

namespace instep::cli {

// Where a choice comes from, strongest first. Two choices contradict only within one source.
enum class Source { command_line, app_file, parameter, environment, tune_file, user_file, implied };

// Who has decided each matter so far.
struct Claim {
  Source source;
  std::string by;
  std::size_t segment = 0;
};

// What has been said of one program, or of them all.
struct ProgramDraft {
  Segment segment;
  std::optional<Inheritance> inheritance;
  std::vector<HostEntry> listed_hosts;
  std::optional<HostFile> host_file;
  std::map<std::string, Claim, std::less<>> claims;
};

// The parts of a line's prefix. The dialect decides how they are written.
struct LineLabel {
  enum class Tag { none, rank, world_and_rank, detailed, full_name };
  Tag tag = Tag::none;
  bool timestamp = false;
  std::optional<std::string> pattern;  // Hydra's: the whole prefix
};

// A Request in the making, which each option's handler adds to.
struct Draft {
  Dialect dialect;
  const MpiLibrary& library;
  const Environment& environment;
  const FileReader& read;

  Request request;
  ProgramDraft common;
  std::vector<ProgramDraft> programs;
  std::vector<Variable> default_variables;  // those that the command line's override
  std::vector<GivenOption> parameters;      // --mca settings that stand for options
  std::vector<std::string> tune_files;
  std::string launcher_kind;  // Hydra's -launcher
  std::string remote_shell;
  std::string remote_shell_arguments;
  LineLabel label;
  bool maps_by_slot = false;  // or by node: a policy that names no part of a node
  bool sequential = false;    // one rank for each line of the host file
  std::optional<RankFile> rank_file;
  ListBudget budget;

  // Of the option that is being applied.
  Source source = Source::command_line;
  const GivenOption* given = nullptr;
  bool in_segment = false;  // false: it is for all programs
  bool segment_has_count = false;
  ProgramDraft* scope = &common;

  // Does the work of an option. An Error from it gets the option's place before it.
  void apply(const GivenOption& option, Source from, const std::function<void()>& work);

  // Does for the option that is being applied what another would do with these values.
  void act_as(std::string_view name, std::vector<std::string> values = {});

  // Makes the option count for all programs if it is in the first segment.
  void widen_if_leading();

  // Whether a stronger source has decided the matter.
  bool overridden(std::string_view matter) const;

  // Decides a matter, unless a stronger source has. Throws if the same source decided otherwise.
  template <typename Field, typename Value>
  void settle(std::string_view matter, Field& field, Value&& value) {
    if (claim(matter, field == value)) field = std::forward<Value>(value);
  }
  bool claim(std::string_view matter, bool agrees);

  // Gives the whole line up to the library's launcher, or refuses it if that lacks the option.
  [[noreturn]] void hand_over(const GivenOption& option, Families families) const;

  // The number that a launcher would read in `text`, with a warning if that leaves something out.
  std::string_view number_in(std::string_view text);

  // The same, as a count. None if it is not above 0, which launchers treat as not given.
  std::optional<int> count_in(std::string_view text, int most);

  // Does the work, or else warns. For a value that the launcher itself never checks.
  void unless_unreadable(const std::function<void()>& work);

  // A variable as the first program will have it.
  std::optional<std::string_view> variable(std::string_view name) const;
};

// Does what the option table says of the option: honours it, hands it on or refuses it.
void apply_option(Draft& draft, const GivenOption& given, Source from);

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
