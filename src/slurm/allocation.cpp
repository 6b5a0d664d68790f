#include "slurm/allocation.h"

#include <set>

#include "model/error.h"
#include "model/layout.h"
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
    return nodes(text("SLURM_JOB_NODELIST") ? "SLURM_JOB_NODELIST" : "SLURM_NODELIST");
  }

  std::vector<std::string> nodes(const std::string& name) const {
    return parsed(name, expand_hostlist);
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

int count_components(const Environment& environment) {
  constexpr int most_components = 1024;
  return std::max(JobVariables(environment, {}).number("SLURM_HET_SIZE", most_components), 1);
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
  record.threads_per_core = variables.text("SLURM_HINT") == "nomultithread"
                                ? 1
                                : variables.number("SLURM_THREADS_PER_CORE");
  return record;
}

std::vector<int> cpus_on(const std::vector<std::string>& nodes, const JobVariables& variables,
                         const JobRecord& record) {
  // The variable is preferred: unlike the record, it leaves out threads that the job may not use.
  if (!nodes.empty()) {
    auto cpus = variables.counts("SLURM_JOB_CPUS_PER_NODE");
    if (cpus.size() == nodes.size() && variables.nodes() == nodes && std::ranges::min(cpus) > 0)
      return cpus;
  }
  if (record.shares.size() != nodes.size() || nodes.empty()) {
    throw Error(fmt::format("SLURM_JOB_CPUS_PER_NODE={} does not give the CPUs of the job's {}",
                            quote(variables.text("SLURM_JOB_CPUS_PER_NODE").value_or("")),
                            counted(nodes.size(), "node")),
                std::string(advice_on_variables));
  }
  return map_list(nodes, [&](const std::string& node) { return record.shares.at(node).cpus; });
}

// Slurm deals tasks to the nodes in turn while they have CPUs for them.
std::vector<int> tasks_by_record(const std::vector<int>& cpus, const JobRecord& record) {
  std::vector<int> room;
  for (const int count : cpus) {
    room.push_back(record.tasks_per_node > 0 ? record.tasks_per_node
                                             : std::max(count / record.cpus_per_task, 1));
  }
  if (record.tasks_per_node > 0) {
    // That count is only a cap, and Slurm uses no more of it than a node's CPUs hold.
    std::vector<int> held = room;
    for (std::size_t i = 0; i < cpus.size(); ++i)
      held[i] = std::clamp(cpus[i] / record.cpus_per_task, 1, room[i]);
    if (sum_of(held) >= record.tasks) room = std::move(held);
  }
  const bool counts_all = record.tasks >= std::ssize(cpus) + (record.tasks_per_node > 1 ? 1 : 0);
  if (record.is_resized && record.tasks > sum_of(room)) return room;
  return counts_all ? deal_in_turn(record.tasks, room) : room;
}

void check_running(const JobRecord& record) {
  if (record.state.empty() ||
      is_among(record.state, "RUNNING CONFIGURING SUSPENDED RESIZING SIGNALING STOPPED"))
    return;
  throw Error(
      fmt::format("job {} {}: its state is {}", record.id,
                  record.state == "PENDING" ? "has not started" : "has ended", record.state),
      "get a new allocation, or unset SLURM_JOB_ID to run on this host");
}

// SLURM_TASKS_PER_NODE, which every allocation sets afresh and a script may narrow, for each of the
// job's nodes. None unless it describes this job or a part of it.
std::optional<std::vector<int>> tasks_by_variables(const JobVariables& variables,
                                                   const std::vector<std::string>& names) {
  const std::vector<int> counts = variables.counts("SLURM_TASKS_PER_NODE");
  if (sum_of(counts) == 0) return std::nullopt;
  // Open MPI and Hydra read the first of these, and Intel MPI the second.
  for (const char* variable : {"SLURM_NODELIST", "SLURM_JOB_NODELIST"}) {
    const std::vector<std::string> listed = variables.nodes(variable);
    if (listed.empty() || listed.size() >= names.size() || counts.size() < listed.size()) continue;
    std::map<std::string_view, int> by_name;
    for (std::size_t i = 0; i < listed.size(); ++i) by_name[listed[i]] = counts[i];
    std::vector<int> tasks;
    for (const std::string& name : names) {
      const auto entry = by_name.extract(name);
      tasks.push_back(entry ? entry.mapped() : 0);
    }
    if (by_name.empty()) return tasks;
  }
  return counts.size() == names.size() ? std::optional(counts) : std::nullopt;
}

// Whether the counts can be this job's: Slurm has computed them wrongly in some releases.
bool fits_record(const std::vector<int>& tasks, const std::vector<int>& cpus,
                 const JobRecord& record, int stated_tasks) {
  const bool counts_tasks = record.tasks_per_node > 0 || record.tasks > std::ssize(cpus);
  if (counts_tasks && sum_of(tasks) == record.tasks) return true;
  if (counts_tasks && stated_tasks == record.tasks && sum_of(tasks) > record.tasks) return false;
  const int most = record.tasks_per_node > 0 ? record.tasks_per_node : limits::ranks_per_node;
  return std::equal(tasks.begin(), tasks.end(), cpus.begin(),
                    [&](int count, int room) { return count <= std::min(room, most); });
}

// The record sorts them by name. The variable has the order of steps and of per-node counts.
std::vector<std::string> nodes_in_slurms_order(const JobVariables& variables,
                                               const JobRecord& record) {
  std::vector<std::string> recorded = expand_hostlist(record.node_list);
  std::vector<std::string> stated = variables.nodes();
  const auto is_recorded = [&](const std::string& name) { return record.shares.contains(name); };
  const bool is_same_job = stated.size() == recorded.size() &&
                           std::ranges::all_of(stated, is_recorded) &&
                           std::set(stated.begin(), stated.end()).size() == stated.size();
  return is_same_job ? stated : recorded;
}

void add_component(const JobVariables& variables, const JobRecord& record, Allocation& job) {
  check_running(record);
  job.is_suspended |= record.state == "SUSPENDED";
  job.suspend_time += record.suspend_time;
  if (job.end_time == 0) job.end_time = record.end_time;
  std::vector<std::string> names = nodes_in_slurms_order(variables, record);
  const std::vector<int> cpus = cpus_on(names, variables, record);
  const int stated_tasks = variables.number("SLURM_NTASKS");
  const int stated_cpus = variables.number("SLURM_CPUS_PER_TASK", limits::cpus_per_node);

  // Inside a step the variables describe that step.
  const auto stated = tasks_by_variables(variables, names);
  const bool is_stated = stated && !job.inside_step &&
                         (!job.from_record || fits_record(*stated, cpus, record, stated_tasks));
  std::vector<int> tasks = is_stated ? *stated : tasks_by_record(cpus, record);
  // Given both counts, 22.05 records the one for each node times the nodes, and only this variable
  // keeps the total, which srun goes by.
  if (!job.inside_step && sum_of(tasks) == record.tasks_per_node * std::ssize(names) &&
      stated_tasks >= std::ssize(names) && stated_tasks < sum_of(tasks)) {
    tasks = deal_in_turn(stated_tasks, tasks);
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
      (job.from_record && record.tasks > std::ssize(names) && sum_of(tasks) <= record.tasks) ||
      (sum_of(tasks) == record.tasks && stated_tasks == record.tasks);
  component.one_thread_per_core = record.threads_per_core == 1;
  component.other_resources = record.other_resources;
  component.task_resources = record.task_resources;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto found = record.shares.find(names[i]);
    const auto share = found == record.shares.end() ? JobRecord::Share{} : found->second;
    job.nodes.push_back({std::move(names[i]), cpus[i], tasks[i], share.gpus,
                         static_cast<int>(job.components.size()), share.cpu_ids});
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

void describe_own_component(std::string_view node, Environment& environment) {
  const int components = count_components(environment);
  for (int i = 0; components > 1 && i < components; ++i) {
    const JobVariables variables(environment, i);
    if (!contains(variables.nodes(), node)) continue;
    for (const char* name : {"SLURM_CPUS_PER_TASK", "SLURM_NTASKS_PER_NODE", "SLURM_MEM_PER_NODE",
                             "SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU"}) {
      assign(environment, name, std::optional<std::string>(variables.text(name)));
    }
    return;
  }
}

Allocation read_allocation(const Environment& environment, const std::vector<JobRecord>& records,
                           bool inside_step) {
  Allocation job{job_id_of(environment).value_or(""), {}, {}, inside_step, !records.empty()};
  const int components = records.empty() ? count_components(environment) : std::ssize(records);
  for (int i = 0; i < components; ++i) {
    const JobVariables variables(environment, components > 1 ? std::optional(i) : std::nullopt);
    add_component(variables, records.empty() ? record_from(variables, inside_step) : records[i],
                  job);
  }
  return job;
}

}  // namespace instep::slurm
