// The one way to ask the Slurm controller about the caller's job.
#pragma once

#include <optional>

#include "os/subprocess.h"
#include "slurm/job_record.h"

namespace instep::probe {

class JobQuery {
 public:
  struct Answer {
    std::vector<slurm::JobRecord> records;  // none if the question failed
    std::string text;                       // that they were read from, or else the complaint
  };
  // Each node's share costs the controller its whole table of nodes.
  enum class Detail { none, shares };

  JobQuery(os::EventLoop& loop, os::Children& children, const Environment& environment)
      : loop_(loop), children_(children), environment_(environment) {}

  // Replies once, unless another question takes this one's place.
  void ask(Detail detail, const std::function<void(const Answer&)>& reply);

 private:
  os::EventLoop& loop_;
  os::Children& children_;
  const Environment& environment_;
  std::optional<os::Subprocess> scontrol_;
};

}  // namespace instep::probe
