// Counts the record's lines by what happened, or would have.
#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <unordered_set>

#include "os/descriptor.h"
#include "os/report.h"
#include "site/record.h"

namespace instep::site {
namespace {

using Text = std::string_view;

enum Section { launches, routes, changes, refusals, unknowns, failures, causes };
constexpr Text section_titles[] = {"Launches",  "Routes",   "What would change", "Refused",
                                   "Not known", "Failures", "Causes of failure"};

constexpr std::pair<Text, Text> change_titles[] = {{"count", "another number of ranks"},
                                                   {"placement", "ranks on other nodes"},
                                                   {"binding", "ranks bound to other CPUs"},
                                                   {"threads", "OMP_NUM_THREADS set"}};

// The NAME=VALUE words of a line, as views of it.
class Fields {
 public:
  void read(Text line) {
    all_.clear();
    for (std::size_t sign = 0; (sign = line.find('=')) != Text::npos;) {
      const bool is_quoted = line.substr(sign + 1).starts_with('"');
      const std::size_t start = sign + (is_quoted ? 2 : 1);
      const std::size_t end = std::min(line.find(is_quoted ? '"' : ' ', start), line.size());
      all_.emplace_back(line.substr(0, sign), line.substr(start, end - start));
      line.remove_prefix(std::min(end + (is_quoted ? 2 : 1), line.size()));
    }
  }

  Text operator[](Text name) const {
    const auto found = std::ranges::find(all_, name, &std::pair<Text, Text>::first);
    return found == all_.end() ? "none" : found->second;
  }

 private:
  std::vector<std::pair<Text, Text>> all_;
};

// The first time in the form 2026-03-09T08:00:00; empty if there is none.
Text time_in(Text text) {
  for (auto at = text.find('T', 10); at != Text::npos && at + 9 <= text.size();
       at = text.find('T', at + 1)) {
    if (text[at - 6] == '-' && text[at - 3] == '-' && text[at + 3] == ':')
      return text.substr(at - 10, 19);
  }
  return {};
}

class Tally {
 public:
  void add_line(Text line) {
    const auto start = line.find("job=");
    if (start == Text::npos) return;
    line_ = line.substr(start, line.find_last_not_of('\r') + 1 - start);
    fields_.read(line_);
    const Text outcome = fields_["outcome"];
    if (outcome == "none" || !contains(line_, " reason=")) return;
    time_ = time_in(fields_["time"] == "none" ? line.substr(0, start) : fields_["time"]);
    if (!time_.empty() && (first_time_.empty() || time_ < first_time_)) first_time_ = time_;
    if (time_ > last_time_) last_time_ = time_;
    ++lines_;
    const Text would = fields_["would"];
    if (fields_["route"] != "none" && would != "unknown") count(routes, fields_["route"]);
    if (outcome != "observed") {
      count(launches, std::string("were ").append(outcome));
      if (outcome == "refused") count(refusals, fields_["reason"]);
      if (outcome == "launched" && fields_["status"] != "0" && fields_["status"] != "none")
        count(failures, "of those that instep launched");
      for (const Text cause : list("causes")) count(causes, cause);
    } else if (would == "refuse" || would == "unknown") {
      count(launches, would == "refuse" ? "would be refused" : "could not be judged");
      count(would == "refuse" ? refusals : unknowns, fields_["reason"]);
    } else {
      count(launches, fields_["changes"] == "none" ? "would not change" : "would change");
      for (const auto& [change, title] : change_titles) {
        if (fields_["changes"].find(change) != Text::npos) count(changes, title);
      }
      for (const Text name : list("removed")) count(changes, std::string(name) + " removed");
    }
  }

