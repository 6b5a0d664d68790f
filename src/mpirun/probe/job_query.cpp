#include "mpirun/probe/job_query.h"

namespace instep::probe {

void JobQuery::ask(Detail detail, const std::function<void(const Answer&)>& reply) {
  const std::string job(lookup(environment_, "SLURM_JOB_ID").value_or(""));
  Command command{{"scontrol", "--local", "show", "job", job}};
  if (detail == Detail::shares) command.argv.insert(command.argv.begin() + 1, "--details");
  Environment environment = environment_;
  environment["SLURM_TIME_FORMAT"] = "%s";
  const auto ended = [this, job, reply](int status) {
    const std::string& out = scontrol_->text(false);
    reply(status == 0 ? Answer{slurm::parse_job_records(out, job), out}
                      : Answer{{}, out + scontrol_->text(true)});
  };
  try {
    scontrol_.emplace(loop_, children_, command, environment, os::Subprocess::Manner{},
                      os::Subprocess::Handlers{.ended = ended});
  } catch (const Error& error) {
    reply({{}, error.what()});
  }
}

}  // namespace instep::probe
