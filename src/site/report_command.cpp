#include "site/report_command.h"

#include <unistd.h>

#include "mpirun/cli/values.h"
#include "mpirun/explain/explain.h"
#include "os/files.h"
#include "os/installation.h"
#include "os/report.h"
#include "os/streams.h"

namespace instep::site {
namespace {

replay::Report read_report(const std::string& path) {
  const auto text = os::read_file(path);
  if (!text) throw Error("there is no report " + quote(path), "mpirun --report FILE writes one");
  try {
    return replay::from_text(*text);
  } catch (const Error& error) {
    throw Error(quote(path) + " " + error.what(), error.advice());
  }
}

}  // namespace

Reporter::Reporter(std::string_view called_as, const std::vector<std::string>& arguments,
                   const Environment& environment, cli::FileReader read)
    : read_(std::move(read)) {
  report_.command = arguments;
  report_.command.emplace(report_.command.begin(), called_as);
  // A line that scan() refuses gets its report too.
  std::vector<std::string> rest = arguments;
  for (const cli::GivenOption& given : cli::take_own_options(called_as, rest)) {
    if (given.option->is("--report")) path_ = given.values[0];
  }
  report_.facts.environment = environment;
}

cli::FileReader Reporter::reader() {
  return [this](const std::string& path) {
    const bool earlier = std::exchange(met_unreadable_file_, true);
    auto text = read_(path);
    met_unreadable_file_ = earlier;
    if (text) report_.files[path] = *text;
    return text;
  };
}

void Reporter::write(const Error* refusal, bool has_plan) {
  const std::string path = std::exchange(path_, {});
  if (path.empty()) return;
  replay::Report report = report_;
  report.instep = INSTEP_VERSION;
  report.prefix = os::installation_prefix();
  if (!report.facts.invocation.empty()) report.launcher = report.facts.invocation.front();
  replay::Replay whole = replay::replay(report);
  // A LocatedError quotes the line or a file, and the replay finds it again by itself.
  if (refusal != nullptr &&
      (met_unreadable_file_ || dynamic_cast<const cli::LocatedError*>(refusal) == nullptr)) {
    const replay::Refusal found{refusal->what(), refusal->advice(), refusal->status(), has_plan};
    if (whole.refusal != found) whole.refusal = report.refusal = found;
  }
  replay::withhold_private_parts(report, whole.facts);
  report.outcome = replay::replay(report).outcome();
  const std::vector<std::string> real = whole.outcome();
  if (whole.refusal ? !report.outcome[0].starts_with("refused")
                    : report.outcome[0] != real[0] || report.outcome[1] != real[1])
    os::print_warning(
        "the report withholds a value that the plan depends on, so its replay will differ");
  const std::string text = replay::to_text(report);
  if (text.size() > replay::longest_report) {
    throw Error("the launch's report would be over the limit of " +
                std::to_string(replay::longest_report >> 20) + " MiB");
  }
  const os::Descriptor file = os::open_output_file(path, false);
  if (!file || !os::write_all(file.get(), text))
    throw os::system_error("write the report to " + quote(path));
}

int replay_command(const cli::CommandLine& line) {
  const replay::Report report = read_report(line.replay_file);
  const replay::Replay result = replay::replay(report);
  if (result.outcome() != report.outcome) {
    os::print_warning("the outcome is not the one that instep " + report.instep + " put in " +
                      quote(line.replay_file));
  }
  const bool as_json = line.action == cli::Action::dry_run_json;
  for (const std::string& warning : result.facts.settings.warnings) os::print_warning(warning);
  if (line.explain || !as_json) os::write_all(STDERR_FILENO, printable(result.explanation));
  if (const auto& refusal = result.refusal)
    throw Error(refusal->message, refusal->advice, refusal->status);
  const Plan& plan = result.plan.value();
  for (const std::string& warning : plan.warnings) {
    if (!result.facts.request.quiet) os::print_warning(warning);
  }
  os::print(as_json ? explain::to_json(result.facts, plan)
                    : printable(explain::requested_displays(result.facts, plan) +
                                explain::to_shell_command(result.facts, plan)));
  return 0;
}

}  // namespace instep::site
