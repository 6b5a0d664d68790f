#pragma once

#include "fuzz.h"
#include "model/limits.h"
#include "mpirun/cli/cli.h"
#include "mpirun/settings/settings.h"

// Reads a command under the launcher that `choice` picks, and checks what the planner relies on.
inline void read_launch(unsigned choice, const std::vector<std::string>& words,
                        const instep::cli::FileReader& read) {
  using namespace instep;
  const MpiLibrary libraries[] = {{Family::openmpi, 4},
                                  {Family::openmpi, 5},
                                  {Family::mpich},
                                  {Family::intel},
                                  {Family::mvapich}};
  const MpiLibrary& library = libraries[choice % std::size(libraries)];
  const char* name = library.family == Family::mvapich ? "mpirun_rsh" : "mpirun";
  const Environment environment{{"OMP_NUM_THREADS", "2"}};

  const cli::CommandLine line = cli::scan(name, words, environment, read);
  require(cli::programs_of(line).size() == line.segments.size());
  settings::read_settings(line, environment, "", read);
  if (line.action == cli::Action::help) cli::help_text(line.help_topic);
  const Request request =
      cli::interpret(line, cli::dialect_of(name, library), library, environment, read);
  require(!request.segments.empty() || line.action >= cli::Action::doctor ||
          !line.replay_file.empty());
  for (const Segment& segment : request.segments) {
    require(!segment.argv.empty() && segment.count.value_or(1) > 0);
  }
  for (const HostEntry& host : request.hosts.entries) {
    require(host.slots.value_or(1) > 0 && host.slots.value_or(1) <= limits::ranks_per_node);
  }
}
