// Formats and writes the trace.
#include "os/trace.h"

#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "model/text.h"
#include "os/descriptor.h"
#include "os/own_process.h"

namespace instep::os {
namespace {

bool variable_asks_for_trace() {
  const char* value = std::getenv(trace_variable);
  const auto is = [value](const char* word) { return strcasecmp(value, word) == 0; };
  return value != nullptr && std::ranges::none_of(std::array{"", "0", "no", "off", "false"}, is);
}

bool tracing = variable_asks_for_trace();
std::function<void(const std::string&)> trace_sink;

}  // namespace

bool is_tracing() { return tracing; }
void start_tracing() { tracing = true; }
void redirect_trace(std::function<void(const std::string&)> sink) { trace_sink = std::move(sink); }

void trace(std::string_view text) {
  if (!tracing) return;
  const int code = errno;
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  tm local{};
  localtime_r(&now.tv_sec, &local);
  char head[200];
  std::snprintf(head, sizeof head, "%02d:%02d:%02d.%03ld %s %s %d]: ", local.tm_hour, local.tm_min,
                local.tm_sec, now.tv_nsec / 1'000'000, host_name().c_str(),
                program_invocation_short_name, getpid());
  const std::string line = std::string(trace_mark) + head + printable(text) + "\n";
  trace_sink ? trace_sink(line) : static_cast<void>(write_all(STDERR_FILENO, line));
  errno = code;
}

}  // namespace instep::os
