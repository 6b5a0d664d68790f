// Plans as a launch does, with a report in the place of every probe.

#include "mpirun/explain/explain.h"
#include "mpirun/settings/settings.h"
#include "site/replay/report.h"

namespace instep::replay {

Replay replay(const Report& report) {
  Replay result{report.facts, {}, {}, report.refusal};
  if (report.refusal && !report.refusal->follows_plan) return result;
  Facts& facts = result.facts;
  try {
    const cli::FileReader read = [&](const std::string& path) {
      return std::optional<std::string>(lookup(report.files, path));
    };
    const cli::CommandLine line =
        cli::scan(report.command.front(), {report.command.begin() + 1, report.command.end()},
                  facts.environment, read);
    if (line.segments.empty() && line.action > cli::Action::dry_run_json)
      throw Error("the report's command is not a launch");
    facts.settings = settings::read_settings(line, facts.environment, report.prefix, read);
    facts.request = settings::read_request(line, facts, read);
    facts.invocation = cli::arguments_to_launch(line);
    facts.invocation.insert(facts.invocation.begin(), report.launcher);
    Plan plan = plan::make_plan(facts);
    result.explanation = explain::explain(facts, plan, false);
    result.plan = std::move(plan);
  } catch (const Error& error) {
    result.refusal = {error.what(), error.advice(), error.status()};
  }
  return result;
}

std::vector<std::string> Replay::outcome() const {
  if (refusal) return {fmt::format("refused with {}: {}", refusal->status, refusal->message)};
  std::vector<std::string> lines{fmt::format("route {}", name_of(plan->route)), "ranks"};
  plan->spec.layout.for_each_block([&](int node, int /*first_rank*/, int ranks) {
    lines.back() += fmt::format(" {}:{}", plan->nodes[node].name, ranks);
  });
  if (plan->step) lines.push_back("step " + quote(plan->step->argv));
  return lines;
}

}  // namespace instep::replay
