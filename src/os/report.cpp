// instep's messages, and the frame around each program's main.
#include "os/report.h"

#include <malloc.h>
#include <unistd.h>

#include <csignal>

#include "model/text.h"
#include "os/descriptor.h"
#include "os/streams.h"

namespace instep::os {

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

void print_warning(std::string_view warning) {
  write_all(STDERR_FILENO, format_message(std::string("warning: ").append(warning)));
}

int print_error(const Error& error) {
  write_all(STDERR_FILENO, format_message(error.what(), error.advice()));
  return error.status();
}

int run_main(const std::function<int()>& body) {
  fill_standard_descriptors();
  // A caller that ignores this would have the kernel discard our children's statuses.
  signal(SIGCHLD, SIG_DFL);
  // Or each buffer of the ranks' output is handed back to the kernel, and faulted in again.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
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

}  // namespace instep::os