  std::string text() const {
    if (lines_ == 0) return {};
    std::string text = fmt::format("{} launch{}", lines_, lines_ == 1 ? "" : "es");
    if (!first_time_.empty())
      text += fmt::format(", from {:.10} to {:.10}", first_time_, last_time_);
    text += "\n";
    for (const auto& [section, rows] : sections_) {
      std::vector<std::pair<std::string, Row>> sorted(rows.begin(), rows.end());
      std::ranges::stable_sort(sorted, std::greater{},
                               [](auto& row) { return row.second.launches; });
      text += fmt::format("\n{}\n", section_titles[section]);
      for (const auto& [what, row] : sorted) {
        text += fmt::format("{:>8}  {} ({})\n", row.launches, what,
                            counted(std::ssize(row.users), "user"));
        if (section >= changes) text += fmt::format("{:10}last:{}\n", "", in_brief(row.last));
      }
    }
    return printable(text);
  }

 private:
  struct Row {
    long long launches = 0;
    std::unordered_set<long long> users;
    std::string last;  // the latest line
    std::string time;  // of that line
  };

  std::vector<Text> list(Text name) const {
    return split(fields_[name] == "none" ? "" : fields_[name], ",");
  }

  void count(Section section, Text what) {
    auto& rows = sections_[section];
    const auto found = rows.find(what);
    Row& row = found != rows.end() ? found->second : rows[std::string(what)];
    ++row.launches;
    row.users.insert(to_integer(fields_["uid"]).value_or(-1));
    if (section < changes || time_ < row.time) return;
    row.last = line_;
    row.time = time_;
  }

  static std::string in_brief(Text line) {
    Fields fields;
    fields.read(line);
    std::string brief;
    for (const Text name : {"job", "uid", "program", "options", "ranks", "launchers_ranks"}) {
      if (fields[name] != "none" && (fields[name] != "0" || name == "uid"))
        brief += fmt::format(" {}={}", name, fields[name]);
    }
    return brief;
  }

  Text line_;  // the one at hand
  Text time_;
  Fields fields_;
  long long lines_ = 0;
  std::string first_time_;
  std::string last_time_;
  std::map<Section, std::map<std::string, Row, std::less<>>> sections_;
};

// False if it cannot be opened. A line that overflows the buffer is none of ours.
bool add_file(const std::string& path, int flags, Tally& tally) {
  const os::Descriptor file(path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | flags));
  static char buffer[1 << 16];
  std::size_t held = 0;
  for (ssize_t count = 0; (count = read(file.get(), buffer + held, sizeof buffer - held)) > 0;) {
    Text rest(buffer, held + count);
    for (std::size_t end = 0; (end = rest.find('\n')) != Text::npos; rest.remove_prefix(end + 1))
      tally.add_line(rest.substr(0, end));
    held = rest.size() % sizeof buffer;
    std::memmove(buffer, rest.data(), held);
  }
  tally.add_line({buffer, held});
  return static_cast<bool>(file);
}

}  // namespace

int summarize_record(std::vector<std::string> paths) {
  if (paths.empty()) paths.emplace_back("-");
  Tally tally;
  int unread = 0;
  for (const std::string& path : paths) {
    if (path != "-" && access(path.c_str(), R_OK) != 0)
      throw os::system_error("read " + quote(path));
    if (!std::filesystem::is_directory(path)) {
      add_file(path, 0, tally);
      continue;
    }
    // Everybody writes there, so nothing that is found there may stop the summary.
    for (const auto& entry : std::filesystem::directory_iterator(path)) {
      if (std::filesystem::is_regular_file(entry.symlink_status()) &&
          !add_file(entry.path(), O_NOFOLLOW | O_NONBLOCK, tally))
        ++unread;
    }
  }
  if (unread > 0)
    os::print_warning(counted(unread, "file") +
                      " of the record cannot be read by you, and the summary lacks those launches");
  const std::string text = tally.text();
  if (text.empty()) {
    throw Error("there is no line of instep's record in " + quote(paths),
                "give the folder of record_directory, or: journalctl -t instep | instep "
                "--summarize-record");
  }
  os::print(text);
  return 0;
}

}  // namespace instep::site
