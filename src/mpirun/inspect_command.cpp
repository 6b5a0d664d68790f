#include "mpirun/inspect_command.h"

#include <unistd.h>

#include <list>

#include "channel/answer_lines.h"
#include "channel/connection.h"
#include "channel/contact_info.h"
#include "channel/helper_messages.h"
#include "channel/messages.h"
#include "model/text.h"
#include "mpirun/explain/report_json.h"
#include "mpirun/explain/stack_tree.h"
#include "os/local_socket.h"
#include "os/own_process.h"
#include "os/query.h"
#include "os/report.h"
#include "slurm/side_step.h"
#include "stacks/merge/merging.h"

namespace instep::mpirun {
namespace {

constexpr std::chrono::seconds wait_for_slurm(20);

std::string run_slurm_command(const std::string& name, std::vector<std::string> arguments,
                              const Environment& environment, std::chrono::seconds patience) {
  arguments.insert(arguments.begin(), name);
  os::Query query(arguments, environment);
  if (query.wait(patience)) return query.text();
  return query.text() + "\n" + name + " did not end in " + counted(patience.count(), "second");
}

std::vector<NodeAnswer> ask_nodes(const std::string& job, bool for_stacks,
                                  const Environment& environment) {
  const auto components = slurm::running_components(
      run_slurm_command("squeue", slurm::squeue_arguments(job), environment, wait_for_slurm), job);
  std::vector<NodeAnswer> answers;
  for (const slurm::RunningJob& component : components) {
    std::vector<std::string> arguments = slurm::side_step_arguments(component);
    arguments.insert(arguments.end(), {os::own_executable(), std::string(ask_agents_argument),
                                       for_stacks ? "stacks" : "ranks", component.id});
    const auto read = channel::read_answer_lines<std::vector<NodeAnswer>>(
        run_slurm_command("srun", arguments, environment, wait_for_slurm + longest_stack_query));
    if (std::ssize(read.answers) < component.nodes) os::write_all(STDERR_FILENO, read.other_text);
    if (read.answers.empty()) {
      throw Error("no node of job " + job + " answered",
                  "the job must be yours, and its nodes must have " + quote(os::own_executable()));
    }
    for (const auto& of_node : read.answers)
      answers.insert(answers.end(), of_node.begin(), of_node.end());
  }
  return answers;
}

}  // namespace

int inspect_command(const cli::CommandLine& line, const Environment& environment) {
  const bool for_stacks = line.action == cli::Action::stacks;
  const std::vector<LaunchStackReport> launches = stacks::merge_launches(
      ask_nodes(line.job, for_stacks, slurm::outsiders_environment(environment)));
  if (launches.empty()) {
    throw Error(
        "no launch of instep's is running in job " + line.job,
        "ranks that srun or another mpirun started, or --route=direct, are out of its sight");
  }
  if (line.json) {
    os::print(for_stacks ? explain::stacks_json(line.job, launches)
                         : explain::ranks_json(line.job, launches));
    return 0;
  }
  for (const LaunchStackReport& launch : launches) {
    os::print((&launch == launches.data() ? "" : "\n") + explain::launch_heading(launch) +
              (for_stacks ? explain::stack_tree(launch.ranks.groups)
                          : explain::rank_table(launch.ranks.processes)));
  }
  return 0;
}

int ask_agents_here(const std::vector<std::string>& arguments) {
  if (arguments.size() != 2) throw Error("--ask-agents is instep's own", "use --stacks JOBID");
  const StackQuery query{arguments[0] == "stacks", arguments[0] != "stacks"};
  os::EventLoop loop;
  std::list<channel::Connection> agents;
  std::vector<NodeAnswer> answers;
  for (const std::string& name : os::local_sockets(channel::agent_sockets_of(arguments[1]))) {
    os::Descriptor socket = os::connect_locally(name, os::IfBusy::fail);
    if (!socket) continue;
    const auto hear = [&, index = agents.size()](std::string_view bytes) {
      answers.push_back(channel::decode<NodeAnswer>(bytes));
      std::next(agents.begin(), static_cast<long>(index))->close();
    };
    agents.emplace_back(loop, std::move(socket), channel::longest_report,
                        channel::Connection::Handlers{hear, [](int /*code*/) {}});
    agents.back().send(channel::FromHelper(query));
  }
  bool is_late = false;
  loop.after(longest_stack_query, [&] { is_late = true; });
  while (!is_late && std::ranges::any_of(agents, &channel::Connection::is_open)) loop.run_once();
  const Environment environment = os::current_environment();
  os::print(channel::to_answer_lines(lookup(environment, "SLURM_PROCID").value_or("0"), answers));
  return 0;
}

}  // namespace instep::mpirun
