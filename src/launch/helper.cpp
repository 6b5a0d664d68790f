#include "launch/helper.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "launch/hydra_watch.h"
#include "launch/node_agent.h"
#include "launch/routes.h"
#include "model/text.h"
#include "os/host.h"
#include "os/report.h"
#include "os/streams.h"

namespace instep::launch {
namespace {

// Output that the launcher has not taken yet, past which the ranks must wait.
constexpr std::size_t most_backlog = 65536;

// With no launcher to report to, there is nothing to watch: the helper becomes the rank.
void become_rank(Orders orders, const Environment& launch) {
  const NodeRanks own = find_own_ranks(orders, launch);
  const env::RankPosition position = own.position(0);
  const Seating seating = seat_own_ranks(orders, own, launch);
  for (const std::string& warning : {raise_limits(own.node), seating.warning}) {
    if (position.rank == 0 && !warning.empty()) os::print_warning(warning);
  }
  os::write_all(STDERR_FILENO, seating.seats.front().report);
  for (const os::Descriptor& hold : seating.claims.holds) fcntl(hold.get(), F_SETFD, 0);

  const RankStarter starter(orders, orders.programs[program_of(orders.programs, position.rank)],
                            launch, own.node);
  const Environment environment = starter.environment_for(position);
  const os::Descriptor null = os::open_null();
  os::ProcessSpec spec;
  spec.environment = &environment;
  spec.descriptors = {contains(orders.input_ranks, position.rank) ? -1 : null.get(), -1,
                      orders.merge_err_into_out ? STDOUT_FILENO : -1};
  const auto socket = to_integer(lookup(launch, "PMI_FD").value_or(""));
  if (orders.role == Orders::Role::vendor && orders.protocol != Protocol::none && socket) {
    spec.dies_with_us = true;
    _exit(watch_for_hydra(static_cast<int>(*socket),
                          "rank " + std::to_string(position.rank) + " on " + own.node,
                          [&] { return starter.start(spec, seating.seats.front()); }));
  }
  starter.become(std::move(spec), seating.seats.front());
}

// A NodeAgent whose launcher is at the other end of standard input and output.
class Watcher {
 public:
  explicit Watcher(Environment environment)
      : environment_(std::move(environment)),
        signals_(loop_, os::signals_for_ranks(),
                 [this](const os::Signal& signal) { on_signal(signal); }),
        events_(loop_, os::Descriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)),
                [this](long long bytes) { bytes_sent_ += bytes; }) {
    os::block_input_output_signals();
    os::set_nonblocking(STDOUT_FILENO);
    os::set_nonblocking(STDIN_FILENO);
    loop_.on_readable(STDIN_FILENO, [this] { read_orders(); });
  }

  int run(const std::vector<std::string>& words) {
    if (!words.empty()) start(words);
    while (agent_ ? !agent_->has_finished() : !launcher_gone_) take_turn();
    // srun stops sending input to every node once one node's tasks are all gone.
    while (!input_over_ && !launcher_gone_) take_turn();
    const int status = agent_ ? agent_->status() : exit_status::refused;
    if (bytes_sent_ + events_.backlog().size() >= longest_frame)
      events_.backlog().append(closing_newlines, '\n');
    events_.close_when_flushed();
    while (events_.is_open() && !launcher_gone_) take_turn();
    return status;
  }

 private:
  void take_turn() {
    events_.flush();
    if (agent_) agent_->hold_output(events_.backlog().size() >= most_backlog);
    if (events_.is_open() || !input_over_ || !agent_->has_finished()) loop_.run_once();
  }

  void start(const std::vector<std::string>& words) {
    Orders orders = orders_from_words(words);
    slurm_signals_ranks_ = orders.slurm_signals_every_process;
    grace_ = std::chrono::seconds(orders.grace_seconds);
    agent_.emplace(loop_, std::move(orders), std::move(environment_),
                   [this](const Event& event) { send(event); });
    agent_->start();
  }

  void send(const Event& event) {
    encode(event, events_.backlog());
    if (event.time == 0 && events_.backlog().size() < most_backlog) return;
    events_.flush();
    if (events_.backlog().size() >= most_backlog) agent_->hold_output(true);
  }

  void read_orders() {
    char buffer[16384];
    const auto count = os::read_some(STDIN_FILENO, buffer);
    if (count == 0U) return on_launcher_gone();
    decoder_.feed({buffer, count.value_or(0)}, [this](const Order& order) {
      input_over_ |= order.kind == Order::Kind::input_end;
      if (agent_) return agent_->obey(order);
      std::vector<std::string> words;
      for (std::size_t at = 0; at < order.text.size(); at += words.back().size() + 1) {
        words.emplace_back(order.text.substr(at, order.text.find('\0', at) - at));
      }
      start(words);
    });
  }

  // When a job is cancelled the launcher may die a moment before Slurm's SIGTERM arrives here, and
  // then the ranks still get their time to act on it.
  void on_launcher_gone() {
    loop_.on_readable(STDIN_FILENO, {});
    launcher_gone_ = true;
    loop_.after(std::chrono::milliseconds(500), [this] {
      loop_.after(cancelled_ ? grace_ : std::chrono::seconds(0), [this] {
        events_.close();
        agent_->obey({Order::Kind::kill});
      });
    });
  }

  void on_signal(const os::Signal& signal) {
    if (!agent_) return;
    // A rank's `kill 0` comes from inside the step, and has reached the others already.
    const bool from_slurm = signal.sender == getppid();
    if (!from_slurm && signal.sender > 0 && getpgid(signal.sender) == getpgrp()) return;
    cancelled_ |= signal.number == SIGTERM;
    if (from_slurm) send({Event::Kind::signalled, {}, signal.number});
    if (!from_slurm || !slurm_signals_ranks_) agent_->obey({Order::Kind::signal, signal.number});
  }

  Environment environment_;
  os::EventLoop loop_;
  os::SignalWatch signals_;
  PipeWriter events_;
  OrderDecoder decoder_;
  std::optional<NodeAgent> agent_;
  std::chrono::seconds grace_{};
  bool slurm_signals_ranks_ = false;
  std::size_t bytes_sent_ = 0;
  bool input_over_ = false;
  bool launcher_gone_ = false;
  bool cancelled_ = false;
};

}  // namespace

int run_helper(const std::vector<std::string>& arguments) {
  Environment environment = os::current_environment();
  if (environment.contains(channel_variable)) return Watcher(std::move(environment)).run(arguments);
  Plan plan;
  plan.orders = orders_from_words(arguments);
  if (plan.orders.role != Orders::Role::node) become_rank(plan.orders, environment);
  // A command that --dry-run printed, run by hand.
  Request request;
  request.console.input_ranks = plan.orders.input_ranks;
  plan.environment = std::move(environment);
  plan.layout = plan.orders.layout;
  return run_in_place(request, plan);
}

}  // namespace instep::launch
