#include <algorithm>

#include "model/text.h"
#include "mpi/families.h"
#include "mpirun/doctor/doctor_findings.h"
#include "slurm/hostlist.h"

namespace instep::doctor {
namespace {

// RDMA pins every buffer that it sends from, so anything much under a node's memory is too little.
constexpr long long enough_locked_kilobytes = 1 << 20;

Finding node_fault(const char* topic, std::string what, const char* fix) {
  return {Finding::Grade::fault, topic, std::move(what), fix};
}

Finding node_ok(const char* topic, std::string what) {
  return {Finding::Grade::ok, topic, std::move(what)};
}

Finding judge_locked_memory(const NodeReport& node, const MpiLibrary& /*library*/) {
  const auto limit = to_integer(node.locked_kilobytes);
  if (!limit) return node_ok("memlock", "locked memory is unlimited");
  const std::string what = "locked memory is limited to " + node.locked_kilobytes + " KiB";
  if (*limit >= enough_locked_kilobytes) return node_ok("memlock", what);
  if (node.rdma_devices.empty()) return node_ok("memlock", what + ", enough without RDMA");
  return node_fault("memlock", what + ", too little for RDMA (\"cannot create cq\")",
                    "an administrator must raise the hard limit: LimitMEMLOCK=infinity for slurmd");
}

Finding judge_rdma(const NodeReport& node, const MpiLibrary& /*library*/) {
  if (node.rdma_devices.empty()) return node_ok("RDMA", "no device");
  if (node.rdma_trouble.empty()) return node_ok("RDMA", node.rdma_devices + " can be used");
  return node_fault("RDMA", node.rdma_devices + " cannot be used: " + node.rdma_trouble,
                    "an administrator must load ib_uverbs and open /dev/infiniband to jobs");
}

Finding judge_directory(const NodeReport& node, const MpiLibrary& /*library*/) {
  if (node.directory_trouble.empty()) return node_ok("directory", "can be entered");
  return node_fault("directory", node.directory_trouble,
                    "work on a file system that the nodes share, or name a directory with -wdir");
}

Finding judge_program(const NodeReport& node, const MpiLibrary& library) {
  if (!node.missing_program.empty()) {
    return node_fault("program", node.missing_program + " is missing or not executable",
                      "check its name and mode, and keep it on a file system that the nodes share");
  }
  if (!node.missing_libraries.empty()) {
    return node_fault("program", "cannot find " + node.missing_libraries,
                      "load the modules that it was built with, or add to LD_LIBRARY_PATH");
  }
  if (library.in_program && !node.library.empty() && node.library != mpi::title_of(library)) {
    return node_fault("program", "loads " + node.library + ", not " + mpi::title_of(library),
                      "install the same MPI on every node, or use one on a shared file system");
  }
  return node_ok("program", "nothing is missing");
}

Finding judge_reach(const NodeReport& node, const MpiLibrary& /*library*/) {
  if (node.reach_trouble.empty()) return node_ok("network", "the launch node can be reached");
  return node_fault("network", node.reach_trouble,
                    "the nodes must resolve the launch node's name and pass its firewall; or "
                    "launch from a batch script");
}

}  // namespace

Findings judge_nodes(const std::vector<NodeReport>& reports, const MpiLibrary& library) {
  Findings findings;
  for (const auto judge :
       {judge_locked_memory, judge_rdma, judge_directory, judge_program, judge_reach}) {
    Findings kinds;
    std::map<std::string, std::vector<std::string>> nodes;
    for (const NodeReport& report : reports) {
      Finding finding = judge(report, library);
      std::vector<std::string>& alike = nodes[finding.what];
      if (alike.empty()) kinds.push_back(std::move(finding));
      alike.push_back(report.name);
    }
    for (Finding& finding : kinds) {
      finding.what = slurm::compress_hostlist(nodes[finding.what]) + ": " + finding.what;
      findings.push_back(std::move(finding));
    }
  }
  return findings;
}

Findings judge_survey(const Allocation& job, const std::map<std::string, NodeReport>& answers,
                      std::string_view said, const MpiLibrary& library) {
  std::vector<NodeReport> reports;
  std::vector<std::string> silent;
  for (const JobNode& node : job.nodes) {
    if (answers.contains(node.name)) {
      reports.push_back(answers.at(node.name));
    } else {
      silent.push_back(node.name);
    }
  }
  Findings findings = judge_nodes(reports, library);
  if (silent.empty()) return findings;
  std::string what = slurm::compress_hostlist(silent) + " did not answer";
  const auto lines = split(said, "\n");
  const auto complaint = std::find_if(lines.begin(), lines.end(), [](std::string_view line) {
    return line.starts_with("instep: ") || line.find("error") != std::string_view::npos;
  });
  if (complaint != lines.end()) what.append(": ").append(*complaint);
  findings.push_back(
      node_fault("nodes", what,
                 "instep must be installed there at the same path, slurmd must be up, "
                 "and a firewall here must let SrunPortRange in"));
  return findings;
}

}  // namespace instep::doctor
