#include "slurm/allocation.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "model/error.h"
#include "model/limits.h"
#include "model/shares.h"
#include "model/text.h"
#include "slurm/hostlist.h"

namespace instep::slurm {
namespace {

constexpr std::string_view advice_on_variables =
    "Slurm sets it for each job; do not change it in scripts or start-up files";

// The variables of one component of the job.
class JobVariables {
 public:
  JobVariables(const Environment& environment, std::optional<int> component)
      : environment_(environment),
        suffix_(component ? "_HET_GROUP_" + std::to_string(*component) : "") {}

  std::optional<std::string_view> text(const std::string& name) const {
    const auto value = lookup(environment_, name + suffix_);
    return value && !value->empty() ? value : std::nullopt;
  }

  std::vector<std::string> nodes() const {
    return parsed(text("SLURM_JOB_NODELIST") ? "SLURM_JOB_NODELIST" : "SLURM_NODELIST",
                  expand_hostlist);
  }

  std::vector<int> counts(const std::string& name) const { return parsed(name, expand_counts); }

  // 0 if it is not set.
  int number(const std::string& name, int limit = limits::ranks) const {
    return parsed(name, [&](std::string_view value) {
      const auto number = to_integer(value);
      if (!number || *number < 0 || *number > limit) {
        throw Error(fmt::format("{} is not a number from 0 to {}", quote(value), limit));
      }
      return static_cast<int>(*number);
    });
  }

 private:
  template <typename Parse>
  auto parsed(const std::string& name, Parse parse) const -> decltype(parse("")) {
    try {
      const auto value = text(name);
      return value ? parse(*value) : decltype(parse("")){};
    } catch (const Error& error) {
      throw Error(fmt::format("{}{} is malformed: {}", name, suffix_, error.what()),
                  std::string(advice_on_variables));
    }
  }

  const Environment& environment_;
  std::string suffix_;
};

int count_components(const Environment& environment, const std::vector<JobRecord>& records) {
  constexpr int most_components = 1024;
  if (!records.empty()) return static_cast<int>(records.size());
  return std::max(JobVariables(environment, {}).number("SLURM_HET_SIZE", most_components), 1);
}

JobVariables variables_of(const Environment& environment, int component, int components) {
  return {environment, components > 1 ? std::optional(component) : std::nullopt};
}

bool variables_count_cpus(const JobVariables& variables, const std::vector<std::string>& nodes) {
  return variables.counts("SLURM_JOB_CPUS_PER_NODE").size() == nodes.size() &&
         variables.nodes() == nodes;
}

// What the record would say, for a dry run that has none, or a launch that does not ask.
JobRecord record_from(const JobVariables& variables, bool inside_step) {
  JobRecord record;
  record.node_list = compress_hostlist(variables.nodes());
  if (inside_step) return record;
  record.tasks = variables.number("SLURM_NTASKS");
  record.tasks_per_node = variables.number("SLURM_NTASKS_PER_NODE");
  record.cpus_per_task =
      std::max(variables.number("SLURM_CPUS_PER_TASK", limits::cpus_per_node), 1);
  record.megabytes_per_cpu =
      to_integer(variables.text("SLURM_MEM_PER_CPU").value_or("")).value_or(0);
  record.megabytes_per_node =
      to_integer(variables.text("SLURM_MEM_PER_NODE").value_or("")).value_or(0);
  return record;
}

std::vector<int> cpus_on(const std::vector<std::string>& nodes, const JobVariables& variables,
                         const JobRecord& record) {
  // The variable is preferred: unlike the record, it leaves out threads that the job may not use.
  if (!nodes.empty() && variables_count_cpus(variables, nodes)) {
    auto cpus = variables.counts("SLURM_JOB_CPUS_PER_NODE");
    if (*std::min_element(cpus.begin(), cpus.end()) > 0) return cpus;
  }
  if (record.shares.size() != nodes.size() || nodes.empty()) {
    throw Error(fmt::format("SLURM_JOB_CPUS_PER_NODE={} does not give the CPUs of the job's {}",
                            quote(variables.text("SLURM_JOB_CPUS_PER_NODE").value_or("")),
                            counted(static_cast<long long>(nodes.size()), "node")),
                std::string(advice_on_variables));
  }
  std::vector<int> cpus;
  cpus.reserve(nodes.size());
  for (const std::string& node : nodes) cpus.push_back(record.shares.at(node).cpus);
  return cpus;
}

// Slurm deals tasks to the nodes in turn while they have CPUs for them.
std::vector<int> tasks_by_record(const std::vector<int>& cpus, const JobRecord& record) {
  std::vector<int> room;
  room.reserve(cpus.size());
  for (const int count : cpus) {
    room.push_back(record.tasks_per_node > 0 ? record.tasks_per_node
                                             : std::max(count / record.cpus_per_task, 1));
  }
  const bool counts_all = record.tasks >= static_cast<int>(cpus.size());
  return counts_all ? deal_in_turn(record.tasks, room) : room;
}

void check_running(const JobRecord& record) {
  constexpr std::string_view usable[] = {"",         "RUNNING",   "CONFIGURING", "SUSPENDED",
                                         "RESIZING", "SIGNALING", "STOPPED"};
  if (std::find(std::begin(usable), std::end(usable), record.state) != std::end(usable)) return;
  throw Error(
      fmt::format("job {} {}: its state is {}", record.id,
                  record.state == "PENDING" ? "has not started" : "has ended", record.state),
      "get a new allocation, or unset SLURM_JOB_ID to run on this host");
}

void add_component(const JobVariables& variables, const JobRecord& record, Allocation& job) {
  check_running(record);
  std::vector<std::string> names = expand_hostlist(record.node_list);
  const std::vector<int> cpus = cpus_on(names, variables, record);
  // Every allocation sets this variable afresh, but a step replaces it with its own.
  std::vector<int> tasks = variables.counts("SLURM_TASKS_PER_NODE");
  const int stated_tasks = variables.number("SLURM_NTASKS");
  const int stated_cpus = variables.number("SLURM_CPUS_PER_TASK", limits::cpus_per_node);
  const bool record_counts_tasks =
      job.from_record &&
      (record.tasks_per_node > 0 || record.tasks > static_cast<int>(names.size()));
  const bool disagrees = record_counts_tasks && record.tasks_per_node == 0 &&
                         sum_of(tasks) != record.tasks && stated_tasks == record.tasks;
  if (job.inside_step || tasks.size() != names.size() || disagrees || sum_of(tasks) == 0 ||
      (job.from_record && record.tasks_per_node > 0)) {
    tasks = tasks_by_record(cpus, record);
  }
  if (sum_of(tasks) > limits::ranks) {
    throw Error(fmt::format("the job's {} are past the limit of {}", counted(sum_of(tasks), "task"),
                            limits::ranks));
  }

  JobComponent component;
  component.cpus_per_task = record.cpus_per_task;
  component.cpus_per_task_named =
      record.cpus_per_task > 1 || (stated_cpus == 1 && !job.inside_step);
  // With no count named, the record may still say one task for each node.
  component.task_count_named =
      record.tasks_per_node > 0 ||
      (sum_of(tasks) == record.tasks && (stated_tasks == record.tasks || record_counts_tasks));
  component.megabytes_per_cpu =
      record.megabytes_per_node > 0
          ? std::max(record.megabytes_per_node / *std::max_element(cpus.begin(), cpus.end()), 1LL)
          : record.megabytes_per_cpu;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto share = record.shares.find(names[i]);
    const int gpus = record.gpus_by_node || share == record.shares.end() ? 0 : share->second.gpus;
    job.nodes.push_back(
        {std::move(names[i]), cpus[i], tasks[i], gpus, static_cast<int>(job.components.size())});
  }
  job.components.push_back(component);
}

}  // namespace

