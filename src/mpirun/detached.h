#pragma once

#include <chrono>
#include <functional>

namespace instep::mpirun {

enum class Streams { dropped, kept };

// Runs `work` in a process that is not our child and has no other descriptor of ours, so that
// neither its crash nor its silence touches a launcher. True if it was done within `patience`;
// if not it goes on, for two minutes at most.
bool run_detached(const std::function<void()>& work, std::chrono::milliseconds patience,
                  Streams streams = Streams::dropped);

}  // namespace instep::mpirun
