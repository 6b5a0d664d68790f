// Runs py-spy, and reads its JSON.
#include "stacks/unwind/python_frames.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "os/files.h"
#include "os/installation.h"
#include "os/query.h"

namespace instep::unwind {
namespace {

std::vector<Frame> read_dump(const std::string& text, int pid) {
  std::vector<Frame> frames;
  for (const auto& thread : nlohmann::json::parse(text)) {
    if (thread.at("os_thread_id") != pid && thread.at("thread_name") != "MainThread") continue;
    for (const auto& frame : thread.at("frames"))
      frames.push_back({frame.at("name"), frame.at("filename"), frame.at("line")});
    break;
  }
  std::reverse(frames.begin(), frames.end());
  return frames;
}

}  // namespace

PythonReader::PythonReader(const Environment& environment, std::chrono::milliseconds patience)
    : environment_(environment),
      tool_(os::find_on_path("py-spy", environment).value_or("")),
      deadline_(std::chrono::steady_clock::now() + patience) {
  if (const std::string own = os::private_file("py-spy");
      tool_.empty() && os::is_executable_file(own))
    tool_ = own;
}

std::vector<Frame> PythonReader::frames_of(int pid) const {
  const auto left = std::chrono::duration_cast<std::chrono::milliseconds>(
      deadline_ - std::chrono::steady_clock::now());
  if (tool_.empty() || left.count() <= 0) return {};
  try {
    os::Query dump({tool_, "dump", "--nonblocking", "--json", "--pid", std::to_string(pid)},
                   environment_);
    return dump.wait(left) && dump.succeeded() ? read_dump(dump.text(), pid) : std::vector<Frame>();
  } catch (const std::exception&) {
    return {};  // the interpreter's own frames still say something
  }
}

}  // namespace instep::unwind
