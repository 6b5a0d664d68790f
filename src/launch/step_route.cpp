#include <csignal>
#include <list>

#include "launch/pipe_writer.h"
#include "launch/routes.h"
#include "launch/supervisor.h"
#include "os/host.h"
#include "os/report.h"
#include "os/streams.h"
#include "os/watched_process.h"
#include "slurm/srun_messages.h"

namespace instep::launch {
namespace {

// Ranks behind srun, whose standard input carries our orders to every helper, and whose standard
// output carries their events.
class StepRanks final : public Ranks {
 public:
  StepRanks(os::EventLoop& loop, const Facts& facts, const Plan& plan, Supervisor& supervisor)
      : loop_(loop),
        plan_(plan),
        supervisor_(supervisor),
        environment_(plan.environment),
        // srun answers SIGTERM by killing its tasks, and repeats SIGUSR1 to them, so it must get
        // neither. Its own process group is enough, except from the tracker that follows descent.
        kinship_(facts.slurm.tracker == "linuxproc" ? os::WatchedProcess::Kinship::orphan
                                                    : os::WatchedProcess::Kinship::child) {
    environment_[channel_variable] = "1";
  }

  void start() override {
    start_attempt();
    wake_srun_after(std::chrono::seconds(4));
    loop_.after(std::chrono::seconds(15), [this] {
      if (!heard_from_helpers_ && !status_)
        supervisor_.pass_on(true, os::format_message("waiting for Slurm to start the step"));
    });
  }

  void obey(const Order& order) override {
    const bool ends = order.kind == Order::Kind::terminate || order.kind == Order::Kind::kill;
    ending_ |= ends;
    std::string bytes;
    encode(order, bytes);
    send(bytes);
    if (!heard_from_helpers_ && order.kind != Order::Kind::words) unheard_orders_ += bytes;
    // With no helper to obey yet, srun itself has to give up on the step.
    if (ends && !heard_from_helpers_) srun_->send(SIGTERM);
  }

  void hold_output(bool held) override {
    if (events_)
      loop_.on_readable(
          events_.get(), held ? os::EventLoop::Callback() : [this] { read_events(); });
  }

  bool has_finished() override {
    if (!abandoned_ && (!status_ || events_ || messages_)) return false;
    if (abandoned_ || heard_from_helpers_ || ending_) return true;
    if (!woken_ && status_ != exit_status::signal_base + SIGALRM) {
      if (!refused_ || !has_next_attempt()) return true;
      ++attempt_;
    }
    start_attempt();
    return false;
  }

  void abandon() override {
    abandoned_ = true;
    // srun's own guardian process then tells Slurm to kill the step.
    srun_->send(SIGKILL);
  }

  std::optional<int> srun_status() const override {
    return out_of_memory_ ? slurm::srun_out_of_memory : status_.value_or(exit_status::refused);
  }

 private:
  bool has_next_attempt() const { return attempt_ + 1 < plan_.attempts.size(); }

  // An srun that asks for its step while the job is suspended sleeps for minutes before it asks
  // again. SIGALRM ends such an srun, so that we can ask anew; one that has its step ignores it.
  void wake_srun_after(std::chrono::seconds delay) {
    loop_.after(delay, [this, delay] {
      if (heard_from_helpers_ || ending_) return;
      if (!status_) srun_->send(SIGALRM);
      wake_srun_after(2 * delay);
    });
  }

  void send(std::string_view bytes) {
    for (PipeWriter& component : orders_) {
      component.backlog().append(bytes);
      component.flush();
    }
  }

  // Returns srun's end.
  os::Descriptor open_orders() {
    os::Link link = os::pipe_to_child();
    orders_.emplace_back(loop_, std::move(link.ours), nullptr);
    return std::move(link.theirs);
  }

