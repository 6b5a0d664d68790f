#pragma once

#include <optional>
#include <string>

#include "model/allocation.h"
#include "model/environment.h"
#include "os/query.h"

namespace instep::probe {

// Finds out about the job. Its one question to the controller is asked at once and answered while
// the caller does other things.
class JobProbe {
 public:
  enum class Need {
    record,         // a launch: a job that the controller does not know is an error
    record_if_any,  // a dry run: the variables will do
    variables,      // a launch in place, which must not load the controller
  };

  JobProbe(const Environment& environment, Need need);

  // None outside a job.
  std::optional<Allocation> result();

 private:
  void ask(bool with_details);
  std::string answer();

  const Environment& environment_;
  Need need_;
  std::optional<std::string> job_id_;
  std::optional<std::string> scontrol_;
  bool inside_step_ = false;
  bool on_node_ = false;
  std::optional<os::Query> query_;
};

// From Slurm's files where they can be found, which asks the controller nothing.
SlurmSite probe_slurm_site(const Environment& environment);

}  // namespace instep::probe
