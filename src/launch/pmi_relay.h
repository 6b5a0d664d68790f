#pragma once

#include <memory>

#include "model/layout.h"
#include "model/wireup.h"
#include "os/descriptor.h"
#include "os/event_loop.h"

namespace instep::launch {

// What Slurm's pmi2 plugin does not know, or gets wrong.
struct RelayFacts {
  int rank = 0;
  int appnum = 0;
  int universe_size = 0;
  Layout layout;
};

// Stands between one rank and Slurm's pmi2 plugin, to see it initialize, finalize and abort, and to
// mend the answers. `add_world` is not called on it. The loop and the host must outlive the result.
std::unique_ptr<Wireup> relay_pmi(os::EventLoop& loop, WireupHost& host,
                                  os::Descriptor slurms_pmi_fd, const RelayFacts& facts);

}  // namespace instep::launch
