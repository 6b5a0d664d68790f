#include "model/family_traits.h"
#include "mpirun/cli/draft.h"
#include "mpirun/cli/scanner.h"

namespace instep::cli {
namespace {

bool adds_up(const Option& option) {
  return option.arity != Arity::one || option.topic >= Topic::ignored ||
         option.is(
             "--path -gpath --host -hosts -x --unset-env --tune --output --display "
             "--runtime-options");
}

// Of an option that is given twice, launchers take the last. Open MPI 5 takes a program's first
// count and directory, and MPICH's refuses the pair.
void apply_options(const std::vector<GivenOption>& all, Draft& draft, std::string_view wanted) {
  const Dialect dialect = draft.dialect;
  std::map<std::pair<const Option*, bool>, const GivenOption*> winners;
  const auto key = [](const GivenOption& given) {
    return std::pair(given.option, given.origin.empty());
  };
  for (const GivenOption& given : all) {
    if (dialect == Dialect::hydra || adds_up(*given.option)) continue;
    const GivenOption*& winner = winners[key(given)];
    const bool first_wins = dialect == Dialect::openmpi5 && given.option->scope == Scope::program;
    if (winner == nullptr || !first_wins) winner = &given;
  }
  for (const GivenOption& given : all) {
    const auto winner = winners.find(key(given));
    if (winner != winners.end() && winner->second != &given) continue;
    if (!wanted.empty() && !given.option->is(wanted)) continue;
    apply_option(draft, given, given.origin.empty() ? Source::command_line : Source::app_file);
  }
}

// If `wanted` names any options, the others are skipped.
void apply_command_line(const CommandLine& line, Draft& draft, std::string_view wanted = "") {
  apply_options(line.shared, draft, wanted);
  draft.programs.reserve(line.segments.size());
  for (const GivenSegment& segment : line.segments) {
    draft.programs.emplace_back().segment.argv = segment.argv;
    draft.in_segment = true;
    draft.segment_has_count = has_option(segment.options, "-n");
    apply_options(segment.options, draft, wanted);
    draft.programs.back().claims.clear();
  }
}

// What is said of all programs is copied into each, so a huge command line could square itself.
void check_copies(const Draft& draft) {
  const Segment& common = draft.common.segment;
  std::size_t bytes = common.directory.size() + common.prefix.size();
  for (const Variable& variable : common.variables) {
    bytes += sizeof variable + variable.name.size() + (variable.value ? variable.value->size() : 0);
  }
  for (const std::string& directory : common.search_path)
    bytes += sizeof(std::string) + directory.size();
  if (draft.common.inheritance) {
    for (const std::string& name : draft.common.inheritance->names)
      bytes += sizeof(std::string) + name.size();
  }
  if (bytes * draft.programs.size() > limits::copied_bytes) {
    throw Error(fmt::format("{} programs that share {} bytes of variables are too many",
                            draft.programs.size(), bytes),
                "export the variables before the launch; ranks inherit them");
  }
}

void finish_programs(Draft& draft) {
  Segment& common = draft.common.segment;
  common.variables.insert(common.variables.begin(), draft.default_variables.begin(),
                          draft.default_variables.end());
  check_copies(draft);
  long long ranks = 0;
  draft.request.segments.reserve(draft.programs.size());
  for (ProgramDraft& program : draft.programs) {
    Segment& own = draft.request.segments.emplace_back(std::move(program.segment));
    if (!own.count) own.count = common.count;
    if (!own.umask) own.umask = common.umask;
    if (own.directory.empty()) own.directory = common.directory;
    if (own.prefix.empty()) own.prefix = common.prefix;
    append(own.search_path, common.search_path);
    own.variables.insert(own.variables.begin(), common.variables.begin(), common.variables.end());
    const auto& inheritance = program.inheritance ? program.inheritance : draft.common.inheritance;
    if (inheritance) own.inheritance = *inheritance;
    ranks += own.count.value_or(0);
  }
  if (ranks > limits::ranks) {
    throw Error(
        fmt::format("the programs have {} ranks together; the limit is {}", ranks, limits::ranks));
  }
}

// What the line says of its programs by the `wanted` options alone.
std::vector<Segment> read_programs(const CommandLine& line, Dialect dialect,
                                   std::string_view wanted) {
  const MpiLibrary unknown;
  const Environment nothing;
  const FileReader no_files;
  Draft draft{dialect, unknown, nothing, no_files};
  apply_command_line(line, draft, wanted);
  finish_programs(draft);
  return std::move(draft.request.segments);
}

}  // namespace

Dialect dialect_of(std::string_view called_as, const MpiLibrary& library) {
  if (called_as == "orterun") return Dialect::openmpi4;
  if (called_as == "prterun") return Dialect::openmpi5;
  if (called_as == "mpirun_rsh") return Dialect::rsh;
  const FamilyTraits& traits = traits_of(library.family);
  // Intel's launcher is called mpiexec.hydra too.
  if (traits.lineage == Lineage::hydra) return traits.dialect;
  if (called_as == "mpiexec.hydra") return Dialect::hydra;
  return library.major_version >= 5 ? Dialect::openmpi5 : Dialect::openmpi4;
}

std::vector<Segment> programs_of(const CommandLine& line) {
  return read_programs(line, dialect_of(line.called_as, {}),
                       "--wdir -gwdir --path -gpath --prefix -x -env -genv");
}

Request interpret(const CommandLine& line, Dialect dialect, const MpiLibrary& library,
                  const Environment& environment, const FileReader& read) {
  Draft draft{dialect, library, environment, read};
  draft.request.dialect = dialect;
  // First, since the rest of a line that is handed over is not for us to judge.
  for_each_option(line, [&](const GivenOption& given) {
    check_spelling(given, dialect);
    if (given.option->topic == Topic::vendor) draft.hand_over(given, given.option->families);
  });
  read_programs(line, dialect, "-n");  // checks the counts before the hosts, which may take seconds
  apply_command_line(line, draft);
  apply_implied_options(draft);
  finish_programs(draft);
  finish_hosts(draft);
  finish_remote_shell(draft);
  finish_mapping(draft);
  finish_console(draft);
  return std::move(draft.request);
}

}  // namespace instep::cli
