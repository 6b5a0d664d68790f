// Shows one of Open MPI's help messages for each topic and counts the rest, as its launcher does.
#pragma once

#include <map>
#include <string>

#include "model/text.h"

namespace instep::run {

class HelpMessages {
 public:
  bool is_news(const std::string& topic) { return topic.empty() || ++counts_[topic] == 1; }

  // Lines about those that were not shown; empty if all were.
  std::string account() const {
    std::string text;
    for (const auto& [topic, count] : counts_) {
      if (count == 1) continue;
      text +=
          std::to_string(count - 1) + (count == 2 ? " more process has" : " more processes have");
      text += " sent help message " + printable(topic) + "\n";
    }
    if (text.empty()) return text;
    return text + "Set MCA parameter \"orte_base_help_aggregate\" to 0 to see all of them\n";
  }

 private:
  std::map<std::string, int> counts_;
};

}  // namespace instep::run
