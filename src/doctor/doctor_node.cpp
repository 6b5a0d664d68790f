#include "doctor/doctor_node.h"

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
#include "os/files.h"
#include "probe/linked_libraries.h"
#include "probe/program_probe.h"

namespace instep::doctor {
namespace {

constexpr std::string_view report_tag = "instep-doctor";
constexpr std::size_t longest_field = 700;  // srun passes lines of up to 1 KiB whole

constexpr std::string NodeReport::*report_fields[] = {
    &NodeReport::locked_kilobytes,  &NodeReport::rdma_devices,    &NodeReport::rdma_trouble,
    &NodeReport::directory_trouble, &NodeReport::missing_program, &NodeReport::missing_libraries,
    &NodeReport::library,           &NodeReport::reach_trouble};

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

std::string to_lines(const NodeReport& report) {
  std::string text;
  for (std::size_t i = 0; i < std::size(report_fields); ++i) {
    std::string value = (report.*report_fields[i]).substr(0, longest_field);
    std::replace_if(
        value.begin(), value.end(), [](char c) { return c == '\n' || c == '\t'; }, ' ');
    text += fmt::format("{}\t{}\t{}\t{}\n", report_tag, report.name, i, value);
  }
  return text;
}

std::vector<NodeReport> reports_in(std::string_view text) {
  std::map<std::string_view, NodeReport> partial;
  std::vector<NodeReport> reports;
  for (const std::string_view line : split(text, "\n")) {
    const auto words = split(line, "\t");
    if (words.size() < 3 || words[0] != report_tag) continue;
    const auto field = static_cast<std::size_t>(to_integer(words[2]).value_or(-1));
    if (field >= std::size(report_fields)) continue;
    NodeReport& report = partial[words[1]];
    report.name = words[1];
    if (words.size() > 3) report.*report_fields[field] = words[3];
    if (field + 1 == std::size(report_fields)) reports.push_back(report);
  }
  return reports;
}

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
