#include "launch/rank_starter.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "launch/messages.h"
#include "model/text.h"
#include "os/host.h"
#include "os/program_search.h"

namespace instep::launch {
namespace {

std::string first_line_of(const std::string& path) {
  const os::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string start(256, '\0');
  start.resize(os::read_some(file.get(), start).value_or(0));
  return start.substr(0, start.find('\n'));
}

std::string advice_on_exec(int code, const std::string& first_line) {
  if (code == ENOEXEC) return "it was built for another kind of machine, or is damaged";
  if (code != ENOENT) return {};
  if (first_line.ends_with('\r'))
    return "its #! line ends in a carriage return; save it with Unix line ends";
  return first_line.starts_with("#!") ? "its interpreter is missing: " + first_line
                                      : "its dynamic loader is missing";
}

}  // namespace

RankStarter::RankStarter(const Orders& orders, const Program& program, const Environment& launch,
                         std::string node)
    : orders_(orders),
      program_(program),
      node_(std::move(node)),
      environment_(env::program_environment(launch, program)),
      path_(os::find_program(program, environment_, node_)) {
  environment_.erase(channel_variable);
  if (environment_.contains("PWD")) environment_["PWD"] = program.directory;
}

Environment RankStarter::environment_for(const env::RankPosition& position) const {
  Environment environment = environment_;
  // A library's launcher sets them itself, unless it is Open MPI's without its PMIx plugin.
  const bool has_them =
      orders_.role == Orders::Role::vendor &&
      (orders_.family != Family::openmpi || environment.contains("OMPI_COMM_WORLD_RANK"));
  if (!has_them) env::add_rank_variables(orders_, position, environment);
  if (orders_.gpus_per_rank) env::split_gpus(*orders_.gpus_per_rank, position, environment);
  return environment;
}

void RankStarter::become(os::ProcessSpec spec, const Seat& seat) const {
  run(std::move(spec), seat,
      [](const os::ProcessSpec& whole) -> int { os::become_process(whole); });
}

int RankStarter::run(os::ProcessSpec spec, const Seat& seat,
                     int (*how)(const os::ProcessSpec&)) const {
  const SeatTaker taker(seat);
  const auto open_files = os::raise_open_file_limit();
  spec.path = path_;
  spec.argv = program_.argv;
  spec.prepare = [&]() -> const char* {
    os::set_open_file_limit(open_files);
    if (program_.umask >= 0) umask(program_.umask);
    if (chdir(program_.directory.c_str()) != 0) return "enter the directory of";
    return taker.take() ? nullptr : "bind the CPUs or the memory of";
  };
  try {
    return how(spec);
  } catch (const os::StartError& error) {
    if (!error.in_exec()) throw Error(error.what() + (" on " + node_));
    const std::string first_line = first_line_of(path_);
    if (error.code() != ENOEXEC || first_line.find('\0') != std::string::npos) {
      throw Error(error.what() + (" on " + node_), advice_on_exec(error.code(), first_line),
                  exit_status::cannot_run);
    }
  }
  // A script with no #! line, which execvp and so Hydra give to the shell.
  spec.argv.front() = path_;
  spec.argv.insert(spec.argv.begin(), spec.path = "/bin/sh");
  return how(spec);
}

std::string raise_limits(const std::string& node) {
  constexpr unsigned long long enough_for_rdma = 1ULL << 30;
  os::raise_open_file_limit();
  const auto locked = os::raise_locked_memory_limit();
  if (!locked || *locked >= enough_for_rdma || !os::has_rdma_device()) return {};
  return node + " has an RDMA device, but a hard limit on locked memory of only " +
         std::to_string(*locked / 1024) +
         " KiB; its administrator should set LimitMEMLOCK=infinity for slurmd";
}

}  // namespace instep::launch
