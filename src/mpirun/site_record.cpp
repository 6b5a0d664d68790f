// Writes the line to syslog or to a file.
#include "mpirun/site_record.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "model/text.h"
#include "os/descriptor.h"
#include "os/own_process.h"
#include "os/streams.h"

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

template <typename Words>
std::string list_field(const Words& words) {
  return field(fmt::format("{}", fmt::join(words, ",")));
}

// One file for each user and host, since appending over NFS is not atomic.
void append_to_record(const std::string& directory, const std::string& line) {
  const std::string host = os::host_name();
  const os::Descriptor file(
      open(fmt::format("{}/{}.{}", directory, getuid(), host).c_str(),
           O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644));
  struct stat status {};
  // Another user may have put something there first. Our umask must not hide it from the site.
  if (!file || fstat(file.get(), &status) != 0 || status.st_uid != geteuid() ||
      status.st_nlink != 1 || fchmod(file.get(), 0644) != 0) {
    return;
  }
  const std::time_t now = std::time(nullptr);
  char time[32];
  std::strftime(time, sizeof time, "%FT%TZ", std::gmtime(&now));
  os::write_all(file.get(), fmt::format("{} {} instep[{}]: {}\n", time, host, getpid(), line));
}

}  // namespace

std::string without_words_of(const std::vector<std::string>& texts, std::string_view message) {
  constexpr std::string_view separators = " \t\r\n:;,=/.'\"()[]";
  std::set<std::string_view> theirs;
  for (const std::string& text : texts) {
    for (const std::string_view word : split(text, separators)) theirs.insert(word);
  }
  std::string masked;
  const char* done = message.data();
  for (const std::string_view word : split(message, separators)) {
    const bool is_plain =
        word.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_") ==
        std::string_view::npos;
    const bool is_option = word.starts_with('-') && word.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ",
                                                                       2) == std::string_view::npos;
    masked.append(done, word.data())
        .append(is_plain && (is_option || !theirs.contains(word)) ? word : "_");
    done = word.data() + word.size();
  }
  return masked.append(done, message.data() + message.size());
}

SiteRecord::SiteRecord(const Settings& site, const Environment& environment)
    : site_(site), environment_(environment) {}

void SiteRecord::note(const Plan& plan) {
  route = name_of(plan.route);
  ranks = plan.spec.layout.size();
  nodes = static_cast<int>(
      std::ranges::count_if(plan.nodes, [](const PlannedNode& node) { return node.ranks > 0; }));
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
      status ? fmt::format("{:.3f}", duration.count()) : "none",
      field(program.substr(program.rfind('/') + 1)), field(library.version), field(reason),
      list_field(causes));
  if (const auto& seen = observation) {
    line += fmt::format(" would={} changes={} launchers_ranks={} removed={} options={}",
                        seen->would, list_field(seen->changes),
                        seen->launchers_ranks > 0 ? std::to_string(seen->launchers_ranks) : "none",
                        list_field(seen->removed), list_field(seen->options));
  }
  if (!directory.empty()) append_to_record(directory, line);
  if (!site_.syslog.value) return;
  openlog("instep", LOG_PID, LOG_USER);
  syslog(LOG_INFO, "%s", line.c_str());
  closelog();
}

}  // namespace instep::mpirun
