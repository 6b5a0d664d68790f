// Asks at growing intervals whether the job has been suspended and resumed.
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
  was_suspended_ |= record.state == "SUSPENDED" || to_integer(record.suspend_time) >= start_time_;
  if (record.state == "RUNNING" && was_suspended_) return handlers_.resumed();
  if (record.state == "SUSPENDED") handlers_.suspended();
  ask_after(std::min<milliseconds>(delay * 5 / 4, std::chrono::seconds(15)));
}

}  // namespace instep::run
