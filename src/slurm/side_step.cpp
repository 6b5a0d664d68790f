#include "slurm/side_step.h"

#include "model/error.h"
#include "model/text.h"
#include "slurm/hostlist.h"

namespace instep::slurm {

Environment outsiders_environment(Environment environment) {
  std::erase_if(environment, [](const auto& variable) {
    const std::string& name = variable.first;
    return starts_with_any(name, "SQUEUE_ SRUN_") ||
           (name.starts_with("SLURM_") && !name.starts_with("SLURM_CONF") && name != "SLURM_JWT" &&
            name != "SLURM_WORKING_CLUSTER");
  });
  return environment;
}

std::vector<std::string> squeue_command(const std::string& job) {
  return {"squeue",       "--noheader",    "--all",
          "--states=all", "--jobs=" + job, "--format=job %A %i %T %D %U %G"};
}

std::vector<RunningJob> running_components(std::string_view listing, const std::string& job) {
  const auto lines = split(listing, "\n");
  std::vector<std::vector<std::string_view>> rows;
  for (const std::string_view line : lines) {
    if (auto row = split(line, " "); row.size() == 7 && row[0] == "job")
      rows.push_back(std::move(row));
  }
  if (rows.empty()) {
    throw Error(
        "squeue does not list job " + job + (lines.empty() ? "" : ": " + std::string(lines.back())),
        "squeue --me lists your jobs");
  }
  if (rows.size() > 1 && contains(rows[0][2], '_')) {
    throw Error("job " + job + " is an array", "name one of its tasks, such as " + job + "_1");
  }
  std::vector<RunningJob> components;
  for (const auto& row : rows) {
    const std::string state = lower(row[3]);
    if (state != "running") throw Error("job " + job + " is not running: its state is " + state);
    const auto parts = split(row[2], "+");
    const bool is_component = parts.size() == 2;
    components.push_back({std::string(is_component ? parts[0] : row[1]),
                          std::string(is_component ? parts[1] : ""), to_int(row[4], 1), "",
                          static_cast<unsigned>(to_integer(row[5]).value_or(-1)),
                          static_cast<unsigned>(to_integer(row[6]).value_or(-1))});
  }
  return components;
}

std::vector<RunningJob> components_of(const Allocation& job) {
  std::vector<std::vector<std::string>> names(job.components.size());
  for (const JobNode& node : job.nodes) names[node.component].push_back(node.name);
  std::vector<RunningJob> components;
  for (const auto& nodes : names) {
    components.push_back({job.job_id, names.size() > 1 ? std::to_string(components.size()) : "",
                          static_cast<int>(nodes.size()), compress_hostlist(nodes)});
  }
  return components;
}

std::vector<std::string> side_step_command(const RunningJob& job, const std::string& name) {
  const std::string nodes = std::to_string(job.nodes);
  std::vector<std::string> words{"srun",
                                 "--jobid=" + job.id,
                                 "--nodes=" + nodes,
                                 "--ntasks=" + nodes,
                                 "--ntasks-per-node=1",
                                 "--cpus-per-task=1",
                                 "--overlap",
                                 "--mem=0",
                                 "--cpu-bind=none",
                                 "--mpi=none",
                                 "--export=ALL",
                                 "--kill-on-bad-exit=0",
                                 "--wait=0",
                                 "--input=none",
                                 "--chdir=/",
                                 "--job-name=" + name};
  if (!job.group.empty()) words.push_back("--het-group=" + job.group);
  if (!job.node_list.empty()) words.push_back("--nodelist=" + job.node_list);
  return words;
}

}  // namespace instep::slurm
