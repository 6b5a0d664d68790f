#pragma once

#include "model/error.h"
#include "model/request.h"

// A command line is read in two passes. Its dialect depends on the program's MPI library, and
// finding the program needs only each option's arity. So scan() cuts the words up in the union of
// all dialects, and interpret() gives them their meaning once the library is known.
namespace instep::cli {

// A whole file, or none if it does not exist.
using FileReader = std::function<std::optional<std::string>(const std::string& path)>;

enum class Action { launch, dry_run, dry_run_json, doctor, list_ranks, stacks, help, version };

struct Option;

// One use of an option.
struct GivenOption {
  const Option* option = nullptr;
  std::string spelling;  // as typed, or the variable that stands for the option
  std::vector<std::string> values;
  std::string origin;  // "app.txt:3"; empty: the command line
};

struct GivenSegment {
  std::vector<GivenOption> options;
  std::vector<std::string> argv;
};

struct CommandLine {
  Action action = Action::launch;
  bool explain = false;
  bool verbose = false;
  bool json = false;
  std::string topology_file;
  std::string report_file;
  std::string replay_file;
  std::string help_topic;
  std::string job;  // the one whose ranks or stacks are asked for
  std::string called_as;
  std::vector<std::string> arguments;  // as typed
  std::vector<GivenOption> shared;     // given beside an app file, for all its programs
  std::vector<GivenSegment> segments;
};

template <typename Visit>
void for_each_option(const CommandLine& line, Visit visit) {
  std::ranges::for_each(line.shared, visit);
  for (const GivenSegment& segment : line.segments) std::ranges::for_each(segment.options, visit);
}

// `called_as` is the base name of argv[0], and `arguments` are the words after it.
CommandLine scan(std::string_view called_as, const std::vector<std::string>& arguments,
                 const Environment& environment, const FileReader& read);

// The arguments of a dry run, without the options that make it one.
std::vector<std::string> arguments_to_launch(const CommandLine& line);

// Enough of each program to find its library: argv, directory, search_path, prefix and variables.
std::vector<Segment> programs_of(const CommandLine& line);

// By the name where only one launcher has it, else by the library.
Dialect dialect_of(std::string_view called_as, const MpiLibrary& library);

// How an option's handler says that only the library's launcher can run the line.
class NeedsLauncher : public Error {
 public:
  explicit NeedsLauncher(const std::string& option)
      : Error("only the library's own launcher can honour " + option) {}
};

// The line's arguments, less the options that are instep's own.
std::vector<std::string> arguments_for_launcher(const CommandLine& line);

// Takes the options that no launcher has out of any line, even one that scan() refuses.
std::vector<GivenOption> take_own_options(std::string_view called_as,
                                          std::vector<std::string>& arguments);

// Throws NeedsLauncher, or another Error.
Request interpret(const CommandLine& line, Dialect dialect, const MpiLibrary& library,
                  const Environment& environment, const FileReader& read);

std::string help_text(std::string_view subject);
std::string version_text(std::string_view called_as, const MpiLibrary& library);

}  // namespace instep::cli
