#include "binding/job_cpus.h"

namespace instep::binding {
namespace {

// Slurm numbers a node's threads socket by socket and core by core, as hwloc orders them.
Threads threads_numbered(const std::vector<Threads>& cpus, std::string_view ids) {
  Threads threads;
  for (const int id : expand_ranges(ids)) {
    if (id >= std::ssize(cpus)) return {};
    append(threads, cpus[id]);
  }
  return threads;
}

// Whether `usable` has no more cores than the job's count of CPUs can stand for.
bool fits_count(const Topology& topology, const Threads& usable, const JobCpus& job) {
  const auto cores = std::ssize(parts_of(usable, Level::core));
  const bool counts_threads =
      !job.one_thread_per_core && job.node_threads == std::ssize(topology.threads);
  return (counts_threads ? std::ssize(usable) * (cores - 1) / cores + 1 : cores) <= job.count;
}

Threads threads_given(const Topology& topology, const CpuSet& allowed, const JobCpus& job) {
  Threads usable = threads_among(topology.threads, allowed);
  const auto on_node = std::ssize(topology.threads);
  if (job.count == 0 || usable.empty()) return usable;
  if (job.node_threads > on_node) return {};
  const bool is_confined = std::ssize(usable) < on_node;
  // A node that Slurm knows by its cores alone has a number for each core.
  const auto cores = std::ssize(parts_of(topology.threads, Level::core));
  const Level level = job.node_threads == cores ? Level::core : Level::hwthread;
  const Threads numbered = threads_numbered(parts_of(topology.threads, level), job.ids);
  // Where Slurm has confined the step to no more than the job has, its choice is the truth.
  const bool numbers_are_sure = !numbered.empty() && job.node_threads > 0;
  if (is_confined && (usable.size() <= numbered.size() ||
                      (!numbers_are_sure && fits_count(topology, usable, job)))) {
    return usable;
  }
  if (job.ids.empty() && job.count >= cores && job.count >= job.node_threads) {
    return usable;
  }
  return threads_among(numbered, allowed);
}

}  // namespace

Threads threads_of_job(const Topology& topology, const CpuSet& allowed, const JobCpus& job) {
  Threads threads = threads_given(topology, allowed, job);
  if (job.one_thread_per_core) {
    const auto same_core = [](const Topology::Thread& a, const Topology::Thread& b) {
      return a.part(Level::core) == b.part(Level::core);
    };
    threads.erase(std::unique(threads.begin(), threads.end(), same_core), threads.end());
  }
  return threads;
}

int threads_per_cpu(const Threads& of_job, const JobCpus& job) {
  return job.count > 0 ? std::max(static_cast<int>(of_job.size()) / job.count, 1) : 1;
}

Threads threads_claimed(const Threads& of_job, const JobCpus& job,
                        const std::vector<int>& claimed) {
  if (claimed.empty() || std::ssize(of_job) < job.count) return of_job;
  const int each = threads_per_cpu(of_job, job);
  Threads threads;
  for (const int cpu : claimed) {
    threads.insert(threads.end(), of_job.begin() + cpu * each, of_job.begin() + (cpu + 1) * each);
  }
  return threads;
}

}  // namespace instep::binding
