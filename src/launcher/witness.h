#pragma once

#include <functional>
#include <optional>

#include "launcher/companion.h"
#include "launcher/inquiries.h"
#include "launcher/time_limit_watch.h"
#include "plan/plan.h"

namespace instep::launcher {

// Tells what a launch's ranks are doing and have done: their stacks, their summary, and the
// debugger's table. It has no say in the launch's course.
class Witness final : private TimeLimitWatch::Actions {
 public:
  struct Handlers {
    std::function<void(const channel::Order&)> order_all;
    std::function<void(std::string_view)> write_error;
  };

  // Throws Error if the summary's file cannot be written.
  Witness(os::EventLoop& loop, os::Children& children, const Facts& facts, const Plan& plan,
          Handlers handlers);

  void agent_joined(int agent) { inquiries_.agent_joined(agent); }
  void agent_lost(int agent) { inquiries_.agent_left(agent); }
  void hear(int agent, const channel::Report& report);
  void signalled(int number);

  // Prints where the ranks are, and then calls back.
  void show_ranks(const Inquiry& inquiry, std::function<void()> then);

  // Returns the launch's status, which a file that cannot be written changes from 0.
  int summarize(int status);
  bool write_summary_file(int status);

 private:
  long long now() override;
  void after(std::chrono::seconds delay, std::function<void()> callback) override;
  void ask_end_time(std::function<void(std::optional<long long>)> reply) override;
  void take_stacks(std::function<void(const Whereabouts&)> reply) override;

  void on_started(int agent, const channel::report::Started& started);
  LaunchUsage usage_of_launch(int status) const;
  bool keeps_usage() const { return facts_.request.end.print_summary || summary_file_; }

  os::EventLoop& loop_;
  os::Children& children_;
  const Facts& facts_;
  const Plan& plan_;
  Handlers handlers_;
  Inquiries inquiries_;
  TimeLimitWatch time_limit_{*this};
  std::optional<Companion> scontrol_;
  std::string job_record_;
  std::map<std::size_t, std::string> executables_;  // by program
  os::Descriptor summary_file_;
  os::EventLoop::Clock::time_point start_time_ = os::EventLoop::Clock::now();
  std::vector<RankUsage> usage_;
};

}  // namespace instep::launcher
