#include "launch/supervisor.h"

#include <unistd.h>

#include <csignal>
#include <cstring>

#include "model/text.h"
#include "os/host.h"
#include "os/process_tree.h"
#include "os/report.h"
#include "slurm/hostlist.h"

namespace instep::launch {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr std::size_t most_console_backlog = 1 << 18;
constexpr milliseconds wait_for_the_others(1000);
constexpr milliseconds grace_after_failure(2000);
constexpr milliseconds wait_after_kill(5000);
constexpr milliseconds wait_for_srun(10'000);
// Slurm signals all of a job's steps within about this long.
constexpr milliseconds slurm_signal_spread(500);

bool ends_launch(int signal) {
  return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;
}

PatternFacts pattern_facts(const Plan& plan) {
  PatternFacts facts{plan.layout.size(), getpid(), os::host_name(), {}, os::microseconds_now};
  for (const PlannedNode& node : plan.nodes) {
    if (node.ranks > 0) facts.nodes.push_back(node.name);
  }
  return facts;
}

}  // namespace

Supervisor::Supervisor(os::EventLoop& loop, const Request& request, const Plan& plan)
    : loop_(loop),
      request_(request),
      plan_(plan),
      clock_(loop),
      signals_(loop, os::signals_for_ranks(),
               [this](const os::Signal& signal) { on_signal(signal); }),
      policy_(request.end, plan.layout.size()),
      output_(loop, [this](const std::string& place, int code) { on_output_failure(place, code); }),
      lines_(request.console, pattern_facts(plan),
             [this](const std::string& file, bool is_err, std::string_view bytes) {
               output_.write(file, is_err, bytes);
             }),
      input_(loop, request.console.input_ranks, plan.layout.size(),
             [this](const Order& order) {
               order.text.empty() ? orders_.push_back(order) : ranks_->obey(order);
             }),
      unfinished_helpers_(plan.orders.role == Orders::Role::task ? plan.layout.size() : 1) {
  os::block_input_output_signals();
}

int Supervisor::run(Ranks& ranks) {
  ranks_ = &ranks;
  if (const auto limit = request_.end.timeout_seconds) {
    clock_.after(seconds(*limit), [this, limit] {
      if (ending_) return;
      timed_out_ = true;
      const Error error = os::time_limit_error(*limit);
      policy_.overrule({error.status(), error.what(), error.advice()});
      end(request_.end.timeout_signal, seconds(plan_.orders.grace_seconds));
    });
  }
  ranks.start();
  input_.start();
  for (;;) {
    output_.flush();
    while (!orders_.empty()) {
      for (const Order& order : std::exchange(orders_, {})) ranks.obey(order);
    }
    ranks.hold_output(output_.backlog() >= most_console_backlog);
    if (ranks.has_finished()) break;
    take_turn();
  }
  input_.stop();
  lines_.finish();
  output_.flush();
  if (request_.end.print_all_statuses) say(policy_.describe_statuses());
  const Outcome outcome = policy_.outcome(ranks.srun_status());
  if (!outcome.message.empty()) say(outcome.message, outcome.advice);
  for (output_.flush(); output_.backlog() > 0 && !out_of_patience_; output_.flush()) take_turn();
  // A write may have failed since the outcome was settled.
  const Outcome last = policy_.outcome(ranks.srun_status());
  if (outcome.status != 0 || !output_lost_) return outcome.status;
  if (!last.message.empty()) say(last.message, last.advice);
  output_.flush();
  return last.status;
}

void Supervisor::take_turn() {
  output_.flush();
  if (orders_.empty() || ranks_->has_finished()) loop_.run_once();
}

void Supervisor::observe(const Event& event) {
  lines_.observe(event);
  input_.observe(event);
  react(policy_.observe(event));
  if (event.kind == Event::Kind::signalled) {
    on_ranks_signalled(static_cast<int>(event.value));
  } else if (event.kind == Event::Kind::finished) {
    on_helper_finished();
  } else if (event.kind == Event::Kind::binding) {
    pass_on(true, event.text);
  } else if (event.kind == Event::Kind::notice && !request_.quiet &&
             (event.value == 0 || notice_topics_.insert(event.value).second)) {
    say(std::string("warning: ").append(event.text));
  } else if (output_.backlog() >= most_console_backlog) {
    output_.flush();
    if (output_.backlog() >= most_console_backlog) ranks_->hold_output(true);
  }
}

void Supervisor::on_task_failure() {
  if (!request_.end.any_failure_ends_launch || !request_.end.nonzero_exit_ends_launch) return;
  clock_.after(wait_for_the_others, [this] { react(ExitPolicy::Reaction::end_now); });
}

void Supervisor::react(ExitPolicy::Reaction reaction) {
  const auto end_for_failure = [this] {
    // Ranks that Slurm has told to end are left the time to do it well.
    const seconds grace(plan_.orders.grace_seconds);
    signalled_by_slurm_.contains(SIGTERM)
        ? end(0, grace)
        : end(SIGTERM, std::min<milliseconds>(grace, grace_after_failure));
  };
  if (ending_) return;
  if (reaction == ExitPolicy::Reaction::end_now) end_for_failure();
  if (reaction == ExitPolicy::Reaction::end_soon) {
    clock_.after(wait_for_the_others, [this, end_for_failure] {
      if (!ending_ && policy_.must_end_after_wait()) end_for_failure();
    });
  }
}

void Supervisor::end(int signal, milliseconds grace) {
  if (std::exchange(ending_, true)) return;
  orders_.push_back({Order::Kind::terminate, signal});
  input_.stop();
  clock_.after(grace, [this] { kill_ranks(); });
}

void Supervisor::kill_ranks() {
  if (std::exchange(killed_, true)) return;
  orders_.push_back({Order::Kind::kill});
  clock_.set_suspended(false);
  clock_.after(wait_after_kill, [this] {
    // After a rank's failure its output is still owed to a slow reader. Otherwise the user wants
    // out.
    out_of_patience_ |= interrupted_ || timed_out_;
    if (ranks_->has_finished() || (output_.backlog() > 0 && !out_of_patience_)) return;
    if (const auto nodes = policy_.silent_nodes(); !nodes.empty() && output_.backlog() == 0) {
      say("no answer from " + slurm::compress_hostlist(nodes) + ", where ranks may still run",
          "the node may be down, or a rank stuck in the kernel");
    }
    ranks_->abandon();
  });
}

void Supervisor::on_helper_finished() {
  if (--unfinished_helpers_ > 0 || plan_.attempts.empty()) return;
  clock_.after(wait_for_srun, [this] {
    if (ranks_->has_finished()) return;
    say("warning: every rank has ended, but Slurm has not closed the step; its controller or a "
        "slurmd may be down");
    ranks_->abandon();
  });
}

void Supervisor::on_signal(const os::Signal& signal) {
  const bool in_job = plan_.orders.in_job;
  if (in_job && !signal.from_terminal && os::process_is_named(signal.sender, "slurmstepd")) {
    return on_signal_from_slurm(signal.number);
  }
  if (signal.number == SIGTSTP) {
    stopped_ranks_ = true;
    ranks_->obey({Order::Kind::signal, SIGSTOP});
    raise(SIGSTOP);
  } else if (signal.number == SIGCONT) {
    if (std::exchange(stopped_ranks_, false)) orders_.push_back({Order::Kind::signal, SIGCONT});
  } else {
    // Ranks that run in place in a job are in our process group, which the terminal signals whole.
    deliver(signal.number, in_job && plan_.attempts.empty() && signal.from_terminal);
  }
}

// Slurm has signalled our step. Whether it has signalled the ranks' too, only they can tell.
void Supervisor::on_signal_from_slurm(int number) {
  const bool in_place = plan_.attempts.empty();
  if (number == SIGTSTP || number == SIGCONT) {
    clock_.set_suspended(number == SIGTSTP);
    if (number == SIGCONT && std::exchange(stopped_ranks_, false))
      orders_.push_back({Order::Kind::signal, SIGCONT});
    return;
  }
  if (in_place) return deliver(number, plan_.orders.slurm_signals_every_process);
  loop_.after(slurm_signal_spread, [this, number, received = os::EventLoop::Clock::now()] {
    const auto seen = signalled_by_slurm_.find(number);
    deliver(number,
            seen != signalled_by_slurm_.end() && seen->second > received - slurm_signal_spread);
  });
}

void Supervisor::on_ranks_signalled(int number) {
  signalled_by_slurm_[number] = os::EventLoop::Clock::now();
  if ((number == SIGTSTP && !killed_) || number == SIGCONT) clock_.set_suspended(number == SIGTSTP);
}

void Supervisor::deliver(int number, bool ranks_have_it) {
  if (!ends_launch(number)) {
    if (!ranks_have_it) orders_.push_back({Order::Kind::signal, number});
    return;
  }
  clock_.set_suspended(false);
  out_of_patience_ |= ranks_->has_finished();
  if (std::exchange(interrupted_, true) && number == SIGINT) return kill_ranks();
  if (!ending_) policy_.interrupt(number);
  end(ranks_have_it ? 0 : number, seconds(plan_.orders.grace_seconds));
}

void Supervisor::on_output_failure(const std::string& place, int code) {
  output_lost_ = true;
  if (code == EPIPE) {
    // The reader has had enough, as with `| head`. Like any program, we end without a word.
    policy_.overrule({exit_status::signal_base + SIGPIPE});
    return end(SIGTERM, grace_after_failure);
  }
  policy_.overrule({exit_status::refused,
                    "cannot write the ranks' output to " + place + ": " + std::strerror(code),
                    "output was lost, so the launch was ended"});
  end(SIGTERM, seconds(plan_.orders.grace_seconds));
}

void Supervisor::say(std::string_view what, std::string_view advice) {
  pass_on(true, os::format_message(what, advice));
}

}  // namespace instep::launch
