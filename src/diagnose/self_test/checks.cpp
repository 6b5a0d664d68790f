// What counts as passing. The same rule judges instep and the library's launcher.

#include <algorithm>
#include <set>

#include "diagnose/self_test/self_test.h"
#include "model/text.h"

namespace instep::self_test {
namespace {

using Fields = std::map<std::string_view, std::string_view>;
using RanksByNode = std::map<std::string_view, std::vector<Fields>>;

Mark pass_if(bool is_right, std::string detail) {
  return {is_right ? Mark::Kind::passed : Mark::Kind::failed, std::move(detail)};
}

Mark skip(std::string reason) { return {Mark::Kind::skipped, std::move(reason)}; }

std::vector<Fields> lines_of(std::string_view text, std::string_view name) {
  std::vector<Fields> lines;
  for (const std::string_view line : split(text, "\r\n")) {
    if (!line.starts_with(std::string(name) + "=")) continue;
    Fields& fields = lines.emplace_back();
    for (const std::string_view word : split(line, " "))
      fields[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  }
  return lines;
}

long long number_in(const Fields& fields, std::string_view name) {
  return fields.contains(name) ? to_integer(fields.at(name)).value_or(-1) : -1;
}

int count_distinct(std::string_view text, std::string_view name) {
  std::set<long long> ranks;
  for (const Fields& line : lines_of(text, name)) ranks.insert(number_in(line, name));
  return static_cast<int>(ranks.size());
}

std::string ending_of(const Trial& trial) {
  return trial.status ? "status " + std::to_string(*trial.status) : "it hung";
}

Mark start_up_time(const Trial& trial) {
  if (count_lines(trial.out, "rank") == 0) return skip("no rank started");
  return pass_if(true, fmt::format("{:.2f} s", trial.seconds));
}

Mark check_world(const Site& site, const Trial& trial) {
  const std::vector<Fields> ranks = lines_of(trial.out, "rank");
  if (ranks.empty()) return pass_if(false, "no rank started: " + ending_of(trial));
  const auto is_in_world = [&](const Fields& rank) {
    return number_in(rank, "size") == site.ranks &&
           number_in(rank, "sum") == 1LL * site.ranks * (site.ranks - 1) / 2;
  };
  return pass_if(std::ssize(ranks) == site.ranks && std::ranges::all_of(ranks, is_in_world),
                 fmt::format("{} in a world of {}", counted(std::ssize(ranks), "rank"),
                             number_in(ranks.front(), "size")));
}

// For the checks that need every rank's description.
template <Mark (*judge)(const Site&, RanksByNode&)>
Mark by_node(const Site& site, const Trial& trial) {
  if (check_world(site, trial).kind != Mark::Kind::passed) return skip("the world is wrong");
  RanksByNode nodes;
  for (Fields& rank : lines_of(trial.out, "rank")) nodes[rank["host"]].push_back(rank);
  return judge(site, nodes);
}

Mark check_binding(const Site& /*site*/, RanksByNode& nodes) {
  bool are_apart = true;
  for (auto& [node, ranks] : nodes) {
    std::set<std::string_view> cpus;
    std::size_t total = 0;
    for (Fields& rank : ranks) {
      const auto own = split(rank["cpus"], ",");
      cpus.insert(own.begin(), own.end());
      total += own.size();
    }
    if (std::ssize(cpus) < std::min<long long>(std::ssize(ranks), number_in(ranks[0], "online"))) {
      return pass_if(false, fmt::format("{} ranks share {} on {}", ranks.size(),
                                        counted(std::ssize(cpus), "CPU"), node));
    }
    are_apart &= total == cpus.size();
  }
  return pass_if(true, are_apart ? "each rank has its own CPUs" : "the ranks share CPUs");
}

Mark check_gpus(const Site& site, RanksByNode& nodes) {
  if (!site.job || !site.has_gpus) return skip("the job has no GPUs; add --gpus-per-node");
  for (const JobNode& node : site.job->nodes) {
    for (const Fields& rank : nodes[node.name]) {
      if (const long long seen = number_in(rank, "gpus"); seen < std::max(node.gpus, 1))
        return pass_if(false, "a rank on " + node.name + " sees " + counted(seen, "GPU"));
    }
  }
  return pass_if(true, "each rank sees its node's GPUs");
}

Mark check_transport(const Site& /*site*/, RanksByNode& nodes) {
  if (nodes.size() < 2) return skip("the ranks are on one node");
  bool has_device = true;
  for (const auto& [node, ranks] : nodes) {
    has_device &= number_in(ranks[0], "devices") > 0;
    if (!has_device && number_in(ranks[0], "ports") > 0)
      return pass_if(false, fmt::format("the ranks have not opened the active port on {}", node));
  }
  return pass_if(true, has_device ? "the fabric's device is open" : "TCP, and there is no fabric");
}

Mark check_accounting(const Site& site, RanksByNode& nodes) {
  if (!site.job) return skip("there is no job");
  int outside = 0;
  for (const auto& [node, ranks] : nodes) {
    // Slurm gives its batch and interactive steps the highest numbers.
    for (const Fields& rank : ranks)
      outside += number_in(rank, "step") < 0 || number_in(rank, "step") > 1'000'000'000 ? 1 : 0;
  }
  return pass_if(outside == 0, outside == 0 ? "every rank is in a step"
                                            : counted(outside, "rank") + " in no step");
}

Mark check_output(const Site& site, const Trial& trial) {
  int whole = 0;
  for (Fields& line : lines_of(trial.out, "line"))
    whole += line["line"].size() == 1999 && number_in(line, "line") >= 0 ? 1 : 0;
  if (count_distinct(trial.err, "error") != site.ranks)
    return pass_if(false, "standard error is lost");
  return pass_if(whole == 50 * site.ranks,
                 fmt::format("{} of {} lines whole", whole, 50 * site.ranks));
}

Mark check_input(const Site& /*site*/, const Trial& trial) {
  const std::vector<Fields> lines = lines_of(trial.err, "input");
  const long long bytes = lines.empty() ? 0 : number_in(lines[0], "input");
  return pass_if(bytes == input_bytes, fmt::format("{} of {} bytes", bytes, input_bytes));
}

template <int expected>
Mark check_status(const Site& /*site*/, const Trial& trial) {
  return pass_if(trial.status == expected, ending_of(trial));
}

Mark check_signals(const Site& site, const Trial& trial) {
  const int caught = count_lines(trial.out, "caught");
  if (caught != site.ranks || count_distinct(trial.out, "caught") != site.ranks)
    return pass_if(false,
                   fmt::format("SIGUSR1 came {} to {} ranks", counted(caught, "time"), site.ranks));
  return pass_if(trial.status.has_value(),
                 trial.status ? "each rank got it once" : "SIGTERM did not end it");
}

Mark check_stacks(const Site& site, const Trial& trial) {
  if (!trial.stacks) return skip(site.job ? "this launcher shows no stacks" : "there is no job");
  if (contains(*trial.stacks, "ptrace_scope")) return skip("Yama forbids ptrace");
  const bool has_frames =
      contains(*trial.stacks, "wait_for_the_test") && !contains(*trial.stacks, "no answer");
  return pass_if(has_frames, has_frames ? "every rank was found"
                                        : trial.stacks->substr(0, trial.stacks->find('\n')));
}

Mark check_suspend(const Site& site, const Trial& trial) {
  if (!site.why_no_suspend.empty()) return skip(site.why_no_suspend);
  const int paused = count_distinct(trial.out, "paused");
  return pass_if(paused == site.ranks, fmt::format("{} of {} ranks stopped", paused, site.ranks));
}

Mark check_spawn(const Site& site, const Trial& trial) {
  const std::vector<Fields> lines = lines_of(trial.out, "merged");
  if (lines.empty()) return pass_if(false, ending_of(trial));
  const long long size = number_in(lines[0], "merged");
  return pass_if(size == site.ranks, fmt::format("a world of {}", size));
}

struct Check {
  std::string_view name;
  std::string_view stage;
  Mark (*judge)(const Site&, const Trial&);
};

constexpr Check check_table[] = {
    {"world", "start", check_world},
    {"binding", "start", by_node<check_binding>},
    {"GPUs", "start", by_node<check_gpus>},
    {"transport", "start", by_node<check_transport>},
    {"accounting", "start", by_node<check_accounting>},
    {"success", "start", check_status<0>},
    {"output", "streams", check_output},
    {"input", "streams", check_input},
    {"exit(3)", "exit", check_status<3>},
    {"MPI_Abort(7)", "abort", check_status<7>},
    {"signals", "hold", check_signals},
    {"stacks", "hold", check_stacks},
    {"suspend", "hold", check_suspend},
    {"spawn", "spawn", check_spawn},
};

}  // namespace

std::vector<Row> judge_stage(std::string_view stage, const Site& site, const Trial& ours,
                             const Trial& theirs) {
  constexpr std::size_t longest_message = 2000;
  std::vector<Row> rows;
  if (stage == "start") rows.push_back({"start-up", start_up_time(ours), start_up_time(theirs)});
  for (const Check& check : check_table) {
    if (check.stage == stage)
      rows.push_back({std::string(check.name), check.judge(site, ours), check.judge(site, theirs),
                      ours.err.substr(0, longest_message)});
  }
  return rows;
}

int count_lines(std::string_view text, std::string_view name) {
  return static_cast<int>(lines_of(text, name).size());
}

}  // namespace instep::self_test
