#include <unistd.h>

#include <cstring>

#include "diagnose/causes/node_state.h"
#include "diagnose/doctor/doctor.h"
#include "hardware/fabric.h"
#include "mpi/families.h"
#include "mpirun/probe/linked_libraries.h"
#include "mpirun/probe/program_probe.h"
#include "os/own_process.h"
#include "slurm/hostlist.h"

namespace instep::doctor {
namespace {

using enum Finding::Grade;

constexpr std::chrono::seconds wait_for_nodes(30);
constexpr std::chrono::seconds wait_for_a_connection(5);
// Open MPI takes this much for the shared memory of one rank.
constexpr long long least_free_bytes = 4 << 20;

struct NodeQuestion {
  std::vector<Segment> programs;
  std::string library;      // the title of the MPI that they load on the launch node, if any
  std::string launch_host;  // by its name, as the libraries' daemons call it
  int port = 0;
};

Finding examine_locked_memory(const FabricPorts& ports) {
  const auto limit = os::raise_locked_memory_limit();
  if (!limit) return {ok, "memlock", "locked memory is unlimited"};
  const std::string what = fmt::format("locked memory is limited to {} KiB", *limit / 1024);
  if (*limit >= enough_locked_bytes) return {ok, "memlock", what};
  if (active_port(ports) == nullptr) return {ok, "memlock", what + ", enough without RDMA"};
  return {fault, "memlock", what + ", too little for RDMA (\"cannot create cq\")",
          "an administrator must raise the hard limit: LimitMEMLOCK=infinity for slurmd"};
}

Finding examine_ports(const FabricPorts& ports) {
  if (ports.empty()) return {ok, "RDMA", "there is no RDMA device"};
  const std::string what = join(map_list(ports, describe_port), "; ");
  if (active_port(ports) == nullptr)
    return {warning, "RDMA", what, "if it is meant to be used, tell an administrator"};
  const std::string trouble = hardware::fabric_device_trouble();
  if (trouble.empty()) return {ok, "RDMA", what};
  return {fault, "RDMA", what + ", but cannot be used: " + trouble,
          "an administrator must load ib_uverbs and open /dev/infiniband to jobs"};
}

Finding examine_room(const Environment& environment) {
  const std::string temporary(lookup(environment, "TMPDIR").value_or("/tmp"));
  for (const std::string& path : {std::string("/dev/shm"), temporary}) {
    const FileSystemUse use = diagnose::use_of_file_system(path);
    if (use.size_bytes == 0 || use.free_bytes >= least_free_bytes) continue;
    return {fault, "room",
            fmt::format("{} is full: it has {} MiB, and {} KiB are free", quote(path),
                        use.size_bytes >> 20, use.free_bytes >> 10),
            "remove files there, or point TMPDIR at a larger file system"};
  }
  return {ok, "room", "neither /dev/shm nor TMPDIR is full"};
}

Finding examine_directories(const std::vector<Segment>& programs) {
  for (const Segment& program : programs) {
    if (access((program.directory + "/").c_str(), X_OK) == 0) continue;
    const char* cause = std::strerror(errno);
    return {fault, "directory", quote(program.directory) + ": " + cause,
            "work on a file system that the nodes share, or name a directory with -wdir"};
  }
  return {ok, "directory", "the directory can be entered"};
}

Finding examine_programs(const NodeQuestion& asked, const Environment& environment) {
  for (const Segment& program : asked.programs) {
    const probe::RankCommand command = probe::innermost_command(program, environment);
    if (!command.missing.empty()) {
      return {fault, "program", quote(command.missing) + " is missing or not executable",
              "check its name and mode, and keep it on a file system that the nodes share"};
    }
    const auto linked = probe::follow_links(command.file, command.directory, command.environment,
                                            probe::Depth::everything);
    if (linked && !linked->missing.empty()) {
      return {fault, "program", fmt::format("cannot find {}", fmt::join(linked->missing, ", ")),
              "load the modules that it was built with, or add to LD_LIBRARY_PATH"};
    }
    if (linked && !linked->missing_version.empty()) {
      return {fault, "program", linked->missing_version,
              "build it on this system, or load the modules that it was built with"};
    }
    if (!linked || !linked->library || asked.library.empty()) continue;
    if (const std::string title = mpi::title_of(*linked->library); title != asked.library) {
      return {fault, "program", "loads " + title + ", not " + asked.library,
              "install the same MPI on every node, or use one on a shared file system"};
    }
  }
  return {ok, "program", "no program or library is missing"};
}

Finding examine_reach(const NodeQuestion& asked) {
  std::string failure;
  if (os::connect_to_host(asked.launch_host, asked.port, wait_for_a_connection, failure))
    return {ok, "network", "the launch node can be reached"};
  const char* what = errno == ENOENT ? "cannot resolve " : "cannot connect to ";
  return {fault, "network", what + asked.launch_host + ": " + failure,
          "the nodes must resolve the launch node's name and pass its firewall; or launch from a "
          "batch script"};
}

NodeReport examine_node(const NodeQuestion& asked) {
  const Environment environment = os::current_environment();
  const FabricPorts ports = hardware::fabric_ports();
  NodeReport report{{examine_locked_memory(ports), examine_ports(ports), examine_room(environment),
                     examine_directories(asked.programs), examine_programs(asked, environment)},
                    ports};
  if (asked.port != 0) report.findings.push_back(examine_reach(asked));
  return report;
}

// `said` is what srun printed.
Finding judge_silence(const std::vector<std::string>& nodes, std::string_view said) {
  std::string what = slurm::compress_hostlist(nodes) + " did not answer";
  const auto lines = split(said, "\n");
  const auto complaint = std::ranges::find_if(lines, [](std::string_view line) {
    return line.starts_with("instep: ") || contains(line, "error");
  });
  if (complaint != lines.end()) what.append(": ").append(*complaint);
  return {fault, "nodes", what,
          "instep must be installed there at the same path, slurmd must be up, and a firewall here "
          "must let SrunPortRange in"};
}

}  // namespace

Findings merge_reports(const std::map<std::string, NodeReport>& by_node) {
  Findings kinds;
  std::map<std::string, std::vector<std::string>> nodes;
  std::map<std::string, FabricPorts> ports;
  const auto add = [&](const std::string& node, const Finding& finding) {
    if (nodes[finding.what].empty()) {
      const auto same = std::find_if(kinds.rbegin(), kinds.rend(),
                                     [&](auto& other) { return other.topic == finding.topic; });
      kinds.insert(same == kinds.rend() ? kinds.end() : same.base(), finding);
    }
    nodes[finding.what].push_back(node);
  };
  for (const auto& [node, report] : by_node) {
    ports[node] = report.ports;
    for (const Finding& finding : report.findings) add(node, finding);
  }
  for (const OddPort& odd : odd_ports(ports)) {
    add(odd.node, {odd.port.is_active() ? warning : fault, "RDMA", odd.text,
                   "tell an administrator, and meanwhile keep jobs off it with --exclude"});
  }
  for (Finding& kind : kinds) {
    std::vector<std::string>& names = nodes[kind.what];
    std::ranges::stable_sort(names, {}, &std::string::size);  // n9 before n10
    kind.what = slurm::compress_hostlist(names) + ": " + kind.what;
  }
  return kinds;
}

Findings examine_nodes(const Facts& facts, const std::vector<Segment>& programs) {
  NodeQuestion question{programs, facts.library.in_program ? mpi::title_of(facts.library) : "",
                        os::host_name()};
  if (!facts.job || facts.slurm.srun.empty())
    return merge_reports({{os::host_name(), examine_node(question)}});
  probe::NodeSurvey survey("doctor", slurm::components_of(*facts.job), facts.slurm,
                           facts.environment);
  question.port = survey.port();
  const auto reports = survey.ask<NodeReport>(question, wait_for_nodes);
  Findings findings = merge_reports(reports);
  append(findings, survey_reach(survey));
  std::vector<std::string> silent;
  for (const JobNode& node : facts.job->nodes) {
    if (!reports.contains(node.name)) silent.push_back(node.name);
  }
  if (!silent.empty()) findings.push_back(judge_silence(silent, survey.finish()));
  return findings;
}

std::string examine_this_node(std::string_view question) {
  return channel::encode(examine_node(channel::decode<NodeQuestion>(question)));
}

}  // namespace instep::doctor
