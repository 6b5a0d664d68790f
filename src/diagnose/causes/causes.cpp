// The rows: each has its evidence, its message and its remedy. docs/troubleshooting.md lists them.
#include "diagnose/causes/causes.h"

#include "diagnose/stacks/merge/stack_tree.h"
#include "slurm/hostlist.h"

namespace instep::diagnose {
namespace {

using Finding = std::optional<Cause>;

Finding found(std::string text, std::string remedy, bool is_headline = false) {
  return Cause{"", std::move(text), std::move(remedy), is_headline};
}

// "AMD EPYC 7763 (sse4_2 avx avx2)"
std::string cpu_text(const NodeEvidence& node) {
  return fmt::format("{} ({})", node.cpu, fmt::join(node.cpu_features, " "));
}

std::string files_text(const NodeEvidence& node) {
  std::vector<std::string> files;
  for (const FileSize& file : node.files)
    files.push_back(quote(file.path) + " of " + counted(file.bytes, "byte"));
  return join(files, " and ");
}

bool is_short_of_memory(const NodeEvidence& node) {
  return node.available_bytes < node.total_bytes / 20;
}

struct Trait {
  // Equal for nodes that are alike.
  std::string (*describe)(const NodeEvidence&);
  bool (*could_explain)(const Incident&, const NodeEvidence&);
};

constexpr Trait node_traits[] = {
    {[](const NodeEvidence& node) { return "the CPU " + cpu_text(node); },
     [](const Incident& incident, const NodeEvidence&) { return incident.signal == SIGILL; }},
    // A file that is missing by now was there when the ranks began, and a wrapper has cleared it
    // away.
    {files_text,
     [](const Incident& incident, const NodeEvidence&) {
       return std::ranges::all_of(incident.nodes, [](const NodeEvidence& node) {
         return std::ranges::count(node.files, -1, &FileSize::bytes) == 0;
       });
     }},
    {[](const NodeEvidence& node) {
       return is_short_of_memory(node)
                  ? "only " + bytes_text(node.available_bytes) + " of memory free"
                  : std::string("memory to spare");
     },
     // Ranks that filled their own node are not the node's fault.
     [](const Incident& incident, const NodeEvidence& node) {
       return is_short_of_memory(node) &&
              std::ranges::none_of(incident.largest_ranks, [&](const RankUsage& rank) {
                return rank.host == node.node &&
                       rank.use.peak_bytes * (node.running_ranks + 1) > node.total_bytes / 2;
              });
     }},
};

// None unless it differs from all the others, and they agree.
Finding odd_node(const Incident& incident) {
  if (incident.failed_nodes.size() != 1) return {};
  const NodeEvidence* odd = nullptr;
  std::vector<const NodeEvidence*> others;
  for (const NodeEvidence& node : incident.nodes) {
    if (node.cpu.empty()) continue;
    if (node.node == incident.failed_nodes.front()) odd = &node;
    if (&node != odd) others.push_back(&node);
  }
  if (odd == nullptr || others.empty()) return {};
  std::string text;
  for (const Trait& trait : node_traits) {
    const std::string usual = trait.describe(*others.front());
    const auto is_usual = [&](const NodeEvidence* node) { return trait.describe(*node) == usual; };
    if (!trait.could_explain(incident, *odd) || is_usual(odd) ||
        !std::ranges::all_of(others, is_usual))
      continue;
    text += fmt::format("\nit has {}, and they have {}", trait.describe(*odd), usual);
  }
  if (text.empty()) return {};
  return found("ranks failed only on " + odd->node + ", which differs from the other nodes" + text,
               "possibly that is the cause; if so, submit with --exclude=" + odd->node);
}

// Of the node where the first failure was. Empty if it gave none.
const NodeEvidence& failed_node(const Incident& incident) {
  static const NodeEvidence nothing;
  const auto at = std::ranges::find(incident.nodes, incident.node, &NodeEvidence::node);
  return at == incident.nodes.end() ? nothing : *at;
}

Crash crash_of(const Incident& incident) {
  const std::optional<Crash>& crash = failed_node(incident).crash;
  return crash && crash->rank == incident.rank ? *crash : Crash{};
}

// Behind a wrapper, the signal shows only in the status.
bool ended_by(const Incident& incident, int signal) {
  return incident.status == exit_status::signal_base + signal;
}

bool is_full(const FileSystemUse& use) {
  return use.size_bytes > 0 && !use.is_read_only &&
         use.free_bytes <= std::min(use.size_bytes / 100, 1LL << 20);
}

const char* time_limit_remedy(Hang hang) {
  if (hang == Hang::working) return "ask for more with --time, or for a warning with --signal";
  return hang == Hang::unknown
             ? "the ranks had been silent; instep --stacks shows whether a running job hangs"
             : "the ranks were not moving, as their stacks above show, so more time may not help";
}

// Slurm's plugins also cancel a step that has lost a rank, but with SIGKILL and no reason.
Finding slurm_ended_job(const Incident& incident) {
  const std::tuple<const char*, const char*, const char*> reasons[] = {
      {"TIME LIMIT", "it reached its time limit", time_limit_remedy(incident.hang)},
      {"PREEMPTION", "it was preempted", "submit it again, or with --requeue"},
      {"JOB REQUEUE", "it was requeued", "it will start again"},
      {"NODE FAILURE", "a node failed", "sinfo -R names the node"}};
  if (!ended_by(incident, SIGTERM) && !ended_by(incident, SIGKILL) && !ended_by(incident, SIGHUP) &&
      !incident.is_loss) {
    return {};
  }
  for (const auto& [words, text, remedy] : reasons) {
    if (contains(incident.slurm_cancellation, words))
      return found("Slurm ended job " + incident.job + ": " + text, remedy, true);
  }
  const bool is_cancelled = !incident.slurm_cancellation.empty();
  if (!incident.slurm_sent_sigterm && !(is_cancelled && incident.signal == SIGTERM)) return {};
  // It looks the same whether the job was cancelled, or only this step was signalled.
  return found("Slurm ended the launch with SIGTERM, as it does for scancel",
               "sacct -j " + incident.job + " has Slurm's record", true);
}

Finding out_of_memory(const Incident& incident) {
  const GroupMemory& memory = failed_node(incident).memory;
  if ((memory.kills == 0 && !incident.slurm_saw_lack_of_memory) ||
      !(ended_by(incident, SIGKILL) || incident.is_loss)) {
    return {};
  }
  std::string text = "the ranks on " + incident.node + " ran out of memory";
  if (incident.node.empty()) text = "the step ran out of memory";
  if (memory.limit_bytes > 0) {
    text +=
        fmt::format(": the limit there is {}, and the peak was {}", bytes_text(memory.limit_bytes),
                    bytes_text(memory.peak_bytes > 0 ? memory.peak_bytes : memory.limit_bytes));
  } else if (!incident.memory_request.empty()) {
    text += ": the job has " + incident.memory_request;
  }
  std::vector<std::string> largest;
  for (const RankUsage& rank : incident.largest_ranks) {
    if (rank.host == incident.node && rank.use.peak_bytes > 0)
      largest.push_back(fmt::format("rank {} ({})", rank.rank, bytes_text(rank.use.peak_bytes)));
  }
  if (!largest.empty()) text += fmt::format("\nthe largest were {}", fmt::join(largest, ", "));
  if (memory.limit_bytes > 0 && memory.file_bytes > memory.limit_bytes / 4)
    text += fmt::format("\nfiles in memory, as in /dev/shm, hold {} of it",
                        bytes_text(memory.file_bytes));
  const std::string option = incident.memory_request.substr(0, incident.memory_request.find('='));
  return found(text, incident.job.empty()
                         ? "start fewer ranks, or raise the limit"
                         : "ask Slurm for more with " + (option.empty() ? "--mem" : option) +
                               ", or put fewer ranks on each node");
}

Finding stack_overflow(const Incident& incident) {
  const Fault fault = crash_of(incident).fault;
  if (fault.overflowed_stack_bytes == 0) return {};
  const std::string size = bytes_text(fault.overflowed_stack_bytes);
  return fault.in_main_thread
             ? found("it overflowed its stack, whose limit is " + size,
                     "run ulimit -s unlimited before mpirun, unless a recursion has no end")
             : found("a thread overflowed its stack, whose limit is " + size,
                     "for OpenMP's threads raise OMP_STACKSIZE, unless a recursion has no end");
}

// A program may fail for any reason beside a full disk, so only a bus error is laid to it.
Finding full_file_system(const Incident& incident) {
  const Fault fault = crash_of(incident).fault;
  if (!ended_by(incident, SIGBUS) || fault.is_past_end_of_file) return {};
  const auto place = [&](const FileSystemUse& use) {
    return fmt::format("the file system of {} on {}, whose size is {}", quote(use.path),
                       incident.node, bytes_text(use.size_bytes));
  };
  const char* remedy = "if so, remove files there, or point TMPDIR or the program at a larger one";
  // A file that was unlinked has given its room back by now.
  if (fault.file_system.size_bytes > 0 && !fault.file_system.is_read_only) {
    return found("it could not get a page of " + quote(fault.mapped_file) +
                     "\npossibly there was no room in " + place(fault.file_system),
                 remedy);
  }
  const auto& systems = failed_node(incident).file_systems;
  const auto full = std::ranges::find_if(systems, is_full);
  if (fault.signal != 0 || full == systems.end()) return {};
  return found("possibly it needed room in " + place(*full) + ", which is full", remedy);
}

Finding shortened_file(const Incident& incident) {
  const Fault fault = crash_of(incident).fault;
  if (!fault.is_past_end_of_file) return {};
  return found("it read past the end of " + quote(fault.mapped_file) + ", which it has mapped",
               "a file must not be overwritten or shortened while a job uses it");
}

// Compilers also use this signal to stop a program, so it takes more to suspect the CPU.
Finding illegal_instruction(const Incident& incident) {
  const NodeEvidence& failed = failed_node(incident);
  const Fault fault = crash_of(incident).fault;
  if ((incident.signal != SIGILL && fault.signal != SIGILL) || failed.cpu.empty()) return {};
  const auto newer = std::ranges::find_if(incident.nodes, [&](const NodeEvidence& other) {
    return std::ranges::any_of(other.cpu_features, [&](const std::string& feature) {
      return !contains(failed.cpu_features, feature);
    });
  });
  const bool has_newer = newer != incident.nodes.end();
  if (fault.signal != 0 ? !fault.is_unknown_instruction : !has_newer) return {};
  return found(
      fmt::format("the CPU of {} is {}", failed.node, cpu_text(failed)) +
          (has_newer ? fmt::format("\nthat of {} is {}", newer->node, cpu_text(*newer)) : ""),
      "possibly the program was built for a newer CPU, as with -march=native");
}

// Such a program runs well until it calls the second, so nothing is said before it fails.
Finding two_libraries(const Incident& incident) {
  if (incident.library_clash.empty() || incident.signal == SIGKILL ||
      !(incident.rank || incident.is_stuck))
    return {};
  return found(
      "possibly the cause is that the program loads two MPI libraries\n" + incident.library_clash,
      "build both with the same MPI");
}

Finding resource_limit(const Incident& incident) {
  // Any program may exit with such a status, so only the signal itself is proof.
  const std::string possibly = incident.signal == 0 ? "possibly " : "";
  if (ended_by(incident, SIGXCPU) && incident.cpu_time_limit) {
    return found(fmt::format("{}it used up its limit of {} s of CPU time", possibly,
                             *incident.cpu_time_limit),
                 "run ulimit -t unlimited before mpirun");
  }
  if (!ended_by(incident, SIGXFSZ) || !incident.file_size_limit) return {};
  return found(
      possibly + "it wrote a file past its limit of " + bytes_text(*incident.file_size_limit),
      "run ulimit -f unlimited before mpirun");
}

Finding stopped_process(const Incident& incident) {
  for (const NodeEvidence& node : incident.nodes) {
    if (node.stopped.empty()) continue;
    return found(fmt::format("{} on {} is stopped", fmt::join(node.stopped, ", "), node.node),
                 "something sent it SIGSTOP; kill -CONT lets it go on");
  }
  return {};
}

// Ranks that wait in MPI are busy too, so it takes threads beyond one for each rank and a helper.
Finding too_many_threads(const Incident& incident) {
  for (const NodeEvidence& node : incident.nodes) {
    if (!incident.is_stuck || node.cpus == 0 || node.busy_threads < 2 * node.cpus ||
        node.busy_threads <= node.running_ranks * 3 / 2 + 1) {
      continue;
    }
    return found(
        fmt::format("the {} on {} kept {} threads busy on {}", counted(node.running_ranks, "rank"),
                    node.node, node.busy_threads, counted(node.cpus, "CPU")),
        "possibly they slow each other down; if so, set OMP_NUM_THREADS to the CPUs that each rank "
        "has");
  }
  return {};
}

// Such a port is a fact, and need not be what ended the launch, so the remedy says when it matters.
Finding odd_port(const Incident& incident) {
  std::map<std::string, FabricPorts> ports;
  for (const NodeEvidence& node : incident.nodes) ports[node.node] = node.ports;
  const std::vector<OddPort> odd = odd_ports(ports);
  if (odd.empty()) return {};
  auto nodes = map_list(odd, &OddPort::node);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return found("on " + odd.front().node + ", the " + odd.front().text,
               "if the ranks hung or lost each other, tell an administrator, and submit with "
               "--exclude=" +
                   slurm::compress_hostlist(nodes));
}

Finding duplicate_address(const Incident& incident) {
  if (incident.duplicate_addresses.empty() || incident.is_loss ||
      !(incident.rank || incident.is_stuck || ended_by(incident, SIGINT)))
    return {};
  const DuplicateAddress& first = incident.duplicate_addresses.front();
  return found(
      fmt::format("{} and {} both have the address {} ({})", first.first_node, first.second_node,
                  first.address, first.interface),
      "possibly the ranks could not reach each other; if so, tell MPI which interface to use, "
      "as with OMPI_MCA_btl_tcp_if_include, UCX_NET_DEVICES or FI_TCP_IFACE");
}

constexpr CauseRow cause_table[] = {
    {"slurm_ended_job", slurm_ended_job},     {"out_of_memory", out_of_memory},
    {"stack_overflow", stack_overflow},       {"full_file_system", full_file_system},
    {"shortened_file", shortened_file},       {"illegal_instruction", illegal_instruction},
    {"resource_limit", resource_limit},       {"stopped_process", stopped_process},
    {"too_many_threads", too_many_threads},   {"odd_port", odd_port},
    {"two_libraries", two_libraries},         {"odd_node", odd_node},
    {"duplicate_address", duplicate_address},
};

}  // namespace

std::span<const CauseRow> cause_rows() { return cause_table; }

std::vector<Cause> judge_causes(const Incident& incident) {
  std::vector<Cause> causes;
  for (const CauseRow& row : cause_rows()) {
    Finding cause = incident.status == 0 ? Finding() : row.judge(incident);
    if (!cause) continue;
    cause->name = row.name;
    causes.push_back(std::move(*cause));
    // Nothing on a node is to blame for what Slurm did, but for the memory that it enforces.
    if (causes.back().is_headline && !incident.slurm_saw_lack_of_memory) break;
  }
  return causes;
}

std::string crash_text(const Incident& incident) {
  const Crash crash = crash_of(incident);
  std::string text = crash.dumped_core ? stacks::core_text(crash.core, crash.pid) : "";
  text += stacks::frames_text(crash.core.frames);
  if (!crash.core.frames.empty() || incident.traces_crashes || !incident.rank ||
      !is_crash_signal(incident.status - exit_status::signal_base))
    return text;
  text += incident.signal != 0 ? "\nto see where it crashed"
                               : "\nif it crashed and you want to see where";
  text += ", run it again with --crash-frames";
  if (incident.signal != SIGSEGV || !incident.stack_limit) return text;
  return text + "\npossibly it needs more than its " + bytes_text(*incident.stack_limit) +
         " of stack; ulimit -s unlimited lifts that limit";
}

}  // namespace instep::diagnose
