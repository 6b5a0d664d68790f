// What mpirun and a node's agent say to each other.
#pragma once

#include <boost/core/demangle.hpp>
#include <typeinfo>

#include "diagnose/causes/evidence.h"
#include "model/launch_spec.h"
#include "os/report.h"
#include "wireup/coordinator/service.h"

namespace instep::channel {

constexpr std::size_t longest_report = std::size_t{256} << 20;
constexpr std::size_t longest_order = std::size_t{2} << 30;

// Slurm signals a job's steps one by one, and waits this long for each by default.
constexpr std::chrono::seconds slurm_signal_spread(10);

// The ticket of an answer that nobody asked for: the stacks from before a signal was passed on.
constexpr int last_look_ticket = 0;

// The first message each way.
struct Hello {
  std::string node;  // the plan's name for it, Slurm's, or the host's
};

struct Welcome {
  bool is_admitted = false;
};

namespace order {

struct Setup {
  LaunchSpec spec;
};

// It follows Setup.
struct Begin {
  NodeSpec node;
};

struct Input {
  std::string_view bytes;  // empty: the end
};

// So many more bytes of a stream may be sent.
struct Credit {
  bool is_err = false;
  long long bytes = 0;
};

struct Signal {
  int number = 0;
  bool is_for_debuggers = false;  // and not for the programs that they run, nor for other ranks
  bool may_have_twin = false;     // Slurm sent it to mpirun, and may yet send it to the step
};

// What the ranks do from now on is not their fault.
struct Terminate {
  int signal = 0;                // 0: they have it already
  std::optional<Ending> cause;   // how the first rank to fail ended, for Slurm's record
  bool is_from_outside = false;  // the user or Slurm has signalled mpirun
};

struct Kill {};

// Whether the launch has been silent for so long that its end should show the stacks.
struct Silence {
  bool is_silent = false;
  std::string log;  // the file that is mpirun's standard error; empty: none
};

// Where rank 0 of a PyTorch program is to listen.
struct MasterPort {
  int port = 0;
};

// The addresses that two nodes both have, for an agent that waits to hear of them.
struct Duplicates {
  std::vector<std::string> addresses;
};

// The launch has failed or is stuck. It comes before Terminate, and is answered with NodeEvidence.
struct Gather {};

// Are the ranks at work?
struct Poll {};

struct QueryStacks {
  int ticket = 0;
  StackQuery query;
};

}  // namespace order

using Order =
    std::variant<order::Setup, order::Begin, order::Input, order::Credit, order::Signal,
                 order::Terminate, order::Kill, order::Duplicates, order::QueryStacks,
                 order::Gather, order::Poll, order::Silence, order::MasterPort, wireup::Message>;

// Whether an agent takes the order. The launch is described once, and before all else.
inline bool is_allowed(const Order& order, bool has_begun) {
  const bool describes =
      std::holds_alternative<order::Setup>(order) || std::holds_alternative<order::Begin>(order);
  return describes != has_begun;
}

namespace report {

struct Started {
  RankId rank;
  int pid = 0;
  int step = -1;  // the launch's own, if it has one
};

// Whole lines, unless the rank paused in one or it is very long. No bytes: the stream has ended in
// one.
struct Output {
  RankId rank;
  int pid = 0;
  bool is_err = false;
  bool continues_line = false;  // mpirun's to set
  std::string_view bytes;
};

// The rank writes a lot, and mpirun is on its host. So mpirun is to read its standard output from
// now on, from the descriptor that comes with this.
struct Pipe {
  Output source;        // with the start of a line, which has been read already
  int descriptor = -1;  // the agent's number for it
};

struct InputTaken {
  long long bytes = 0;  // in all, by the node's slowest reader; -1: none reads any more
};

// The first of the node's ranks has called MPI_Init.
struct Initialized {};

// From each node of a launch that has several.
struct Addresses {
  std::vector<NetworkInterface> interfaces;
  bool waits = false;  // for order::Duplicates, before it starts a rank
};

struct Aborted {
  RankId rank;
  int code = 0;
  bool after_order = false;  // it had been told to end
};

struct Ended {
  RankId rank;
  int pid = 0;
  Ending ending;
  bool after_order = false;
  bool never_initialized = false;  // although we would have seen it
  bool unfinalized = false;
  bool out_of_memory = false;
  ResourceUse use;
};

struct Failed {
  int status = 0;
  std::string message;
  std::string advice;
  bool after_order = false;
  bool is_loss = false;  // a process that the ranks depend on has gone
};

// Slurm has signalled the step.
struct Signalled {
  int number = 0;
};

// For standard error, as it is.
struct Text {
  std::string text;
};

struct Warning {
  std::string topic;  // one warning is enough for each; empty: none
  std::string text;
};

struct Answer {
  int ticket = 0;
  StackReport ranks;
};

// The answer to Poll.
struct Progress {
  long long written_bytes = 0;
};

// Every rank has ended, and all its output was sent. The launcher then closes the connection.
struct Finished {};

}  // namespace report

using Report = std::variant<report::Started, report::Output, report::Pipe, report::InputTaken,
                            report::Initialized, report::Addresses, report::Aborted, report::Ended,
                            report::Failed, report::Signalled, report::Text, HelpMessage,
                            report::Warning, wireup::Message, report::Answer, NodeEvidence,
                            NodeTraffic, order::MasterPort, report::Progress, report::Finished>;

// The trace has a message's kind and never its content, which may be secret:
// "gets Started from n1", where `verb` is "gets" and `peer` is "from n1".
template <typename... Kinds>
void trace_message(std::string_view verb, const std::variant<Kinds...>& message,
                   std::string_view peer) {
  if (!os::is_tracing()) return;
  std::visit(
      [&](const auto& kind) {
        if constexpr (requires { kind.index(); }) {
          trace_message(verb, kind, peer);
        } else {
          const std::string name = boost::core::demangle(typeid(kind).name());
          os::trace(std::string(verb) + " " + name.substr(name.rfind(':') + 1) + " " +
                    std::string(peer));
        }
      },
      message);
}

}  // namespace instep::channel
