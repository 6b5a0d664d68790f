#pragma once

#include <ctime>
#include <list>

#include "channel/connection.h"
#include "diagnose/stacks/watch/hang_watch.h"
#include "diagnose/stacks/watch/stack_queries.h"
#include "diagnose/stacks/watch/time_limit_watch.h"
#include "diagnose/summary/summary.h"
#include "mpirun/probe/slurm_probe.h"
#include "mpirun/run/supervisor.h"

namespace instep::run {

// Tells what a launch's ranks are doing and have done: their stacks, their summary, and the
// debugger's table. It ends a launch only if the settings ask it to end one that hangs.
class RankMonitor final : private stacks::TimeLimitWatch::Actions {
 public:
  struct Handlers {
    std::function<void(const channel::Order&)> order_all;
    std::function<void(std::string_view)> write_error;
  };

  // Throws Error if the summary's file cannot be written.
  RankMonitor(os::EventLoop& loop, os::Children& children, const Facts& facts, const Plan& plan,
              Supervisor& supervisor, Handlers handlers);

  void agent_joined(int agent) { queries_.agent_joined(agent); }
  void agent_lost(int agent, bool is_killed) {
    queries_.agent_left(agent, true);
    if (is_killed) hangs_.agent_lost();
  }
  void hear(int agent, const channel::Report& report);
  void signalled(int number);
  void launch_is_ending() { hangs_.stop(); }
  Hang hang() const { return hangs_.verdict(); }

  // Prints where the ranks are, and then calls back.
  void show_ranks(const StackQuery& query, std::function<void()> then);

  // Returns the launch's status, which a file that cannot be written changes from 0.
  int summarize(const Conclusion& conclusion);
  bool write_summary_file(const Conclusion& conclusion);

 private:
  long long now() override { return std::time(nullptr); }
  void after(std::chrono::seconds delay, std::function<void()> callback) override {
    loop_.after(delay, std::move(callback));
  }
  void ask_end_time(std::function<void(std::optional<long long>)> reply) override;
  void take_stacks(std::function<void(const StackReport&)> reply) override;

  void expect_last_look(bool is_silent);
  void accept_askers();
  void on_started(int agent, const channel::report::Started& started);
  diagnose::LaunchUsage usage_of_launch(const Conclusion& conclusion) const;

  os::EventLoop& loop_;
  probe::JobQuery job_query_;
  const Facts& facts_;
  const Plan& plan_;
  Handlers handlers_;
  stacks::StackQueries queries_;
  stacks::TimeLimitWatch time_limit_{*this};
  stacks::HangWatch hangs_;
  os::Descriptor listener_;  // for instep --stacks PID
  std::list<channel::Connection> askers_;
  std::map<std::size_t, std::string> executables_;  // by program
  os::Descriptor summary_file_;
  os::EventLoop::Clock::time_point start_time_ = os::EventLoop::Clock::now();
  std::vector<RankUsage> usage_;
  bool are_independent_ = true;
  int nodes_in_mpi_ = 0;
  diagnose::TransportLog transports_;
};

}  // namespace instep::run
