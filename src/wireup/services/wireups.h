// The three ways to wire a rank up: our own PMI or PMIx server, or a relay to Slurm's pmi2 plugin.
// The loop and the host must outlive each.
#pragma once

#include "model/launch_spec.h"
#include "os/event_loop.h"
#include "wireup/pmi/pmi_tap.h"
#include "wireup/pmi/server.h"
#include "wireup/pmix/server.h"

namespace instep::wireup {

std::unique_ptr<Wireup> serve_pmi(os::EventLoop& loop, WireupHost& host,
                                  pmi::ServerSettings settings);

// Loads the MPI library's own libpmix, if it has one, in place of ours. Call it before anything
// loads hwloc, so that it gets the one that it was built with.
void load_pmix_of_library(const LaunchSpec& spec);

// Starts libpmix's server, of which a process can have one. Its threads inherit the caller's signal
// mask.
std::unique_ptr<Wireup> serve_pmix(os::EventLoop& loop, WireupHost& host, const LaunchSpec& spec,
                                   pmix::ServerSettings settings);

// For one rank, to the plugin at the other end of a socket.
std::unique_ptr<Wireup> relay_pmi(os::EventLoop& loop, WireupHost& host, os::Descriptor server,
                                  pmi::PmiTap tap);

}  // namespace instep::wireup