  void start_attempt() {
    const Command& command = plan_.attempts[attempt_];
    orders_.clear();
    const os::Descriptor orders = open_orders();
    os::Link events = os::pipe_from_child();
    os::Link messages = os::pipe_from_child();
    os::ProcessSpec spec{command.argv.front(),
                         command.argv,
                         &environment_,
                         {orders.get(), events.theirs.get(), messages.theirs.get()},
                         true};
    std::vector<os::Descriptor> files;
    for (const std::string& text : command.files) {
      spec.descriptors.push_back(
          files.emplace_back(text.empty() ? open_orders() : os::memory_file(text)).get());
    }
    status_.reset();
    refused_ = woken_ = false;
    srun_.emplace(loop_, spec, kinship_,
                  [this](const os::Ending& ending) { status_ = ending.status(); });

    std::string words;
    for (const std::string& word : command.orders_on_input) words.append(word).push_back('\0');
    if (!words.empty()) obey({Order::Kind::words, 0, words});
    send(unheard_orders_);
    events_ = std::move(events.ours);
    messages_ = std::move(messages.ours);
    hold_output(false);
    loop_.on_readable(messages_.get(), [this] { read_messages(); });
  }

  std::string_view read_from(os::Descriptor& pipe, std::span<char> buffer) {
    const auto count = os::read_some(pipe.get(), buffer);
    if (count == 0U) {
      loop_.on_readable(pipe.get(), {});
      pipe.close();
    }
    return {buffer.data(), count.value_or(0)};
  }

  void read_events() {
    char buffer[65536];
    const auto on_event = [this](const Event& event) {
      // For output files. Not sooner, since srun passes its limits on to the ranks.
      if (!std::exchange(heard_from_helpers_, true)) os::raise_open_file_limit();
      supervisor_.observe(event);
    };
    decoder_.feed(read_from(events_, buffer), on_event,
                  [this](std::string_view text) { supervisor_.pass_on(false, text); });
  }

  void read_messages() {
    char buffer[4096];
    unended_message_.append(read_from(messages_, buffer));
    if (!messages_ && !unended_message_.empty()) unended_message_.push_back('\n');
    for (std::size_t end = 0; (end = unended_message_.find('\n') + 1) != 0;
         unended_message_.erase(0, end)) {
      const std::string_view line = std::string_view(unended_message_).substr(0, end);
      const slurm::SrunMessage kind = slurm::classify(line);
      refused_ |= kind == slurm::SrunMessage::step_refused;
      woken_ |= kind == slurm::SrunMessage::wait_cancelled;
      out_of_memory_ |= kind == slurm::SrunMessage::out_of_memory;
      if (kind == slurm::SrunMessage::task_failed) supervisor_.on_task_failure();
      if (kind == slurm::SrunMessage::routine || kind == slurm::SrunMessage::task_failed ||
          woken_ || (refused_ && has_next_attempt()))
        continue;
      supervisor_.pass_on(true, line);
    }
  }

  os::EventLoop& loop_;
  const Plan& plan_;
  Supervisor& supervisor_;
  Environment environment_;
  os::WatchedProcess::Kinship kinship_;
  std::size_t attempt_ = 0;
  std::optional<os::WatchedProcess> srun_;
  std::list<PipeWriter> orders_;  // one for each component of the job
  os::Descriptor events_;
  os::Descriptor messages_;
  EventDecoder decoder_;
  std::string unheard_orders_;  // to be sent again if this attempt is refused
  std::string unended_message_;
  std::optional<int> status_;
  bool heard_from_helpers_ = false;
  bool refused_ = false;
  bool woken_ = false;
  bool out_of_memory_ = false;
  bool ending_ = false;
  bool abandoned_ = false;
};

}  // namespace

int run_in_step(const Facts& facts, const Plan& plan) {
  os::EventLoop loop;
  Supervisor supervisor(loop, facts.request, plan);
  StepRanks ranks(loop, facts, plan, supervisor);
  return supervisor.run(ranks);
}

}  // namespace instep::launch
