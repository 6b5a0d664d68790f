#include "launch/node_agent.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <numeric>

#include "launch/pmi_relay.h"
#include "launch/pmi_service.h"
#include "launch/pmix_relay.h"
#include "launch/pmix_service.h"
#include "model/text.h"
#include "mpi/leftovers.h"
#include "os/files.h"
#include "os/host.h"
#include "os/process_tree.h"
#include "os/streams.h"

namespace instep::launch {
namespace {

constexpr const char* launch_id_variable = "INSTEP_LAUNCH_ID";
constexpr int pmi_descriptor = 3;

}  // namespace

NodeAgent::NodeAgent(os::EventLoop& loop, Orders orders, Environment environment, EventSink sink)
    : loop_(loop),
      orders_(std::move(orders)),
      environment_(std::move(environment)),
      sink_(std::move(sink)),
      child_signal_(loop, {SIGCHLD}, [this](const os::Signal& /*signal*/) { reap(); }) {}

NodeAgent::~NodeAgent() {
  if (!running_.empty()) signal_ranks(SIGKILL);
}

void NodeAgent::remove_leftovers(std::size_t worlds) const {
  std::vector<std::string> prefixes;
  for (std::size_t world = 0; world < worlds; ++world) {
    const std::string store = launch_id_.empty()
                                  ? std::string(lookup(environment_, "PMI_JOBID").value_or(""))
                                  : launch_id_ + "_" + std::to_string(world);
    for (std::string& prefix : mpi::shared_memory_prefixes(store))
      prefixes.push_back(std::move(prefix));
  }
  os::remove_shared_memory(prefixes);
}

void NodeAgent::note_segments_being_set_up() {
  if (orders_.protocol != Protocol::pmi) return;
  for (const int pid : os::descendants_of(getpid())) {
    const auto maps = os::try_read_file("/proc/" + std::to_string(pid) + "/maps");
    for (std::string& name : mpi::segments_being_set_up(maps.value_or("")))
      unfinished_segments_.push_back(std::move(name));
  }
}

void NodeAgent::start() {
  try {
    start_launched_world();
  } catch (const Error& error) {
    report_failure({}, error);
  }
}

void NodeAgent::start_launched_world() {
  const NodeRanks own = find_own_ranks(orders_, environment_);
  node_ = own.node;
  const std::string low_limit = raise_limits(node_);
  Seating seating = seat_own_ranks(orders_, own, environment_);
  claims_ = std::move(seating.claims);
  if (own.first == 0 && !low_limit.empty()) sink_({Event::Kind::notice, {}, 1, low_limit});
  if (own.first == 0 && !seating.warning.empty())
    sink_({Event::Kind::notice, {}, 2, seating.warning});
  memory_kills_at_start_ = os::out_of_memory_kills();
  null_ = os::open_null();
  os::adopt_orphans();
  open_wireup(own);
  worlds_.push_back(
      {0, orders_.programs, own.size, orders_.universe_size, 0, orders_.oversubscribed});
  start_world(worlds_.back(), own, seating.seats);
}

void NodeAgent::open_wireup(const NodeRanks& own) {
  if (orders_.role == Orders::Role::task) {
    if (orders_.protocol == Protocol::pmix) wireup_ = relay_pmix(loop_, *this, environment_);
    const auto slurms = to_integer(lookup(environment_, "PMI_FD").value_or(""));
    if (orders_.protocol != Protocol::pmi || !slurms) return;
    fcntl(static_cast<int>(*slurms), F_SETFD, FD_CLOEXEC);
    const int rank = own.ranks[own.first];
    wireup_ = relay_pmi(loop_, *this, os::Descriptor(static_cast<int>(*slurms)),
                        {rank, static_cast<int>(program_of(orders_.programs, rank)),
                         orders_.universe_size, orders_.layout});
    return;
  }
  const bool is_pmix = orders_.protocol == Protocol::pmix;
  const std::string directory = is_pmix ? os::make_private_directory() : "";
  launch_id_ = "instep_" + std::to_string(getpid()) + "_" + std::to_string(os::microseconds_now());
  janitor_.emplace(launch_id_variable + ("=" + launch_id_), directory, [this] {
    // The janitor cannot know how many worlds have been spawned since.
    constexpr std::size_t most_worlds = 1000;
    remove_leftovers(most_worlds);
  });
  const int openmpi_major = orders_.family == Family::openmpi ? orders_.library_version : 0;
  wireup_ = is_pmix ? serve_pmix(loop_, *this,
                                 {directory, os::host_name(), openmpi_major, orders_.family})
                    : serve_pmi(loop_, *this, launch_id_);
}

void NodeAgent::start_world(const World& world, const NodeRanks& own,
                            const std::vector<Seat>& seats) {
  // Every program is found before any is started.
  std::map<std::size_t, RankStarter> starters;
  std::vector<std::size_t> program_indexes;
  std::vector<CpuSet> cpus;
  for (std::size_t i = 0; i < own.count; ++i) {
    const std::size_t index = program_of(world.programs, own.position(i).rank);
    starters.try_emplace(index, orders_, world.programs[index], environment_, node_);
    program_indexes.push_back(index);
    cpus.push_back(seats[i].cpus);
  }
  if (orders_.role == Orders::Role::node) wireup_->add_world(world, cpus);
  for (std::size_t i = 0; i < own.count; ++i) {
    env::RankPosition position = own.position(i);
    position.node_rank += world.first_node_rank;
    const RankStarter& starter = starters.at(program_indexes[i]);
    start_rank({world.index, position.rank}, world.programs[program_indexes[i]], starter,
               starter.environment_for(position), seats[i]);
  }
}

void NodeAgent::start_rank(RankId id, const Program& program, const RankStarter& starter,
                           Environment environment, const Seat& seat) {
  const bool reads_input = id.world == 0 && contains(orders_.input_ranks, id.rank);
  os::Link input = reads_input ? os::pipe_to_child() : os::Link{};
  os::Link out =
      orders_.family == Family::openmpi ? os::terminal_from_child() : os::pipe_from_child();
  os::Link err = orders_.merge_err_into_out ? os::Link{} : os::pipe_from_child();
  os::ProcessSpec spec;
  spec.environment = &environment;
  spec.descriptors = {(reads_input ? input.theirs : null_).get(), out.theirs.get(),
                      (err.theirs ? err : out).theirs.get()};
  // In a job the ranks stay in the step's group, which is all that proctrack/pgid suspends.
  spec.own_group = !orders_.in_job;
  spec.dies_with_us = true;
  if (!launch_id_.empty()) environment[launch_id_variable] = launch_id_;
  os::Descriptor pmi;
  if (wireup_) {
    Wireup::Attachment attachment = wireup_->attach(id);
    for (auto& variable : attachment.variables)
      environment[variable.first] = std::move(variable.second);
    pmi = os::Descriptor(attachment.descriptor);
  }
  if (pmi) {
    spec.descriptors.push_back(pmi.get());
    environment["PMI_FD"] = std::to_string(pmi_descriptor);
  }
  const int pid = starter.start(std::move(spec), seat);

  Rank& rank = ranks_[id];
  rank.id = id;
  rank.program = &program;
  rank.pid = pid;
  running_[pid] = &rank;
  sink_({Event::Kind::started, id, pid, node_});
  if (!seat.report.empty()) sink_({Event::Kind::binding, id, 0, seat.report});
  rank.out.emplace(loop_, std::move(out.ours), id, Event::Kind::out, sink_).hold(output_held_);
  if (err.ours)
    rank.err.emplace(loop_, std::move(err.ours), id, Event::Kind::err, sink_).hold(output_held_);
  if (reads_input) {
    rank.input.emplace(loop_, std::move(input.ours), [this, id](long long bytes) {
      sink_({Event::Kind::input_taken, id, bytes});
    });
  }
}

int NodeAgent::spawn(RankId parent, std::vector<Program> programs) {
  if (told_to_end_) throw Error("the launch is ending");
  const Program& parents = *ranks_.at(parent).program;
  long long size = 0;
  for (Program& program : programs) {
    size += program.count;
    if (!program.directory.starts_with('/')) {
      program.directory =
          parents.directory + (program.directory.empty() ? "" : "/" + program.directory);
    }
    program.variables.insert(program.variables.begin(), parents.variables.begin(),
                             parents.variables.end());
    program.search_path.insert(program.search_path.end(), parents.search_path.begin(),
                               parents.search_path.end());
    program.inheritance = parents.inheritance;
    program.umask = parents.umask;
  }
  try {
    const auto alive = static_cast<long long>(running_.size());
    if (size < 1 || size + alive > limits::ranks_per_node)
      throw Error("cannot spawn " + counted(size, "rank") + " on one node");
    NodeRanks own{node_, std::vector<int>(size), 0, static_cast<std::size_t>(size), 0,
                  1,     static_cast<int>(size)};
    std::iota(own.ranks.begin(), own.ranks.end(), 0);
    worlds_.push_back({static_cast<int>(worlds_.size()), std::move(programs), own.size,
                       orders_.universe_size, static_cast<int>(ranks_.size()),
                       size + alive > orders_.universe_size});
    start_world(worlds_.back(), own, std::vector<Seat>(size));
  } catch (const Error& error) {
    sink_({Event::Kind::notice, parent, 0, std::string("MPI_Comm_spawn failed: ") + error.what()});
    throw;
  }
  return worlds_.back().index;
}

void NodeAgent::initialized(RankId rank) {
  ranks_[rank].initialized = true;
  ranks_[rank].finalized = false;
  if (!std::exchange(any_initialized_, true)) sink_({Event::Kind::initialized, rank});
}

void NodeAgent::finalized(RankId rank) { ranks_[rank].finalized = true; }

void NodeAgent::aborted(RankId rank, int status) {
  sink_(ending(Event::Kind::aborted, rank, status));
}

void NodeAgent::misbehaved(RankId rank, const std::string& what, const std::string& advice) {
  report_failure(rank,
                 Error("rank " + std::to_string(rank.rank) + " on " + node_ + " " + what, advice));
}

void NodeAgent::report_failure(RankId rank, const Error& error) {
  const std::string text = error.what() + ("\n" + error.advice());
  Event event = ending(Event::Kind::failed, rank, error.status());
  event.text = text;
  if (status_ == 0) status_ = error.status();
  sink_(event);
}

Event NodeAgent::ending(Event::Kind kind, RankId rank, int value, unsigned flags) const {
  const auto found = ranks_.find(rank);
  if (found != ranks_.end() && found->second.told_to_end) flags |= Event::after_order;
  return {kind, rank, value, node_, flags, os::microseconds_now()};
}

void NodeAgent::reap() {
  std::vector<Event> endings;
  while (const auto ended = os::reap_child()) {
    const auto found = running_.find(ended->pid);
    if (found == running_.end()) continue;
    Rank& rank = *found->second;
    running_.erase(found);
    rank.pid = 0;
    const long long time = os::microseconds_now();
    if (wireup_) wireup_->detach(rank.id);
    unsigned flags = rank.initialized && !rank.finalized ? Event::unfinalized : 0U;
    if (wireup_ && !rank.initialized) flags |= Event::never_initialized;
    if (ended->signal == SIGKILL && !killing_ && os::out_of_memory_kills() > memory_kills_at_start_)
      flags |= Event::out_of_memory;
    if (status_ == 0) status_ = ended->status();
    endings.push_back(ended->signal != 0
                          ? ending(Event::Kind::killed, rank.id, ended->signal, flags)
                          : ending(Event::Kind::exited, rank.id, ended->code, flags));
    endings.back().time = time;
  }
  for (const Event& event : endings) {
    Rank& rank = ranks_.at(event.rank);
    // Its last words come before the news of its end.
    for (auto* reader : {&rank.out, &rank.err}) {
      if (*reader && (event.value != 0 || !output_held_)) (*reader)->drain();
    }
    sink_(event);
    if (rank.input) sink_({Event::Kind::input_taken, rank.id, -1});
    if (rank.input) rank.input->close();
  }
}

void NodeAgent::signal_ranks(int number) {
  std::vector<int> targets = os::descendants_of(getpid());
  for (const auto& rank : running_) targets.push_back(rank.first);
  std::sort(targets.begin(), targets.end());
  targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
  for (const int pid : targets) {
    if (!janitor_ || pid != janitor_->pid()) kill(pid, number);
  }
}

void NodeAgent::obey(const Order& order) {
  if (order.kind == Order::Kind::input || order.kind == Order::Kind::input_end) {
    for (auto& entry : ranks_) {
      std::optional<PipeWriter>& input = entry.second.input;
      if (!input) continue;
      input->backlog().append(order.text);
      order.kind == Order::Kind::input ? input->flush() : input->close_when_flushed();
    }
  } else if (order.kind == Order::Kind::signal) {
    signal_ranks(order.value);
  } else if (order.kind != Order::Kind::words) {
    // A rank that is dying already does not die of this order.
    for (const auto& rank : running_)
      rank.second->told_to_end |= !os::process_is_exiting(rank.first);
    if (!std::exchange(told_to_end_, true)) note_segments_being_set_up();
    killing_ |= order.kind == Order::Kind::kill;
    if (killing_ || order.value != 0) signal_ranks(killing_ ? SIGKILL : order.value);
    if (!killing_) signal_ranks(SIGCONT);
  }
}

void NodeAgent::hold_output(bool held) {
  if (std::exchange(output_held_, held) == held) return;
  for (auto& entry : ranks_) {
    if (entry.second.out) entry.second.out->hold(held);
    if (entry.second.err) entry.second.err->hold(held);
  }
}

bool NodeAgent::has_finished() {
  if (finished_ || !running_.empty()) return finished_;
  if (told_to_end_ && (killing_ || os::descendants_of(getpid()).size() <= (janitor_ ? 1U : 0U))) {
    signal_ranks(SIGKILL);
    for (auto& entry : ranks_) {
      for (auto* reader : {&entry.second.out, &entry.second.err}) {
        if (*reader) (*reader)->drain();
        if (*reader) (*reader)->close();
      }
    }
  } else if (told_to_end_) {
    return false;  // what a wrapper left behind may still be writing its checkpoint
  }
  const auto writer = std::find_if(ranks_.begin(), ranks_.end(), [](const auto& entry) {
    return (entry.second.out && entry.second.out->is_open()) ||
           (entry.second.err && entry.second.err->is_open());
  });
  if (writer != ranks_.end()) {
    if (std::exchange(awaiting_output_, true)) return false;
    loop_.after(std::chrono::seconds(5), [this] {
      if (finished_ || output_held_ || os::descendants_of(getpid()).size() <= (janitor_ ? 1U : 0U))
        return;
      sink_({Event::Kind::notice,
             {},
             3,
             "waiting for a process that a rank on " + node_ +
                 " left behind, which holds its output open"});
    });
    return false;
  }
  const auto is_unfinalized = [](const auto& entry) {
    return entry.second.initialized && !entry.second.finalized;
  };
  if (std::any_of(ranks_.begin(), ranks_.end(), is_unfinalized)) remove_leftovers(worlds_.size());
  if (!unfinished_segments_.empty()) os::remove_shared_memory(unfinished_segments_);
  finished_ = true;
  sink_({Event::Kind::finished});
  return true;
}

}  // namespace instep::launch
