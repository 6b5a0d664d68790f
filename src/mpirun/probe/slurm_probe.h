#pragma once

#include "model/allocation.h"
#include "os/subprocess.h"
#include "slurm/job_record.h"

namespace instep::probe {

// The one way to ask the Slurm controller about the caller's job.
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

// Finds out about the job. Its one question to the controller is asked at once and answered while
// the caller does other things. The answer is stored for the job's later launches on this host.
class JobProbe {
 public:
  enum class Need {
    record,         // a fresh one: any failure to get it is an error
    stored_record,  // a launch. In a job of this node alone the variables will do, at a pinch.
    variables,      // a launch in place, which must not load the controller
    record_if_any,  // a dry run: the variables will do
    news,           // a fresh record if it comes soon; a job that has ended is an error
  };

  JobProbe(const Environment& environment, Need need);

  // None outside a job. The launch's timeout bounds the wait for the controller.
  std::optional<Allocation> result(std::optional<int> timeout_seconds = {});

  // Why the result had to come from the variables, so that no step can be made; or empty.
  const std::string& trouble() const { return trouble_; }

 private:
  void ask();
  bool can_do_without_controller() const;
  void wait_for_controller(std::optional<int> timeout_seconds);
  void take(const JobQuery::Answer& answer);

  const Environment& environment_;
  Need need_;
  std::optional<std::string> job_id_;
  bool inside_step_ = false;
  bool on_node_ = false;
  std::string stored_name_;
  std::string trouble_;
  std::vector<slurm::JobRecord> records_;
  os::EventLoop loop_;
  os::Children children_{loop_};
  JobQuery query_{loop_, children_, environment_};
  bool has_asked_ = false;
  std::optional<JobQuery::Answer> answer_;
};

// From Slurm's files where they can be found, which asks the controller nothing. With `trouble`
// known already, it runs none of Slurm's commands.
SlurmSite probe_slurm_site(const Environment& environment, const std::string& trouble = {});

// Adds the MPI plugins in one of Slurm's directories that srun could load, and their release.
void add_plugins_in(const std::string& directory, const Environment& environment, SlurmSite& site);

}  // namespace instep::probe
