// Asks at growing intervals whether the job has been suspended, and whether that is over.
#include "mpirun/run/suspension_watch.h"

#include "model/text.h"

namespace instep::run {

using std::chrono::milliseconds;

void SuspensionWatch::ask_after(milliseconds delay) {
  loop_.after(delay, [this, delay] {
    if (is_stopped_) return;
    query_.ask(probe::JobQuery::Detail::none,
               [this, delay](const auto& answer) { judge(answer.records, delay); });
  });
}

void SuspensionWatch::judge(const std::vector<slurm::JobRecord>& records, milliseconds delay) {
  if (is_stopped_) return;
  const slurm::JobRecord record = records.empty() ? slurm::JobRecord{} : records.front();
  // The time is that of the resume, if there has been one.
  was_suspended_ |=
      to_integer(record.suspend_time) >= (record.state == "RUNNING" ? start_time_ : 1);
  if (record.state == "SUSPENDED") {
    was_suspended_ = true;
    handlers_.suspended();
  } else if (was_suspended_ && !records.empty()) {
    return handlers_.over();
  }
  ask_after(std::min<milliseconds>(delay * 5 / 4, std::chrono::seconds(15)));
}

}  // namespace instep::run
