#include "os/report.h"

#include <malloc.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "os/own_process.h"
#include "os/streams.h"

namespace instep::os {
namespace {

bool variable_asks_for_trace() {
  const char* value = std::getenv(trace_variable);
  return value != nullptr && *value != '\0' && to_bool(value) != false;
}

bool tracing = variable_asks_for_trace();
std::function<void(const std::string&)> trace_sink;

}  // namespace

std::string format_message(std::string_view what, std::string_view advice) {
  std::string message = std::string("instep: ").append(what).append("\n");
  for (const std::string_view line : split(advice, "\n"))
    message.append("  ").append(line).append("\n");
  return printable(message);
}

Error time_limit_error(int seconds) {
  return Error("the launch reached its time limit of " + counted(seconds, "second"),
               "raise --timeout or MPIEXEC_TIMEOUT", exit_status::timed_out);
}

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text)) throw system_error("write to standard output");
}

void print_note(const std::string& note) { write_all(STDERR_FILENO, format_message(note)); }

int print_error(const Error& error) {
  write_all(STDERR_FILENO, format_message(error.what(), error.advice()));
  return error.status();
}

int run_main(const std::function<int()>& body) {
  fill_standard_descriptors();
  // A caller that ignores this would have the kernel discard our children's statuses.
  signal(SIGCHLD, SIG_DFL);
  // Or each buffer of the ranks' output is handed back to the kernel, and faulted in again.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TRIM_THRESHOLD, 8 << 20);
  try {
    return body();
  } catch (const Error& error) {
    return print_error(error);
  } catch (const std::bad_alloc&) {
    return print_error(Error("out of memory", "raise the limit that ulimit -v shows"));
  } catch (const std::exception& error) {
    return print_error(Error(error.what()));
  }
}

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
