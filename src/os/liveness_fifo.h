// A FIFO that a process holds open to show that it lives. Like a file lock it ends with its holder,
// however that ends; unlike one, several can be waited for at once, and with a deadline.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "os/descriptor.h"

namespace instep::os {

// Makes and holds one. Not open if it cannot be made.
Descriptor hold_liveness_fifo(const std::string& path);

// Not open if nobody holds it, with errno 0, or if it cannot be opened.
Descriptor watch_liveness_fifo(const std::string& path);

// Waits until the holder of one of those watched lets go. False if none has in that time.
bool wait_for_liveness_fifos(const std::vector<Descriptor>& watched,
                             std::chrono::milliseconds patience);

}  // namespace instep::os
