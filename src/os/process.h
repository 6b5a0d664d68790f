// Starts, becomes and reaps processes.
#pragma once

#include <chrono>

#include "model/environment.h"
#include "model/error.h"

namespace instep::os {

struct ProcessSpec {
  std::string path;
  std::vector<std::string> argv;
  const Environment* environment = nullptr;
  std::vector<int> descriptors;  // the child's 0, 1, 2, 3 and so on; -1 leaves one as it is
  bool own_group = false;
  bool dies_with_us = false;
  // Runs in the child, which shares our memory, so it must be async-signal-safe. On failure it
  // leaves errno set, and returns what it could not do.
  std::function<const char*()> prepare;
};

// A child that did not get as far as its program.
class StartError : public Error {
 public:
  StartError(const std::string& path, const char* action, int code);
  bool in_exec() const { return in_exec_; }
  int code() const { return code_; }

 private:
  bool in_exec_;
  int code_;
};

// Returns the child's process id. Throws StartError.
int start_process(const ProcessSpec& spec);

// The same in this very process, so it returns only by throwing.
[[noreturn]] void become_process(const ProcessSpec& spec);

// The same with nothing of this process's state touched, and a bare name looked for on PATH.
[[noreturn]] void hand_over_to(const std::string& program, std::vector<std::string> argv);

struct Reaped {
  int pid = 0;
  Ending ending;
  ResourceUse use;  // but for the wall time
  int stop = 0;  // if not 0, it is a thread that we trace, which has only stopped with this status
};

// Any child that has ended, without waiting.
std::optional<Reaped> reap_child();

Ending wait_for(int pid);

// Ends this process in the same way, but leaves no core.
[[noreturn]] void end_like(const Ending& ending);

enum class Streams { dropped, kept };

// Runs `work` in a process that is not our child and has no other descriptor of ours, so that
// neither its crash nor its silence touches a launcher. True if it was done within `patience`;
// if not it goes on, for two minutes at most.
bool run_detached(const std::function<void()>& work, std::chrono::milliseconds patience,
                  Streams streams = Streams::dropped);

}  // namespace instep::os
