// Counts the record's lines by what happened, or would have.
#include "mpirun/record_summary.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "model/text.h"
#include "mpirun/cli/text_file.h"
#include "mpirun/cli/values.h"
#include "os/descriptor.h"
#include "os/files.h"
#include "os/report.h"

namespace instep::mpirun {
namespace {

enum Section { launches, routes, changes, refusals, unknowns, causes };
constexpr std::string_view section_titles[] = {"Launches", "Routes",    "What would change",
                                               "Refused",  "Not known", "Causes of failure"};

class Tally {
 public:
  void add_line(std::string_view line) {
    const auto start = line.find("job=");
    if (start == std::string_view::npos || line.find(" outcome=") == std::string_view::npos) return;
    fields_.clear();
    for (const std::string& word : cli::words_of(line.substr(start), cli::Quotes::group)) {
      const cli::Assignment field = cli::cut_assignment(word);
      fields_[std::string(field.name)] = field.value.value_or("");
    }
    if (!fields_.contains("library") || !fields_.contains("reason")) return;
    const std::string& would = fields_["would"];
    if (fields_["route"] != "none" && would != "unknown") count(routes, fields_["route"]);
    if (fields_["outcome"] != "observed") {
      count(launches, "were " + fields_["outcome"]);
      if (fields_["outcome"] == "refused") count(refusals, fields_["reason"]);
      for (const std::string_view cause : split(fields_["causes"], ",")) {
        if (cause != "none") count(causes, std::string(cause));
      }
    } else if (would == "refuse" || would == "unknown") {
      count(launches, would == "refuse" ? "would be refused" : "could not be judged");
      count(would == "refuse" ? refusals : unknowns, fields_["reason"]);
    } else {
      count(launches, fields_["changes"] == "none" ? "would not change" : "would change");
      add_changes();
    }
  }

  std::string text() const {
    std::string text;
    for (const auto& [section, rows] : sections_) {
      std::vector<std::pair<std::string, Row>> sorted(rows.begin(), rows.end());
      std::ranges::stable_sort(sorted, std::greater{},
                               [](auto& row) { return row.second.launches; });
      text += fmt::format("{}{}\n", text.empty() ? "" : "\n", section_titles[section]);
      for (const auto& [what, row] : sorted) {
        text += fmt::format("{:>8}  {} ({})\n", row.launches, what,
                            counted(std::ssize(row.users), "user"));
        if (section >= changes) text += fmt::format("{:10}last: {}\n", "", row.last);
      }
    }
    return printable(text);
  }

 private:
  struct Row {
    long long launches = 0;
    std::set<std::string> users;
    std::string last;
  };

  void add_changes() {
    for (const std::string_view change : split(fields_["changes"], ",")) {
      if (change == "count") count(changes, "another number of ranks");
      if (change == "placement") count(changes, "ranks on other nodes");
      if (change == "binding") count(changes, "ranks bound to CPUs that are unbound now");
    }
    for (const std::string_view name : split(fields_["removed"], ",")) {
      if (name != "none") count(changes, fmt::format("{} removed", name));
    }
  }

  void count(Section section, const std::string& what) {
    Row& row = sections_[section][what];
    ++row.launches;
    row.users.insert(fields_["uid"]);
    row.last.clear();
    for (const char* name : {"job", "uid", "program", "options", "ranks", "launchers_ranks"}) {
      const std::string& value = fields_[name];
      if (!value.empty() && value != "none" && (value != "0" || name == std::string_view("uid")))
        row.last += fmt::format("{}{}={}", row.last.empty() ? "" : " ", name, value);
    }
  }

  std::map<std::string, std::string> fields_;  // of the line at hand
  std::map<Section, std::map<std::string, Row>> sections_;
};

}  // namespace

int summarize_record(std::vector<std::string> paths) {
  if (paths.empty()) paths.emplace_back("/dev/stdin");
  Tally tally;
  const auto add_file = [&](const std::string& path) {
    std::ifstream file(path == "-" ? "/dev/stdin" : path);
    if (!file) throw os::system_error("read " + quote(path));
    for (std::string line; std::getline(file, line);) tally.add_line(line);
  };
  for (const std::string& path : paths) {
    if (!std::filesystem::is_directory(path)) {
      add_file(path);
      continue;
    }
    if (access(path.c_str(), R_OK) != 0) throw os::system_error("list " + quote(path));
    // Everybody writes there, so a link or a pipe is passed over.
    for (const auto& entry : std::filesystem::directory_iterator(path)) {
      if (std::filesystem::is_regular_file(entry.symlink_status())) add_file(entry.path());
    }
  }
  const std::string text = tally.text();
  if (text.empty()) {
    throw Error("there is no line of instep's record in " + quote(paths),
                "give the folder of record_directory, or: journalctl -t instep | instep "
                "--summarize-record");
  }
  os::print(text);
  return 0;
}

}  // namespace instep::mpirun
