// The ranks' output on its way through mpirun: from the agents' messages, or from the pipes that an
// agent on this host has handed over. More is let in only as the readers take it.
#pragma once

#include <list>

#include "channel/output_reader.h"
#include "mpirun/run/line_assembler.h"
#include "mpirun/run/line_formatter.h"

namespace instep::run {

class RankOutput {
 public:
  struct Handlers {
    std::function<void(int agent, const channel::Order&)> order;
    std::function<void(int agent, const channel::Report&)> read;  // from a pipe
    std::function<bool()> is_flowing;  // no reader is keeping the ranks waiting
  };

  RankOutput(os::EventLoop& loop, const Facts& facts, const Plan& plan, int window,
             OutputWriter& writer, Handlers handlers)
      : loop_(loop),
        handlers_(std::move(handlers)),
        lines_(facts.request.console, plan, writer),
        worth_granting_(window / 4),
        owed_(plan.nodes.size()),
        pipes_window_(1 << 20, [this](const channel::Report& report) {
          const auto& output = std::get<channel::report::Output>(report);
          assemble(local_agent_, output);
          // The loop must come round once more, to renew the credit.
          if (read_from_pipes_ == 0) loop_.after({}, [] {});
          read_from_pipes_ += std::ssize(output.bytes);
          handlers_.read(local_agent_, report);
        }) {
    const LineAssembler::Actions actions{
        [this](int agent, const auto& output) { lines_.observe(agent, output); },
        std::bind_front(&os::EventLoop::after, &loop), handlers_.is_flowing};
    assemblers_.resize(os::are_same_file(STDOUT_FILENO, STDERR_FILENO) ? 1 : 2,
                       LineAssembler(actions));
  }

  void observe(int agent, const channel::report::Started& started) {
    lines_.observe(agent, started);
  }

  void observe(int agent, const channel::report::Output& output) {
    assemble(agent, output);
    long long& owed = owed_[agent][output.is_err ? 1 : 0];
    const bool was_due = owed >= worth_granting_;
    owed += std::ssize(output.bytes);
    if (!was_due && owed >= worth_granting_) due_[output.is_err ? 1 : 0].push_back(agent);
  }

  void adopt(int agent, const channel::report::Pipe& news, os::Descriptor pipe) {
    local_agent_ = agent;
    pipes_.emplace_back(loop_, pipes_window_, std::move(pipe), news.source);
  }

  // That stream's readers have room.
  void grant_credit(bool is_err) {
    for (const int agent : std::exchange(due_[is_err ? 1 : 0], {}))
      handlers_.order(
          agent, channel::order::Credit{is_err, std::exchange(owed_[agent][is_err ? 1 : 0], 0)});
    if (!is_err) pipes_window_.add_credit(std::exchange(read_from_pipes_, 0));
  }

  // It has used up its credit, so more may be waiting there.
  bool is_held_back(int agent) const {
    return std::max(owed_[agent][0], owed_[agent][1]) >= 4 * worth_granting_;
  }

  // The ranks have ended. Returns whether all that is in their pipes has been read.
  bool drain() {
    if (!std::exchange(is_draining_, true)) {
      for (channel::OutputReader& pipe : pipes_) pipe.close_when_dry();
    }
    return std::ranges::none_of(pipes_, &channel::OutputReader::is_open);
  }

  // Passes on what is waiting for the end of a line.
  void flush() {
    for (LineAssembler& assembler : assemblers_) assembler.flush();
  }

 private:
  void assemble(int agent, const channel::report::Output& output) {
    (output.is_err ? assemblers_.back() : assemblers_.front()).take(agent, output);
  }

  os::EventLoop& loop_;
  Handlers handlers_;
  LineFormatter lines_;
  std::vector<LineAssembler> assemblers_;  // one for each stream, unless both go to one place
  long long worth_granting_;
  std::vector<std::array<long long, 2>> owed_;  // credit, by agent and stream
  std::array<std::vector<int>, 2> due_;
  int local_agent_ = 0;
  long long read_from_pipes_ = 0;
  channel::OutputWindow pipes_window_;
  std::list<channel::OutputReader> pipes_;
  bool is_draining_ = false;
};

}  // namespace instep::run
