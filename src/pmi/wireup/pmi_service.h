#pragma once

#include <memory>

#include "model/wireup.h"
#include "os/event_loop.h"

namespace instep::wireup {

// Serves PMI-1 and PMI-2 to each rank over a socket of its own. The loop and the host must outlive
// the result. World N's store is called NAME_N, and libraries name files after it, so `name` must
// be unique on the node.
std::unique_ptr<Wireup> serve_pmi(os::EventLoop& loop, WireupHost& host, const std::string& name);

}  // namespace instep::wireup
