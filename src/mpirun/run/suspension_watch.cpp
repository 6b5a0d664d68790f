#include "mpirun/run/suspension_watch.h"

#include <csignal>
#include <ctime>

#include "model/text.h"
#include "os/files.h"
#include "slurm/job_record.h"

namespace instep::run {

using std::chrono::milliseconds;
using std::chrono::seconds;

SuspensionWatch::SuspensionWatch(os::EventLoop& loop, os::Children& children,
                                 const std::string& job, Environment environment, Handlers handlers)
    : loop_(loop),
      children_(children),
      question_{{"scontrol", "show", "job", job}},
      environment_(slurm::with_numeric_times(std::move(environment))),
      handlers_(std::move(handlers)),
      start_seconds_(std::time(nullptr)) {
  ask_after(seconds(2));
}

void SuspensionWatch::ask_after(milliseconds delay) {
  loop_.after(delay, [this, delay] {
    const auto path = is_stopped_ ? std::nullopt : os::find_on_path("scontrol", environment_);
    if (!path) return;
    question_.argv.front() = *path;
    answer_.clear();
    scontrol_.emplace(loop_, children_, question_, environment_,
                      Subprocess::Manner{.signal_at_our_death = SIGKILL},
                      Subprocess::Handlers{[this](bool, std::string_view line) { answer_ += line; },
                                           [this, delay](int /*status*/) { judge(delay); }});
  });
}

void SuspensionWatch::judge(milliseconds delay) {
  if (is_stopped_) return;
  bool is_suspended = false;
  bool is_running = false;
  for (const std::string_view field : split(answer_, " \n")) {
    constexpr std::string_view last_change = "SuspendTime=";
    is_suspended |= field == "JobState=SUSPENDED";
    is_running |= field == "JobState=RUNNING";
    was_suspended_ |=
        is_suspended || (field.starts_with(last_change) &&
                         to_integer(field.substr(last_change.size())) >= start_seconds_);
  }
  if (is_running && was_suspended_) return handlers_.resumed();
  if (is_suspended) handlers_.suspended();
  ask_after(std::min<milliseconds>(delay * 5 / 4, seconds(15)));
}

}  // namespace instep::run
