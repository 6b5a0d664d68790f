#include "model/text.h"
#include "mpirun/cli/handlers.h"
#include "mpirun/cli/values.h"

namespace instep::cli {
namespace {

void settle_timeout(Draft& draft, std::string_view text) {
  if (text.find(':') == std::string_view::npos) text = draft.number_in(text);
  draft.settle("the time limit", draft.request.end.timeout_seconds, parse_time_limit(text));
}

bool is_on(const Assignment& field) { return !field.value || parse_truth(*field.value); }

using RuntimeOption = void (*)(Draft&, const Assignment&);
constexpr Keyword<RuntimeOption> runtime_options[] = {
    {"error-nonzero-status abort-nonzero-status",
     [](Draft& d, const Assignment& field) {
       d.request.end.nonzero_exit_ends_launch = is_on(field);
     }},
    {"timeout",
     [](Draft& d, const Assignment& field) { settle_timeout(d, field.value.value_or("")); }},
    {"recoverable continuous",
     [](Draft& d, const Assignment& field) {
       if (is_on(field)) survive_failures(d, *d.given);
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
     [](Draft& d, const Assignment&) { d.bypass(*d.given, open_mpi); }},
};

}  // namespace

void set_timeout(Draft& draft, const GivenOption& given) { settle_timeout(draft, given.values[0]); }

void set_timeout_signal(Draft& draft, const GivenOption& given) {
  constexpr int last_signal = 64;
  draft.request.end.timeout_signal = parse_number(given.values[0], 1, last_signal);
}

void survive_nonzero_exits(Draft& draft, const GivenOption&) {
  draft.request.end.nonzero_exit_ends_launch = false;
}

void survive_failures(Draft& draft, const GivenOption&) {
  draft.request.end.nonzero_exit_ends_launch = false;
  draft.request.end.any_failure_ends_launch = false;
}

void set_summary_file(Draft& draft, const GivenOption& given) {
  if (given.values[0].empty()) throw Error("the file's name is empty");
  draft.settle("the summary's file", draft.request.end.summary_file, given.values[0]);
}

void set_runtime_options(Draft& draft, const GivenOption& given) {
  for (const std::string_view piece : split(given.values[0], ",")) {
    const Assignment field = cut_assignment(piece);
    parse_keyword(field.name, runtime_options)(draft, field);
  }
}

}  // namespace instep::cli
