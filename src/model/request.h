#pragma once

#include "model/binding.h"
#include "model/environment.h"
#include "model/layout.h"
#include "model/library.h"

namespace instep {

// What becomes of one of the ranks' two output streams. In both patterns:
//   %r  the rank                          %R  the rank, zero-padded as Open MPI pads file names
//   %g  the world, from 0 (spawn adds)    %j  the world, from 1
//   %h  the node's name                   %p  the node's index
//   %t  seconds since the launch          %T  the time as ctime writes it
//   %P  the rank's process id             %L  the launcher's process id
//   %H  the launch node's name            %%  a percent sign
struct StreamFormat {
  std::string prefix;      // put before each line
  std::string file;        // empty: no file. Missing directories are made.
  bool to_console = true;  // false: only the file gets it
  bool operator==(const StreamFormat&) const = default;
};

struct Console {
  std::vector<RankRange> input_ranks{{0, 0}};  // who reads standard input
  StreamFormat out;
  StreamFormat err;
  bool merge_err_into_out = false;
  std::optional<int> only_rank;  // drop the output of all others
  bool operator==(const Console&) const = default;
};

// One mention of a host, with the dialects' differences settled.
struct HostEntry {
  enum class Kind {
    named,
    nth_of_job,  // Open MPI's +nK: `index` counts the job's nodes from 0
    empty,       // Open MPI's +e[:K]: `index` nodes that the list does not name; 0 for all of them
    excluded,    // Open MPI's ^name
  };
  Kind kind = Kind::named;
  std::string name;  // as typed: it may be a full domain name, an address, or in another case
  int index = 0;
  std::optional<int> slots;      // none: as many as the host has
  std::optional<int> max_slots;  // not to be passed even when oversubscribing
  std::string origin;            // "hosts.txt:3" or "-host", for messages
  bool operator==(const HostEntry&) const = default;
};

// Ranks fill the entries in order. A host may appear more than once (n1, n2, n2, n1); where the
// dialect merges repeats, they are merged already.
struct HostList {
  std::vector<HostEntry> entries;  // empty: all the job's nodes, or this host
  bool wraps = false;              // more ranks than slots start again at the top, as under Hydra
  bool operator==(const HostList&) const = default;
};

// One program of a launch. Options that apply to all programs are copied into each.
struct Segment {
  std::vector<std::string> argv;
  std::optional<int> count;
  HostList hosts;                        // its own; empty: the request's
  std::string directory;                 // empty: the caller's
  std::vector<std::string> search_path;  // searched before PATH
  std::string prefix;                    // its bin and lib go before PATH and LD_LIBRARY_PATH
  std::vector<Variable> variables;       // a later one wins
  Inheritance inheritance;
  std::optional<int> umask;
  bool operator==(const Segment&) const = default;
};

// Which node each rank goes to. Where it goes within the node is the Binding.
struct Mapping {
  enum class Order {
    fill,      // fill each host's slots before the next
    by_node,   // one rank for each host in turn
    balanced,  // spread evenly over the hosts, in blocks: Open MPI's SPAN
  };
  Order order = Order::fill;
  enum class Numbering { as_mapped, by_slot, by_node };
  Numbering numbering = Numbering::as_mapped;  // --rank-by
  std::optional<int> per_node;                 // replaces every host's slots
  bool per_node_wraps = false;                 // Hydra's -ppn starts again at the first host
  bool skip_launch_node = false;
  std::optional<bool> oversubscribe;  // none: the command line does not say
  bool operator==(const Mapping&) const = default;
};

// When a launch ends, and how.
struct EndPolicy {
  std::optional<int> timeout_seconds;
  int timeout_signal = 15;
  int least_grace_seconds = 0;          // that the library's launcher was told to leave
  bool exit_status_counts = true;       // false: a status that is not 0 is no failure
  bool any_failure_ends_launch = true;  // false with -disable-auto-cleanup
  bool unfinalized_exit_fails = true;
  bool print_all_statuses = false;
  bool stacks_at_timeout = false;
  bool ranks_at_timeout = false;  // each one's host, process id and state
  bool print_summary = false;
  std::string summary_file;
  bool operator==(const EndPolicy&) const = default;
};

// The line as the library's launcher would be given it, and whether it must be.
struct ForLauncher {
  std::vector<std::string> arguments;
  std::vector<std::string> lost_options;  // instep's own, which then have no effect
  std::string reason;                     // empty: instep can run it
  std::string reason_for_remote_hosts;    // one that holds only if there are such hosts and no job
  bool operator==(const ForLauncher&) const = default;
};

// A launch as the user asked for it, in no dialect's spelling.
struct Request {
  Dialect dialect = Dialect::openmpi4;
  std::vector<Segment> segments;
  HostList hosts;  // for the segments that have none. They take its slots one after another.
  Mapping mapping;
  Binding binding;
  Console console;
  EndPolicy end;
  std::optional<int> gpus_in_order;  // for each rank, as Hydra deals them
  std::optional<int> universe_size;
  bool display_map = false;
  bool display_allocation = false;
  bool print_rank_map = false;
  bool quiet = false;      // no warnings
  std::string report_pid;  // "-" for standard output, "+" for standard error, or a file
  ForLauncher for_launcher;
  std::vector<std::string> remote_shell;  // with its options, for hosts without Slurm
  std::vector<std::string> warnings;      // one line each, printed before the launch
  bool operator==(const Request&) const = default;
};

}  // namespace instep
