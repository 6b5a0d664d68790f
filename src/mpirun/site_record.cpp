#include "mpirun/site_record.h"

#include <fmt/format.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "model/text.h"
#include "mpirun/settings/settings.h"
#include "os/files.h"
#include "os/installation.h"

namespace instep::mpirun {
namespace {

// One word, or words in double quotes, so that no value can pass for another field.
std::string field(std::string_view value) {
  constexpr std::size_t longest = 200;
  if (value.empty()) return "none";
  std::string text = printable(value.substr(0, longest));
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c == '"' || c == '=' || c == '\n'; }, '_');
  return text.find_first_of(" \t") == std::string::npos ? text : '"' + text + '"';
}

}  // namespace

SiteRecord::SiteRecord(const Environment& environment) : environment_(environment) {}

void SiteRecord::write(std::optional<int> status) {
  if (std::exchange(is_written_, true) ||
      !settings::read_site_settings(environment_, os::installation_prefix(), os::read_file)
           .syslog.value) {
    return;
  }
  const std::chrono::duration<double> duration = std::chrono::steady_clock::now() - start_;
  const std::string line = fmt::format(
      "job={} uid={} library={} route={} ranks={} status={} outcome={} step={} nodes={} "
      "seconds={} program={} version={} reason={}",
      field(lookup(environment_, "SLURM_JOB_ID").value_or("")), getuid(), name_of(library.family),
      field(route), ranks, status ? std::to_string(*status) : "none", outcome, field(step), nodes,
      status ? fmt::format("{:.3f}", duration.count()) : "none",
      field(program.substr(program.rfind('/') + 1)), field(library.version), field(reason));
  openlog("instep", LOG_PID, LOG_USER);
  syslog(LOG_INFO, "%s", line.c_str());
  closelog();
}

}  // namespace instep::mpirun
