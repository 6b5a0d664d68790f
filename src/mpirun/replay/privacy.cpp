// A plan is a pure function of its report, so what it does not need is found by trying without.
#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <functional>
#include <set>
#include <span>

#include "model/text.h"
#include "mpirun/explain/explain.h"
#include "mpirun/explain/plan_json.h"
#include "mpirun/replay/report.h"

namespace instep::replay {
namespace {

using Names = std::span<const std::string>;
constexpr std::string_view placeholder = "WITHHELD";

// The planner may have been wrong to pass one of these over, so their names stay.
constexpr std::string_view launchers_prefixes =
    "SLURM_ SRUN_ INSTEP_ OMPI_ PRTE_ PMIX_ PMI_ HYDRA_ MPIEXEC_ MPICH_ I_MPI_ MV2_ MVP_";
// What the allocation was read from. Their values stay too.
constexpr std::string_view shape_prefixes =
    "SLURM_JOB_NODELIST SLURM_NODELIST SLURM_JOB_CPUS_PER_NODE SLURM_TASKS_PER_NODE SLURM_NTASKS "
    "SLURM_CPUS_PER_TASK";

bool starts_with_any(std::string_view name, std::string_view prefixes) {
  return std::ranges::any_of(split(prefixes, " "),
                             [&](std::string_view prefix) { return name.starts_with(prefix); });
}

bool sounds_secret(std::string_view name) {
  return std::ranges::any_of(split("token secret passw key credential jwt", " "),
                             [&](std::string_view part) { return boost::icontains(name, part); });
}

bool is_option_for_variable(std::string_view word) {
  return word.starts_with('-') && (word.ends_with("env") || word.ends_with("-x"));
}

// All that a replay prints.
std::string outcome_of(const Report& report) {
  const Replay result = replay(report);
  std::string text = quote(result.facts.settings.warnings) + result.explanation;
  if (!result.plan) return text + result.refusal->message + "\n" + result.refusal->advice;
  return text + explain::to_json(result.facts, *result.plan);
}

// The same without the values that it only passes on.
std::string decisions_of(const Report& report) {
  Replay result = replay(report);
  if (!result.plan) return outcome_of(report);
  Plan& plan = *result.plan;
  std::string text = quote(result.facts.settings.warnings) + quote(plan.warnings);
  for (PlannedEnvironment* environment : {&plan.environment, &plan.vendor_environment}) {
    for (EnvironmentChange& change : environment->changes) {
      text += change.name + "\n";
      if (change.value) change.value = "";
    }
  }
  result.facts.settings.srun_arguments.clear();
  plan.step.reset();
  return text + quote(result.outcome()) + explain::explain(result.facts, plan, false);
}

using Edit = std::function<void(Report&, Names)>;
using Test = std::function<bool(const Report&)>;

Test keeps(std::string (*describe)(const Report&), const Report& report) {
  return [describe, before = describe(report)](const Report& trial) {
    return describe(trial) == before;
  };
}

// Makes the edit for as many of the names as pass the test.
void try_edit(Report& report, Names names, const Edit& edit, const Test& is_harmless) {
  Report trial = report;
  edit(trial, names);
  if (is_harmless(trial)) {
    report = std::move(trial);
  } else if (names.size() > 1) {
    try_edit(report, names.first(names.size() / 2), edit, is_harmless);
    try_edit(report, names.subspan(names.size() / 2), edit, is_harmless);
  }
}

// The words of a file, with their quotes. An env_ line of instep.conf has one value to its end.
std::vector<std::string_view> words_in_text(std::string_view text) {
  std::vector<std::string_view> words;
  for (const std::string_view line : split(text, "\r\n")) {
    const bool is_rule = boost::icontains(line.substr(0, line.find('=')), "env_") ||
                         boost::icontains(line.substr(0, line.find('=')), "env-");
    if (const auto start = line.find_first_not_of("= \t", line.find('='));
        is_rule && start != std::string_view::npos && line.find('=', start) < line.size()) {
      words.push_back(line.substr(start));
      continue;
    }
    char quote = 0;
    for (std::size_t start = 0, at = 0; at <= line.size(); ++at) {
      if (at == line.size() || (quote == 0 && (line[at] == ' ' || line[at] == '\t'))) {
        if (at > start) words.push_back(line.substr(start, at - start));
        start = at + 1;
      } else if (line[at] == quote || (quote == 0 && (line[at] == '"' || line[at] == '\''))) {
        quote = quote == 0 ? line[at] : '\0';
      }
    }
  }
  return words;
}

// Is told each name that is given a value, and whether as a variable for the ranks.
using Chooser = std::function<bool(std::string_view name, bool is_exported)>;

// The value in a word that follows `option` and `previous`, if it has one that is chosen.
std::string_view value_in(std::string_view option, std::string_view previous, std::string_view word,
                          const Chooser& choose) {
  constexpr std::string_view between_names = "=,;: \t\"'";
  const bool follows_name = previous.find('=') == std::string_view::npos;
  const bool is_exported = is_option_for_variable(option) && option.ends_with("env");
  const bool is_secret =
      sounds_secret(previous) && (previous.starts_with('-') || option.ends_with("mca"));
  if (follows_name && (is_exported || is_secret) && choose(previous, true)) return word;
  for (std::size_t at = 0; (at = word.find('=', at + 1)) != std::string_view::npos;) {
    const auto names = split(word.substr(0, at), between_names);
    if (names.empty()) continue;
    const std::string_view name = names.back();
    const bool is_variable =
        names.size() == 1 ? !name.starts_with('-') : name[0] >= 'A' && name[0] <= 'Z';
    if ((!is_variable && !sounds_secret(name)) || !choose(name, is_option_for_variable(previous)))
      continue;
    const std::string_view value = word.substr(at + 1);
    const bool closes = (value.ends_with('"') || value.ends_with('\'')) &&
                        std::ranges::count(value, value.back()) % 2 == 1;
    return value.substr(0, value.size() - (closes ? 1 : 0));
  }
  return {};
}

void withhold_in_text(std::string& text, const Chooser& choose) {
  std::vector<std::string_view> words = words_in_text(text);
  words.insert(words.begin(), 2, {});
  std::string edited;
  std::size_t copied = 0;
  for (std::size_t i = 2; i < words.size(); ++i) {
    const std::string_view value = value_in(words[i - 2], words[i - 1], words[i], choose);
    if (value.empty()) continue;
    const std::size_t start = value.data() - text.data();
    edited.append(text, copied, start - copied).append(placeholder);
    copied = start + value.size();
  }
  text = edited.append(text, copied);
}

void withhold_values(Report& report, const Chooser& choose) {
  std::vector<std::string> typed = report.command;
  typed.insert(typed.begin(), 2, {});
  for (std::size_t i = 0; i < report.command.size(); ++i) {
    const std::string& word = typed[i + 2];
    const std::string_view value = value_in(typed[i], typed[i + 1], word, choose);
    if (!value.empty())
      report.command[i].replace(value.data() - word.data(), value.size(), placeholder);
  }
  for (Environment* texts : {&report.files, &report.facts.environment}) {
    for (auto& text : *texts) withhold_in_text(text.second, choose);
  }
}

void drop_comments(std::string& text) {
  std::string kept;
  bool is_comment = false;
  for (const char c : text) {
    is_comment = c == '#' || (is_comment && c != '\n' && c != '\r');
    if (!is_comment) kept.push_back(c);
  }
  text = std::move(kept);
}

// A refusal may quote a variable's value, and is the same refusal with another in its place.
bool is_same_but_for_value(std::string verdict, std::string other) {
  for (std::string* text : {&verdict, &other})
    std::erase_if(*text, [](char c) { return c == '\'' || c == '"'; });
  const auto at = other.find(placeholder);
  return verdict == other || (at != std::string::npos && verdict.starts_with(other.substr(0, at)) &&
                              verdict.ends_with(other.substr(at + placeholder.size())));
}

void withhold_variables(Report& report) {
  std::vector<std::string> unrelated;
  std::vector<std::string> launchers;
  for (const auto& [name, value] : report.facts.environment) {
    if (!starts_with_any(name, launchers_prefixes) || sounds_secret(name)) {
      unrelated.push_back(name);
    } else if (!starts_with_any(name, shape_prefixes)) {
      launchers.push_back(name);
    }
  }
  const Edit erase = [](Report& trial, Names names) {
    for (const std::string& name : names) trial.facts.environment.erase(name);
  };
  const Edit withhold = [](Report& trial, Names names) {
    for (auto& [name, value] : trial.facts.environment) {
      if (std::ranges::binary_search(names, name)) value = placeholder;
    }
  };
  try_edit(report, unrelated, erase, keeps(outcome_of, report));
  try_edit(report, launchers, withhold, keeps(outcome_of, report));
  try_edit(report, unrelated, withhold, keeps(decisions_of, report));
}

}  // namespace

void withhold_private_parts(Report& report) {
  report.facts.slurm.node_lines.clear();
  withhold_variables(report);
  for (const auto& file : Environment(report.files)) {
    const Edit strip = [&](Report& trial, Names /*none*/) {
      drop_comments(trial.files[file.first]);
    };
    const Edit erase = [&](Report& trial, Names /*none*/) { trial.files.erase(file.first); };
    for (const Edit& edit : {strip, erase}) try_edit(report, {}, edit, keeps(outcome_of, report));
  }

  std::set<std::string> given[2];
  withhold_values(report, [&](std::string_view name, bool is_exported) {
    given[is_exported ? 1 : 0].emplace(name);
    return false;
  });
  const auto withhold = [](Report& trial, Names names) {
    withhold_values(trial, [&](std::string_view name, bool /*is_exported*/) {
      return std::ranges::binary_search(names, name, std::less{});
    });
  };
  const Test keeps_decisions = keeps(decisions_of, report);
  const Test keeps_refusal = [before = outcome_of(report)](const Report& trial) {
    return is_same_but_for_value(before, outcome_of(trial));
  };
  try_edit(report, std::vector(given[0].begin(), given[0].end()), withhold, keeps_decisions);
  try_edit(report, std::vector(given[1].begin(), given[1].end()), withhold,
           replay(report).plan ? keeps_decisions : keeps_refusal);
}

}  // namespace instep::replay
