// The ranks' output on its way through mpirun: from the agents' messages, or from the pipes that an
// agent on this host has handed over. More is let in only as the readers take it.
#pragma once

#include <list>

#include "channel/output_reader.h"
#include "mpirun/plan/plan.h"
#include "mpirun/run/line_assembler.h"
#include "mpirun/run/line_formatter.h"
#include "mpirun/run/output_writer.h"

namespace instep::run {

class RankOutput {
 public:
  struct Handlers {
    std::function<void(int agent, const channel::Order&)> order;
    std::function<void(int agent, const channel::Report&)> read;  // from a pipe
    std::function<bool()> is_flowing;  // no reader is keeping the ranks waiting
  };

  RankOutput(os::EventLoop& loop, const Facts& facts, const Plan& plan, int window,
             OutputWriter& writer, Handlers handlers);

  void observe(int agent, const channel::report::Started& started);
  void observe(int agent, const channel::report::Output& output);
  void adopt(int agent, const channel::report::Pipe& news, os::Descriptor pipe);

  // That stream's readers have room.
  void let_more_in(bool is_err);

  // It has used up its credit, so more may be waiting there.
  bool is_held_back(int agent) const {
    return std::max(owed_[agent][0], owed_[agent][1]) >= 4 * worth_granting_;
  }

  // The ranks have ended. Returns whether all that is in their pipes has been read.
  bool drain();

  // Passes on what is waiting for the end of a line.
  void flush();

 private:
  void assemble(int agent, const channel::report::Output& output);
  os::EventLoop& loop_;
  Handlers handlers_;
  LineFormatter lines_;
  std::vector<Origin> origins_;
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
