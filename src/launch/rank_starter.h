#pragma once

#include <string>
#include <vector>

#include "env/rank_environment.h"
#include "launch/binder.h"
#include "model/orders.h"
#include "os/process.h"

namespace instep::launch {

// Starts the ranks of one program on this node.
class RankStarter {
 public:
  // Throws Error if the program or its directory is missing.
  RankStarter(const Orders& orders, const Program& program, const Environment& launch,
              std::string node);

  // The rank's variables, but for those of its wire-up.
  Environment environment_for(const env::RankPosition& position) const;

  // Completes `spec`, which has the rank's environment and descriptors. Returns the process id.
  int start(os::ProcessSpec spec, const Seat& seat) const {
    return run(std::move(spec), seat, os::start_process);
  }

  // The same in this very process.
  void become(os::ProcessSpec spec, const Seat& seat) const;

 private:
  int run(os::ProcessSpec spec, const Seat& seat, int (*how)(const os::ProcessSpec&)) const;

  const Orders& orders_;
  const Program& program_;
  std::string node_;
  Environment environment_;
  std::string path_;
};

// Raises the limits that MPI needs. Returns a warning if they are still too low here, or nothing.
std::string raise_limits(const std::string& node);

}  // namespace instep::launch
