#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>

#include "diagnose/stacks/merge/stacks.h"
#include "os/files.h"
#include "os/installation.h"
#include "os/subprocess.h"

namespace instep::unwind {

inline std::vector<Frame> read_dump(const std::string& text, int pid) {
  std::vector<Frame> frames;
  for (const auto& thread : nlohmann::json::parse(text)) {
    if (thread.at("os_thread_id") != pid && thread.at("thread_name") != "MainThread") continue;
    for (const auto& frame : thread.at("frames"))
      frames.push_back({frame.at("name"), frame.at("filename"), frame.at("line")});
    break;
  }
  std::ranges::reverse(frames);
  return frames;
}

// Asks py-spy, the one on PATH or else the one in instep's packages, where a script is.
class PythonReader {
 public:
  PythonReader(const Environment& environment, std::chrono::milliseconds patience)
      : environment_(environment),
        tool_(os::find_on_path("py-spy", environment).value_or("")),
        deadline_(std::chrono::steady_clock::now() + patience) {
    if (const std::string own = os::private_file("py-spy");
        tool_.empty() && os::is_executable_file(own))
      tool_ = own;
  }

  // The main thread's frames, the outermost first. Empty if py-spy fails, or once time is up.
  std::vector<Frame> frames_of(int pid) const {
    const auto left = std::chrono::duration_cast<std::chrono::milliseconds>(
        deadline_ - std::chrono::steady_clock::now());
    if (tool_.empty() || left.count() <= 0) return {};
    try {
      os::Query dump({tool_, "dump", "--nonblocking", "--json", "--pid", std::to_string(pid)},
                     environment_);
      return dump.wait(left) && dump.succeeded() ? read_dump(dump.text(), pid)
                                                 : std::vector<Frame>();
    } catch (const std::exception&) {
      return {};  // the interpreter's own frames still say something
    }
  }

  bool has_tool() const { return !tool_.empty(); }

 private:
  const Environment& environment_;
  std::string tool_;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace instep::unwind
