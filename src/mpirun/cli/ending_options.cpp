#include "mpirun/cli/draft.h"

namespace instep::cli {
namespace {

void settle_timeout(Draft& draft, std::string_view text) {
  draft.settle("the time limit", draft.request.end.timeout_seconds, parse_time_limit(text));
}

bool is_on(const Assignment& field) { return !field.value || parse_truth(*field.value); }

constexpr Keyword<void (*)(Draft&, const Assignment&)> runtime_options[] = {
    {"error-nonzero-status abort-nonzero-status",
     [](Draft& d, const Assignment& field) { d.request.end.exit_status_counts = is_on(field); }},
    {"timeout",
     [](Draft& d, const Assignment& field) { settle_timeout(d, field.value.value_or("")); }},
    {"recoverable continuous",
     [](Draft& d, const Assignment& field) {
       if (is_on(field)) d.act_as("-disable-auto-cleanup");
     }},
    // scan() has made it a dry run.
    {"donotlaunch", [](Draft&, const Assignment&) {}},
    {"get-stack-traces",
     [](Draft& d, const Assignment& field) { d.request.end.stacks_at_timeout = is_on(field); }},
    {"report-state-on-timeout",
     [](Draft& d, const Assignment& field) { d.request.end.ranks_at_timeout = is_on(field); }},
    {"show-progress notifyerrors aggregate-help fwd-environment report-child-jobs-separately "
     "spawn-timeout",
     [](Draft&, const Assignment&) {}},
    {"autorestart max-restarts exec-agent default-exec-agent stop-on-exec stop-in-init stop-in-app "
     "output-proctable",
     [](Draft& d, const Assignment&) { d.hand_over(*d.given, open_mpi); }},
};

void set_summary_file(Draft& draft, Use given) {
  if (given.values[0].empty()) throw Error("the file's name is empty");
  draft.settle("the summary's file", draft.request.end.summary_file, given.values[0]);
}

void set_runtime_options(Draft& draft, Use given) {
  for (const std::string_view piece : split(given.values[0], ",")) {
    const Assignment field = cut_assignment(piece);
    parse_keyword(field.name, runtime_options)(draft, field);
  }
}

// clang-format off
constexpr Option ending_table[] = {
  {"--timeout", "TIME", "End the launch after this long, with status 110",
   [](Draft& d, Use u) { settle_timeout(d, u.values[0]); }},
  {"--get-stack-traces", "", "At a timeout, print the ranks' stacks as one tree",
   [](Draft& d, Use) { d.request.end.stacks_at_timeout = true; }},
  {"--report-state-on-timeout", "", "At a timeout, list each rank's host, process id and state",
   [](Draft& d, Use) { d.request.end.ranks_at_timeout = true; }},
  {"--stall-timeout", "TIME",
   "After this long without output, show the stacks and end"},
  {"--crash-frames", "", "Trace the ranks, so that the message for a crash shows where it happened"},
  {"--verbose -v", "",
   "Print a timed line for each phase, command and message, from every process"},
  {"--grace", "TIME", "Give the ranks this long to end after a signal, before they are killed"},
  {"--summary", "", "Print the time, CPU and memory that the ranks used",
   [](Draft& d, Use) { d.request.end.print_summary = true; }},
  {"--summary-file", "FILE", "Write that summary to FILE as JSON",
   set_summary_file, Scope::launch, Offer::file},
  {"-disable-auto-cleanup -dac --enable-recovery --continuous --no-abort-on-failure", "",
   "Let the other ranks run on when one fails",
   [](Draft& d, Use) { d.request.end.any_failure_ends_launch = false; }},
  {"-print-all-exitcodes", "", "Print every rank's status at the end",
   [](Draft& d, Use) { d.request.end.print_all_statuses = true; }},
  {"--runtime-options --rtos", "LIST",
   "Open MPI 5's error-nonzero-status=false, timeout=, donotlaunch",
   set_runtime_options},
};
// clang-format on

}  // namespace

constinit const Rows ending_rows = ending_table;

}  // namespace instep::cli
