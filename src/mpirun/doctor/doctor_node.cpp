#include "mpirun/doctor/doctor_node.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>

#include "model/text.h"
#include "mpi/families.h"
#include "mpirun/probe/linked_libraries.h"
#include "mpirun/probe/program_probe.h"
#include "os/files.h"

namespace instep::doctor {
namespace {

// Empty if `path` can be used as `mode` says.
std::string access_trouble(const std::string& path, int mode) {
  if (access(path.c_str(), mode) == 0) return {};
  const char* cause = std::strerror(errno);
  return quote(path) + ": " + cause;
}

void examine_rdma(NodeReport& report) {
  std::vector<std::string> devices = os::list_directory("/sys/class/infiniband");
  if (devices.empty()) return;
  std::sort(devices.begin(), devices.end());
  report.rdma_devices = fmt::format("{}", fmt::join(devices, ", "));
  report.rdma_trouble = "there is no /dev/infiniband/uverbs*";
  for (const std::string& name : os::list_directory("/dev/infiniband")) {
    if (!name.starts_with("uverbs")) continue;
    report.rdma_trouble = access_trouble("/dev/infiniband/" + name, R_OK | W_OK);
    if (report.rdma_trouble.empty()) return;
  }
}

}  // namespace

NodeReport examine_node(const std::vector<Segment>& programs, const Environment& environment) {
  NodeReport report;
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_max != RLIM_INFINITY) {
    report.locked_kilobytes = std::to_string(limit.rlim_max / 1024);
  }
  examine_rdma(report);
  std::set<std::string> missing;
  for (const Segment& program : programs) {
    if (report.directory_trouble.empty()) {
      report.directory_trouble = access_trouble(program.directory + "/", X_OK);
    }
    const probe::RankCommand command = probe::innermost_command(program, environment);
    if (!command.missing.empty()) report.missing_program = quote(command.missing);
    const auto linked = probe::follow_links(command.file, command.directory, command.environment,
                                            probe::Depth::everything);
    if (!linked) continue;
    missing.insert(linked->missing.begin(), linked->missing.end());
    if (linked->library) report.library = mpi::title_of(*linked->library);
  }
  report.missing_libraries = fmt::format("{}", fmt::join(missing, ", "));
  return report;
}

}  // namespace instep::doctor
