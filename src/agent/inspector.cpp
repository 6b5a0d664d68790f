#include "agent/inspector.h"

#include "diagnose/stacks/capture/stack_snapshot.h"
#include "diagnose/stacks/merge/merging.h"
#include "diagnose/stacks/merge/names.h"
#include "os/installation.h"

namespace instep::agent {
namespace {

constexpr std::chrono::seconds wait_for_helpers(5);
constexpr std::chrono::seconds wait_for_unwinding(12);
static_assert(wait_for_helpers + wait_for_unwinding < longest_stack_query);

RankProcess describe_process(RankId id, const std::string& node, const ProcessSnapshot& process) {
  return {id.world, id.rank, node, process.pid, stacks::state_name(process.state)};
}

}  // namespace

void Inspector::ask(const StackQuery& query, Reply reply) {
  const std::vector<RunningRank> ranks = context_.running_ranks();
  std::vector<RankProcess> processes;
  for (const RunningRank& rank : query.processes ? ranks : std::vector<RunningRank>()) {
    processes.push_back(
        describe_process(rank.id, context_.node.name, stacks::find_working_process(rank.pid)));
  }
  if (!query.stacks || ranks.empty()) return reply({.processes = std::move(processes)});
  replies_.emplace_back([processes, reply = std::move(reply)](StackReport answer) {
    answer.processes = processes;
    reply(answer);
  });
  if (replies_.size() == 1) {
    // They are uneven, so that a program's own rhythm does not pass for standing still.
    const std::chrono::milliseconds watch(query.watch_milliseconds);
    if (watch.count() > 0) pauses_ = {watch * 23 / 100, watch * 41 / 100, watch * 36 / 100};
    look();
  } else if (is_pausing_) {
    pauses_.clear();
    look();
  }
}

void Inspector::look() {
  is_pausing_ = false;
  const int look = ++looks_;
  std::vector<RankId> children;
  std::vector<int> pids;
  for (const auto& [id, pid, parent] : context_.running_ranks()) {
    if (parent == nullptr) {
      children.push_back(id);
      pids.push_back(pid);
      continue;
    }
    awaited_.insert(id);
    snapshots_[id].push_back({.pid = pid, .trouble = "no stack: its helper did not answer"});
    parent->connection->send(channel::ToHelper(channel::Look{}));
  }
  std::vector<ProcessSnapshot> taken = stacks::take_snapshots(pids, context_.spec.traces_crashes);
  for (std::size_t i = 0; i < taken.size(); ++i)
    snapshots_[children[i]].push_back(std::move(taken[i]));
  if (awaited_.empty()) return on_looked();
  context_.loop.after(wait_for_helpers, [this, look] {
    if (look == looks_ && !awaited_.empty()) unwind_snapshots();
  });
}

void Inspector::hear(RankId id, ProcessSnapshot snapshot) {
  if (awaited_.erase(id) == 0) return;
  snapshots_[id].back() = std::move(snapshot);
  if (awaited_.empty()) on_looked();
}

void Inspector::on_looked() {
  if (pauses_.empty()) return unwind_snapshots();
  is_pausing_ = true;
  context_.loop.after(pauses_.back(), [this, last = looks_] {
    if (last == looks_) look();
  });
  pauses_.pop_back();
}

void Inspector::unwind_snapshots() {
  awaited_.clear();
  pauses_.clear();
  NodeSnapshot node{context_.node.name};
  std::vector<RankProcess> processes;
  for (auto& [id, looks] : std::exchange(snapshots_, {})) {
    ProcessSnapshot process = std::move(looks.back());
    looks.pop_back();
    processes.push_back(describe_process(id, node.name, process));
    node.ranks.push_back({id.world, id.rank, std::move(process), std::move(looks)});
  }
  run_unwinder(std::move(node), wait_for_unwinding, [this, processes](const Unwound& unwound) {
    stacks::Merger merger;
    if (unwound.trouble.empty()) {
      merger.add(channel::decode<StackReport>(unwound.bytes));
    } else {
      for (const RankProcess& process : processes)
        merger.add(stacks::group_of(process, {}, "no stack: " + unwound.trouble));
    }
    for (const Reply& reply : std::exchange(replies_, {})) reply(merger.result());
  });
}

void Inspector::run_unwinder(const UnwindRequest& request, std::chrono::seconds patience,
                             const std::function<void(const Unwound&)>& done) {
  const int run = ++runs_;
  const auto ended = [this, run, done](int status) {
    const auto unwinder = unwinders_.extract(run);
    const std::string& said = unwinder.mapped().text(status != 0);
    if (status == 0) return done({.bytes = said});
    done({.trouble = said.empty() ? "instep-unwind ended with status " + std::to_string(status)
                                  : said.substr(0, said.find('\n'))});
  };
  try {
    unwinders_.try_emplace(
        run, context_.loop, context_.children, Command{{os::private_file("instep-unwind")}},
        context_.assignment.environment,
        os::Subprocess::Options{.own_group = false, .input = channel::encode(request)},
        os::Subprocess::Handlers{.ended = ended});
  } catch (const Error& error) {
    return done({.trouble = error.what()});
  }
  context_.loop.after(patience, [this, run, done] {
    if (unwinders_.erase(run) > 0) done({.trouble = "the program's files were not read in time"});
  });
}

std::set<int> Inspector::processes() const {
  std::set<int> pids;
  for (const auto& [run, unwinder] : unwinders_) pids.insert(unwinder.pid());
  return pids;
}

}  // namespace instep::agent
