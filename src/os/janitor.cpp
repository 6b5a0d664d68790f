#include "os/janitor.h"

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "os/files.h"
#include "os/process.h"
#include "os/process_tree.h"

namespace instep::os {
namespace {

void remove_tree(const std::string& directory) {
  std::error_code nobody_to_tell;
  if (!directory.empty()) std::filesystem::remove_all(directory, nobody_to_tell);
}

void keep_watch(int lifeline, const std::string& mark, const std::string& directory) {
  setpgid(0, 0);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  // Whoever reads our output waits until nobody holds it.
  for (int descriptor = 0; descriptor <= 2; ++descriptor) close(descriptor);
  char nothing = 0;
  while (read(lifeline, &nothing, 1) < 0) continue;
  // A process may fork as it is killed, and one that is stuck in the kernel never goes.
  constexpr int most_sweeps = 100;
  for (int sweep = 0; sweep < most_sweeps; ++sweep) {
    const std::vector<int> left = processes_with(mark);
    if (left.empty()) break;
    for (const int pid : left) kill(pid, SIGKILL);
    usleep(10'000);
  }
  remove_tree(directory);
}

}  // namespace

std::string make_private_directory() {
  const char* temporary = std::getenv("TMPDIR");
  for (const char* parent : {"/dev/shm", temporary != nullptr ? temporary : "/tmp", "/tmp"}) {
    std::string path = std::string(parent) + "/instep.XXXXXX";
    if (mkdtemp(path.data()) != nullptr) return path;
  }
  throw system_error("make a directory in /dev/shm or /tmp");
}

void remove_shared_memory(const std::vector<std::string>& prefixes) {
  for (const std::string& name : list_directory("/dev/shm")) {
    for (const std::string& prefix : prefixes) {
      if (name.starts_with(prefix)) unlink(("/dev/shm/" + name).c_str());
    }
  }
}

Janitor::Janitor(const std::string& mark, std::string directory, const std::function<void()>& tidy)
    : directory_(std::move(directory)) {
  Link link = pipe_to_child();
  pid_ = fork();
  if (pid_ < 0) {
    const Error error = system_error("make a process");
    remove_tree(directory_);
    throw Error(error);
  }
  if (pid_ == 0) {
    link.ours.close();
    keep_watch(link.theirs.get(), mark, directory_);
    tidy();
    _exit(0);
  }
  lifeline_ = std::move(link.ours);
}

Janitor::~Janitor() {
  remove_tree(directory_);
  kill(pid_, SIGKILL);
  wait_for(pid_);
}

}  // namespace instep::os
