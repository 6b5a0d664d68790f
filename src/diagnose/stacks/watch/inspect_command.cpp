// Surveys the job's nodes, where a task asks each of the job's agents by its local socket.
#include "diagnose/stacks/watch/inspect_command.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "channel/connect/tls.h"
#include "channel/helper_messages.h"
#include "diagnose/stacks/merge/merging.h"
#include "diagnose/stacks/merge/stack_tree.h"
#include "diagnose/summary/summary.h"
#include "mpirun/probe/node_survey.h"
#include "mpirun/probe/slurm_probe.h"
#include "os/files.h"
#include "os/local_socket.h"

namespace instep::stacks {
namespace {

// Gives up root for good, with the open files, the terminal and the directory, since the user
// could trace a child that inherits them.
void become_user(unsigned user, unsigned group) {
  for (const int number : os::own_descriptors()) {
    if (number > STDERR_FILENO) fcntl(number, F_SETFD, FD_CLOEXEC);
  }
  if (const os::Descriptor terminal{open("/dev/tty", O_RDWR | O_CLOEXEC)}) {
    // A session's leader hangs itself up by leaving.
    const auto handler = signal(SIGHUP, SIG_IGN);
    ioctl(terminal.get(), TIOCNOTTY);
    signal(SIGHUP, handler);
  }
  // instep or Slurm may be installed for one of the user's other groups.
  const passwd* entry = getpwuid(user);
  const int grouped = entry != nullptr ? initgroups(entry->pw_name, group) : setgroups(0, nullptr);
  if (chdir("/") != 0 || grouped != 0 || setgid(group) != 0 || setuid(user) != 0 ||
      prctl(PR_SET_DUMPABLE, 0) != 0) {
    throw os::system_error("become user " + std::to_string(user));
  }
}

constexpr std::chrono::seconds wait_for_slurm(20);

struct AgentsQuestion {
  std::string job;
  StackQuery query;
};

template <typename Question>
std::vector<NodeAnswer> ask_sockets(const std::set<std::string>& names, const Question& question) {
  os::EventLoop loop;
  std::list<channel::Connection> peers;
  std::vector<NodeAnswer> answers;
  for (const std::string& name : names) {
    os::Descriptor socket = os::connect_locally(name, os::IfBusy::fail);
    if (!socket) continue;
    const auto hear = [&, index = std::ssize(peers)](std::string_view bytes) {
      answers.push_back(channel::decode<NodeAnswer>(bytes));
      std::next(peers.begin(), index)->close();
    };
    peers.emplace_back(loop, std::move(socket), channel::longest_report,
                       channel::Connection::Handlers{hear, [](int /*code*/) {}});
    peers.back().send(question);
  }
  os::run_until(loop, longest_stack_query + std::chrono::seconds(1),
                [&] { return std::ranges::none_of(peers, &channel::Connection::is_open); });
  return answers;
}

std::vector<NodeAnswer> ask_nodes(const std::string& job, bool for_stacks,
                                  Environment environment) {
  if (!os::find_on_path("squeue", environment))
    throw Error("no mpirun of yours has the process id " + job,
                "for a job's id, Slurm's squeue must be on PATH");
  os::Query squeue(slurm::squeue_command(job), slurm::outsiders_environment(environment));
  squeue.wait(wait_for_slurm);
  const auto components = slurm::running_components(squeue.text(), job);
  const SlurmSite site = probe::probe_slurm_site(environment);
  if (const slurm::RunningJob& first = components.front(); first.user != getuid()) {
    if (getuid() != 0)
      throw Error("job " + job + " is another user's", "only its owner and root may look into it");
    // Slurm makes a step for the owner only, and the agents answer nobody else. The owner can read
    // that step's variables, so it gets none of root's that it does not need.
    std::erase_if(environment, [](const auto& variable) {
      const std::string& name = variable.first;
      return name != "PATH" && name != "LD_LIBRARY_PATH" && !name.starts_with("SLURM_CONF");
    });
    // This loads TLS while we still may: a login node need not know the owner's groups.
    channel::make_cipher(std::string(32, '\0'), true);
    become_user(first.user, first.user_group);
  }
  probe::NodeSurvey survey("stacks", components, site, environment);
  const auto by_node = survey.ask<std::vector<NodeAnswer>>(
      AgentsQuestion{components.front().id, {for_stacks, !for_stacks}},
      wait_for_slurm + longest_stack_query);
  const std::string said = survey.finish();
  int nodes = 0;
  for (const slurm::RunningJob& component : components) nodes += component.nodes;
  if (std::ssize(by_node) < nodes) os::write_all(STDERR_FILENO, printable(said));
  if (by_node.empty()) {
    throw Error("no node of job " + job + " answered",
                "its nodes must have " + quote(os::own_executable()));
  }
  std::vector<NodeAnswer> answers;
  for (const auto& [node, of_node] : by_node) append(answers, of_node);
  return answers;
}

}  // namespace

int inspect_command(const cli::CommandLine& line, const Environment& environment) {
  const bool for_stacks = line.action == cli::Action::stacks;
  std::vector<NodeAnswer> answers =
      ask_sockets({channel::inspection_socket(line.job)}, StackQuery{for_stacks, !for_stacks});
  if (answers.empty()) answers = ask_nodes(line.job, for_stacks, environment);
  const std::vector<LaunchStackReport> launches = merge_launches(answers);
  if (launches.empty()) {
    throw Error("instep is not running any launch in job " + line.job,
                "it cannot see ranks that srun, another mpirun or --route=direct has started");
  }
  if (line.json) {
    os::print(for_stacks ? diagnose::stacks_json(line.job, launches)
                         : diagnose::ranks_json(line.job, launches));
    return 0;
  }
  for (const LaunchStackReport& launch : launches) {
    os::print(
        printable((&launch == launches.data() ? "" : "\n") + launch_heading(launch) +
                  (for_stacks ? stack_tree(launch.ranks) : rank_table(launch.ranks.processes))));
  }
  return 0;
}

std::string ask_agents_here(std::string_view question) {
  const auto asked = channel::decode<AgentsQuestion>(question);
  return channel::encode(ask_sockets(os::local_sockets(channel::agent_sockets_of(asked.job)),
                                     channel::FromHelper(asked.query)));
}

}  // namespace instep::stacks