std::optional<EnclosingStep> parse_step_title(std::string_view title) {
  constexpr std::string_view start = "slurmstepd: [";
  if (!title.starts_with(start)) return std::nullopt;
  const auto parts = split(title.substr(start.size(), title.find(']') - start.size()), ".+ ");
  if (parts.size() < 2) return std::nullopt;
  return EnclosingStep{std::string(parts[0]), std::string(parts[1])};
}

std::optional<std::string> job_id_of(const Environment& environment) {
  const JobVariables variables(environment, {});
  const auto id = variables.text("SLURM_JOB_ID");
  if (!id) return std::nullopt;
  if (to_integer(*id).value_or(0) <= 0) {
    throw Error("SLURM_JOB_ID is malformed: " + quote(*id) + " is not a job's number",
                std::string(advice_on_variables));
  }
  return std::string(*id);
}

bool is_inside_step(const Environment& environment, const std::optional<EnclosingStep>& enclosing) {
  const auto is_numbered = [](std::string_view step) {
    constexpr long long first_special_step = 0xfffffff0;
    return to_integer(step).value_or(first_special_step) < first_special_step;
  };
  if (enclosing && enclosing->job_id == lookup(environment, "SLURM_JOB_ID")) {
    return is_numbered(enclosing->step);
  }
  // A container or nohup hides the step. Variables left from an earlier job's step rarely agree
  // with the one that this job has set since.
  const auto step_tasks = lookup(environment, "SLURM_STEP_TASKS_PER_NODE");
  return is_numbered(lookup(environment, "SLURM_STEP_ID").value_or("")) && step_tasks &&
         step_tasks == lookup(environment, "SLURM_TASKS_PER_NODE");
}

bool hints_at_uncounted_gpus(const Environment& environment) {
  return environment.contains("SLURM_GPUS") || environment.contains("SLURM_GPUS_PER_TASK") ||
         environment.contains("SLURM_GPUS_PER_SOCKET") ||
         environment.contains("SLURM_NTASKS_PER_GPU") ||
         lookup(environment, "SLURM_TRES_PER_TASK").value_or("").find("gpu") !=
             std::string_view::npos;
}

bool needs_details(const Environment& environment, const std::vector<JobRecord>& records) {
  const int components = static_cast<int>(records.size());
  for (int i = 0; i < components; ++i) {
    const JobRecord& record = records[i];
    if (!record.shares.empty() || record.state != "RUNNING") continue;
    if (!record.gpus_by_node || !variables_count_cpus(variables_of(environment, i, components),
                                                      expand_hostlist(record.node_list))) {
      return true;
    }
  }
  return false;
}

Allocation read_allocation(const Environment& environment, const std::vector<JobRecord>& records,
                           bool inside_step) {
  Allocation job{job_id_of(environment).value_or(""), {}, {}, inside_step, !records.empty()};
  const int components = count_components(environment, records);
  for (int i = 0; i < components; ++i) {
    const JobVariables variables = variables_of(environment, i, components);
    add_component(variables, records.empty() ? record_from(variables, inside_step) : records[i],
                  job);
  }
  return job;
}

}  // namespace instep::slurm
