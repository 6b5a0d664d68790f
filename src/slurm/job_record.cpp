#include "slurm/job_record.h"

#include <charconv>

#include "model/lists.h"
#include "model/text.h"
#include "slurm/hostlist.h"

namespace instep::slurm {
namespace {

// The value of `key` on one line of the record.
std::string_view field_in(std::string_view line, std::string_view key) {
  for (const std::string_view word : split(line, " ")) {
    if (word.starts_with(key) && word.substr(key.size()).starts_with('=')) {
      return word.substr(key.size() + 1);
    }
  }
  return {};
}

// The number that starts "4", "2:0:*:*" or "2-4"; 0 for "N/A".
int leading_number(std::string_view text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return std::max(number, 0);
}

// "gpu:a100:2(IDX:0,2),gpu:v100:1(IDX:1)" holds three.
int count_gpus(std::string_view resources) {
  int gpus = 0;
  for (const std::string_view item : split(resources, ",")) {
    const std::string_view name = item.substr(0, item.find('('));
    if (name.starts_with("gpu:")) gpus += leading_number(name.substr(name.rfind(':') + 1));
  }
  return gpus;
}

// Releases write "gres:tmp:1", "gres/tmp:1" or "cpu=2,gres/tmp=1".
void read_other_resources(std::string_view request, std::string& resources) {
  for (const std::string_view item : split(request, ",")) {
    const auto parts = split(item, ":/=");
    if (parts.size() < 2 || parts[0] != "gres" || parts[1] == "gpu") continue;
    for (std::size_t i = 1; i < parts.size(); ++i)
      resources.append(i > 1 ? ":" : resources.empty() ? "" : ",").append(parts[i]);
  }
}

void read_share(std::string_view line, JobRecord& record) {
  JobRecord::Share share{0, count_gpus(field_in(line, "GRES")),
                         std::string(field_in(line, "CPU_IDs"))};
  share.cpus = static_cast<int>(expand_ranges(share.cpu_ids).size());
  for (std::string& name : expand_hostlist(field_in(line, "Nodes")))
    record.shares[std::move(name)] = share;
}

}  // namespace

std::vector<JobRecord> parse_job_records(std::string_view text, std::string_view id) {
  std::vector<JobRecord> records;
  std::vector<std::string> leaders;
  for (std::string_view line : split(text, "\n")) {
    if (line.starts_with("JobId=")) {
      records.push_back({std::string(field_in(line, "JobId"))});
      // The user's own text comes after the name, and could look like anything.
      line = line.substr(0, line.find(" JobName="));
      leaders.emplace_back(field_in(line, "HetJobId"));
      records.back().component = leading_number(field_in(line, "HetJobOffset"));
    }
    if (records.empty()) continue;
    // A line is known by its first key, so a comment or a path cannot pass for a field.
    line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
    const std::string_view first = line.substr(0, line.find('='));
    JobRecord& record = records.back();
    if (first == "JobState" && record.state.empty()) {
      record.state = field_in(line, first);
    } else if (first == "NodeList" && record.node_list.empty()) {
      record.node_list = field_in(line, first);
    } else if (first == "NumNodes") {
      record.tasks = leading_number(field_in(line, "NumTasks"));
      record.cpus_per_task = std::max(leading_number(field_in(line, "CPUs/Task")), 1);
      const std::string_view shape = field_in(line, "ReqB:S:C:T");
      record.threads_per_core = leading_number(shape.substr(shape.rfind(':') + 1));
    } else if (first == "Socks/Node") {
      record.tasks_per_node = leading_number(field_in(line, "NtasksPerN:B:S:C"));
    } else if (first == "ResizeTime") {
      record.is_resized = true;
    } else if (first == "StartTime" && record.end_time == 0) {
      record.end_time = to_integer(field_in(line, "EndTime")).value_or(0);
    } else if (first == "SuspendTime") {
      record.suspend_time = field_in(line, first);
    } else if (first == "Nodes") {
      read_share(line, record);
    } else if (first == "TresPerNode" || first == "TresPerTask") {
      read_other_resources(field_in(line, first),
                           first == "TresPerTask" ? record.task_resources : record.other_resources);
    }
  }

  // The number of a job array's last task also brings up all the others.
  std::vector<JobRecord> wanted;
  for (std::size_t i = 0; i < records.size(); ++i) {
    if (records[i].id == id || leaders[i] == id) wanted.push_back(std::move(records[i]));
  }
  std::ranges::sort(wanted, {}, &JobRecord::component);
  return wanted;
}

}  // namespace instep::slurm
