#include "site/record.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <ctime>

#include "os/descriptor.h"
#include "os/own_process.h"
#include "os/process.h"
#include "os/report.h"

namespace instep::site {
namespace {

// One word, or words in double quotes, so that no value can pass for another field.
std::string field(std::string_view value) {
  constexpr std::size_t longest = 200;
  if (value.empty()) return "none";
  std::string text = printable(value.substr(0, longest));
  std::ranges::replace_if(
      text, [](char c) { return c == '"' || c == '=' || c == '\n'; }, '_');
  return text.find_first_of(" \t") == std::string::npos ? text : '"' + text + '"';
}

// One file for each user and host, since appending over NFS is not atomic.
void append_to_record(const std::string& directory, const std::string& line) {
  std::string path = fmt::format("{}/{}.{}", directory, getuid(), os::host_name());
  os::Descriptor file(
      open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600));
  struct stat status {};
  // Another user may have taken the name, but cannot foresee this one.
  if (!file || fstat(file.get(), &status) != 0 || status.st_uid != geteuid() ||
      status.st_nlink != 1)
    file = os::Descriptor(mkstemp(path.append(".XXXXXX").data()));
  // Only the group that the directory gives its files is the site's. Ours may be everybody's.
  const bool is_for_group =
      stat(directory.c_str(), &status) == 0 && (status.st_mode & S_ISGID) != 0;
  fchmod(file.get(), is_for_group ? 0640 : 0600);
  os::write_all(file.get(), line);
}

}  // namespace

void SiteRecord::note(const Plan& plan) {
  route = name_of(plan.route);
  ranks = plan.spec.layout.size();
  nodes = static_cast<int>(nodes_with_ranks(plan).size());
  for (const Decision& decision : plan.decisions) {
    if (decision.topic == "route") reason = decision.reason;
  }
}

void SiteRecord::write(std::optional<int> status) {
  const std::string& directory = site_.record_directory.value;
  if (std::exchange(is_written_, true) || (!site_.syslog.value && directory.empty())) return;
  const std::chrono::duration<double> duration = std::chrono::steady_clock::now() - start_;
  std::string line = fmt::format(
      "job={} uid={} library={} route={} ranks={} status={} outcome={} step={} nodes={} "
      "seconds={} program={} version={} reason={} causes={}",
      field(lookup(environment_, "SLURM_JOB_ID").value_or("")), getuid(), name_of(library.family),
      field(route), ranks, status ? std::to_string(*status) : "none", outcome, field(step), nodes,
      status ? fmt::format("{:.3f}", duration.count()) : "none", field(base_name(program)),
      field(library.version), field(reason), field(join(causes, ",")));
  if (const auto& seen = observation) {
    line += fmt::format(" would={} changes={} launchers_ranks={} removed={} options={}",
                        seen->would, field(join(seen->changes, ",")),
                        seen->launchers_ranks > 0 ? std::to_string(seen->launchers_ranks) : "none",
                        field(join(seen->removed, ",")), field(join(seen->options, ",")));
  }
  const std::time_t now = std::time(nullptr);
  char time[32];
  std::strftime(time, sizeof time, "%FT%TZ", std::gmtime(&now));
  const std::string writer = fmt::format("instep[{}]", getpid());
  const auto log = [&] {
    if (site_.syslog.value) {
      openlog(writer.c_str(), 0, LOG_USER);
      syslog(LOG_INFO, "%s time=%s", line.c_str(), time);  // its own stamp may lack the year
    }
    if (!directory.empty())
      append_to_record(directory,
                       fmt::format("{} {} {}: {}\n", time, os::host_name(), writer, line));
  };
  // A file system that hangs must not hold the launch. But the job's end would kill the writer.
  if (!os::run_detached(log, std::chrono::seconds(2))) {
    os::print_warning("the site's record in " + (directory.empty() ? "syslog" : quote(directory)) +
                      " did not take this launch's line within 2 seconds, and may lack it");
  }
}

}  // namespace instep::site
