#include <iterator>

#include "mpirun/cli/option.h"
#include "mpirun/cli/scanner.h"
#include "mpirun/cli/text_file.h"
#include "mpirun/cli/values.h"

namespace instep::cli {
namespace {

constexpr std::string_view app_file_options = "--app -configfile -config";

Error missing_program(const GivenSegment& segment) {
  if (segment.options.empty() || segment.options.back().values.empty()) {
    return Error("no program to run", "write it after the options: mpirun -n 4 ./app");
  }
  const GivenOption& last = segment.options.back();
  return Error("no program to run", fmt::format("{} was taken as the value of {}",
                                                shown(last.values.back()), last.spelling));
}

// Open MPI's // comments. A word that goes on like a path is not one.
void drop_slash_comment(std::vector<std::string>& words) {
  const auto starts_comment = [&](const std::string& word) {
    return word.starts_with("//") &&
           (&word == words.data() || word.find('/', 2) == std::string::npos);
  };
  words.erase(std::ranges::find_if(words, starts_comment), words.end());
}

// A line is a segment. A line of options alone is for all the programs.
void read_app_file(const GivenOption& naming, const FileReader& read, CommandLine& line) {
  const std::string& path = naming.values[0];
  const bool is_open_mpi = naming.option->is("--app");
  std::vector<std::string> words;
  std::string start;
  const auto end_segment = [&] {
    const auto colon = std::ranges::find(words, ":");
    if (naming.option->is("-config") && colon != words.end()) words.erase(colon);
    std::size_t at = line.segments.size();
    scan_segments(words, start, read, line.segments);
    words.clear();
    for (; at < line.segments.size(); ++at) {
      GivenSegment& segment = line.segments[at];
      if (has_option(segment.options, app_file_options)) {
        throw Error("one app file cannot name another");
      }
      if (!segment.argv.empty()) continue;
      if (has_option(segment.options, "-n") || at + 1 < line.segments.size())
        throw missing_program(segment);
      append(line.shared, segment.options);
      line.segments.pop_back();
    }
  };
  const auto read_line = [&](std::string_view text, const std::string& origin) {
    if (words.empty()) start = origin;
    auto more = words_of(text, is_open_mpi ? Quotes::literal : Quotes::group);
    if (is_open_mpi) drop_slash_comment(more);
    const bool continues = !more.empty() && more.back() == "\\";
    std::move(more.begin(), more.end() - continues, std::back_inserter(words));
    if (!continues) end_segment();
  };
  const std::string text = read_required(read, path, "app file");
  locating_errors([&] { return path; }, [&] { check_size_of_app_file(text); });
  for_each_line(path, text, read_line);
  locating_errors([&] { return start; }, end_segment);
}

void expand_app_file(CommandLine& line, const FileReader& read) {
  std::optional<GivenOption> naming;
  for_each_option(line, [&](const GivenOption& given) {
    if (!given.option->is(app_file_options)) return;
    if (naming) {
      throw Error(fmt::format("{} contradicts {}", describe(given), describe(*naming)),
                  "a launch has one app file");
    }
    naming = given;
  });
  if (!naming) return;
  std::vector<GivenSegment> typed = std::exchange(line.segments, {});
  const bool has_program =
      std::ranges::any_of(typed, [](const GivenSegment& s) { return !s.argv.empty(); });
  if (!has_program) {
    for (GivenSegment& segment : typed) append(line.shared, segment.options);
  }
  read_app_file(*naming, read, line);
  if (has_program && !line.segments.empty()) {
    throw Error(fmt::format("both the command line and {} name programs", shown(naming->values[0])),
                "put them all in one place");
  }
  if (has_program) line.segments = std::move(typed);
  if (line.segments.empty()) {
    throw Error(fmt::format("the app file {} names no program", shown(naming->values[0])),
                "give each program a line, such as: -n 4 ./app");
  }
}

// As squeue prints it: 4711, an array's 4711_3, or a heterogeneous job's 4711+1.
bool is_job_id(std::string_view text) {
  const auto is_number = [](std::string_view part) { return to_integer(part) >= 0; };
  const auto sign = text.find_first_of("_+");
  return is_number(text.substr(0, sign)) &&
         (sign == std::string_view::npos || is_number(text.substr(sign + 1)));
}

void note_job(const GivenOption& given, CommandLine& line) {
  if (!line.job.empty()) throw Error("give one job, to either --stacks or --list-ranks");
  line.job = trim(given.values[0]);
  if (!is_job_id(line.job)) {
    throw Error(describe(given) + ": this is not a job's id", "squeue --me lists your jobs");
  }
}

void check_inspection(const CommandLine& line) {
  if (line.action >= Action::help) return;
  if (!line.topology_file.empty() && line.action != Action::dry_run &&
      line.action != Action::dry_run_json) {
    throw Error("--topology goes with --dry-run", "a launch reads each node's own topology");
  }
  if (!line.report_file.empty() && (line.action >= Action::doctor || !line.replay_file.empty()))
    throw Error("--report goes with a launch or a dry run");
  if (!line.replay_file.empty() &&
      (line.action >= Action::doctor || !line.segments.empty() || !line.topology_file.empty() ||
       !std::ranges::all_of(line.shared, [](const GivenOption& given) {
         return given.option->is("--replay --dry-run --explain --verbose");
       }))) {
    throw Error("--replay takes its line from the report",
                "it goes with --dry-run=json and --explain alone");
  }
  if (line.json && line.job.empty()) {
    throw Error("--json goes with --stacks or --list-ranks",
                "for a launch there are --dry-run=json and --summary-file");
  }
  if (!line.job.empty() && !line.segments.empty()) {
    throw Error("--stacks and --list-ranks look at a running job, and start no program",
                "for a launch there are --stall-timeout, and --timeout with --get-stack-traces");
  }
}

void note_action(const GivenOption& given, CommandLine& line) {
  static constexpr Keyword<Action> formats[] = {{"text", Action::dry_run},
                                                {"json", Action::dry_run_json}};
  Action action = Action::launch;
  const std::string value = given.values.empty() ? "" : given.values[0];
  if (given.option->is("--explain")) {
    line.explain = true;
  } else if (given.option->is("--topology --report --replay") && value.empty()) {
    throw Error(describe(given) + ": the file's name is empty");
  } else if (given.option->is("--topology")) {
    line.explain = true;
    line.topology_file = value;
  } else if (given.option->is("--report")) {
    line.report_file = value;
  } else if (given.option->is("--replay")) {
    line.replay_file = value;
    action = Action::dry_run;
  } else if (given.option->is("--dry-run")) {
    locating_errors([&] { return given.spelling; },
                    [&] { action = parse_keyword(value.empty() ? "text" : value, formats); });
  } else if (given.option->is("--runtime-options")) {
    const std::string all = lower(value);
    for (const std::string_view item : split(all, ",")) {
      if (item == "donotlaunch" || item == "donotlaunch=true") action = Action::dry_run;
    }
  } else if (given.option->is("--doctor")) {
    action = Action::doctor;
  } else if (given.option->is("--stacks --list-ranks")) {
    action = given.option->is("--stacks") ? Action::stacks : Action::list_ranks;
    note_job(given, line);
  } else if (given.option->is("--summarize-record --make-prefix")) {
    throw Error(given.spelling + " comes first, and takes only paths");
  } else if (given.option->is("--json")) {
    line.json = true;
  } else if (given.option->is("--help")) {
    action = Action::help;
    line.help_topic = value;
  } else if (given.option->is("--version") ||
             (given.option->is("--verbose") && line.called_as == "mpirun_rsh" &&
              given.spelling == "-v")) {
    action = Action::version;
  } else if (given.option->is("--verbose")) {
    line.verbose = true;
  } else if (given.option->is("--self-test")) {
    throw Error("--self-test must be the first argument",
                "instep --self-test [--junit FILE] [SBATCH_OPTION]...");
  }
  line.action = std::max(line.action, action);
}

bool has_bypassing_option(const CommandLine& line) {
  return line.segments.size() == 1 &&
         std::ranges::any_of(line.segments[0].options, [](const GivenOption& given) {
           return given.option->topic == Topic::vendor;
         });
}

}  // namespace

CommandLine scan(std::string_view called_as, const std::vector<std::string>& arguments,
                 const Environment&, const FileReader& read) {
  CommandLine line{.called_as = std::string(called_as), .arguments = arguments};
  if (called_as == "mpirun_rsh") {
    line.segments.push_back(scan_rsh(arguments, read));
  } else {
    scan_segments(arguments, "", read, line.segments);
  }
  expand_app_file(line, read);
  for_each_option(line, [&](const GivenOption& given) { note_action(given, line); });

  const bool needs_program =
      line.action < Action::doctor && line.replay_file.empty() && !has_bypassing_option(line);
  if (!needs_program && line.segments.size() == 1 && line.segments[0].argv.empty()) {
    append(line.shared, line.segments[0].options);
    line.segments.clear();
  }
  check_inspection(line);
  if (line.segments.empty() && needs_program) throw missing_program({});
  for (const GivenSegment& segment : line.segments) {
    if (segment.argv.empty()) throw missing_program(segment);
    if (segment.argv[0].empty()) {
      throw Error("the program's name is empty", "is a variable in the command unset?");
    }
  }
  return line;
}

}  // namespace instep::cli
