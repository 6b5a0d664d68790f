#include "os/query.h"

#include <poll.h>

#include <array>
#include <csignal>

#include "os/process.h"
#include "os/streams.h"

namespace instep::os {

Query::Query(const std::vector<std::string>& argv, const Environment& environment) {
  Link link = pipe_from_child();
  const Descriptor null = open_null();
  ProcessSpec spec{
      argv.front(), argv, &environment, {null.get(), link.theirs.get(), link.theirs.get()}};
  spec.dies_with_us = true;
  pid_ = start_process(spec);
  output_ = std::move(link.ours);
}

Query::~Query() {
  if (!output_) return;
  kill(pid_, SIGKILL);
  wait_for(pid_);
}

bool Query::wait(std::chrono::milliseconds patience) {
  // In short naps, so that time spent suspended is not taken for the command's.
  constexpr std::chrono::milliseconds nap(250);
  std::array<char, 4096> buffer{};
  while (output_ && patience.count() > 0) {
    pollfd ready{output_.get(), POLLIN, 0};
    if (poll(&ready, 1, static_cast<int>(nap.count())) == 0) patience -= nap;
    const auto count = read_some(output_.get(), buffer);
    text_.append(buffer.data(), count.value_or(0));
    if (count != 0U) continue;
    output_.close();
    succeeded_ = wait_for(pid_).status() == 0;
  }
  return !output_;
}

}  // namespace instep::os
