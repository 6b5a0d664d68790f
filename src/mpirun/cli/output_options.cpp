#include <boost/algorithm/string/replace.hpp>

#include "mpirun/cli/draft.h"

namespace instep::cli {
namespace {

using Tag = LineLabel::Tag;

// What Open MPI 5 calls a world.
constexpr std::string_view world_name = "prterun-%H-%L@%j";

// Hydra's escapes are ours too, but Intel's %t is the time of day.
std::string from_hydra_pattern(std::string_view text, Dialect dialect) {
  std::string pattern(text);
  for (auto at = pattern.find('%'); at != std::string::npos; at = pattern.find('%', at + 2)) {
    if (!contains("rgpht%", pattern[at + 1])) {
      throw Error(fmt::format("{} is not an escape", shown(pattern.substr(at, 2))),
                  "use %r (rank), %g (world), %p (node's index), %h (host), %t (time) or %%");
    }
    if (pattern[at + 1] == 't' && dialect == Dialect::intel) pattern[at + 1] = 'T';
  }
  return pattern;
}

void settle_file(Draft& draft, StreamFormat& stream, std::string file, bool to_console) {
  if (file.empty()) throw Error("the file's name is empty");
  const bool is_out = &stream == &draft.request.console.out;
  if (!draft.claim(is_out ? "the output's file" : "the error output's file", stream.file == file)) {
    return;
  }
  stream.file = std::move(file);
  stream.to_console = to_console;
}

// "NAME[:nocopy][:nojobid]", as a tree of directories or as the stem of files.
void settle_files(Draft& draft, std::string_view text, bool as_tree) {
  bool to_console = true;
  bool names_world = true;
  for (auto colon = text.rfind(':'); colon != std::string_view::npos; colon = text.rfind(':')) {
    const std::string tail = lower(text.substr(colon + 1));
    const auto words = split(tail, ",");
    const auto count = [&](std::string_view word) { return std::ranges::count(words, word); };
    if (count("nocopy") + count("nojobid") + count("copy") + count("raw") != std::ssize(words))
      break;
    to_console &= count("nocopy") == 0;
    names_world &= count("nojobid") == 0;
    text = text.substr(0, colon);
  }
  if (text.empty()) throw Error("the file's name is empty");
  const std::string_view world = draft.dialect == Dialect::openmpi5 ? world_name : "%j";
  const char separator = as_tree ? '/' : '.';
  std::string stem = boost::replace_all_copy(std::string(text), "%", "%%") + separator;
  if (names_world) stem.append(world) += separator;
  stem += as_tree ? "rank.%R/std" : "%R.";
  settle_file(draft, draft.request.console.out, stem + "out", to_console);
  settle_file(draft, draft.request.console.err, stem + "err", to_console);
}

void settle_tag(Draft& draft, Tag tag) {
  if (draft.claim("the lines' prefix", !draft.label.pattern)) {
    draft.label.tag = std::max(draft.label.tag, tag);
  }
}

constexpr Keyword<void (*)(Draft&, std::string_view value)> output_directives[] = {
    {"tag", [](Draft& d, std::string_view) { settle_tag(d, Tag::world_and_rank); }},
    {"tag-detailed", [](Draft& d, std::string_view) { settle_tag(d, Tag::detailed); }},
    {"tag-fullname", [](Draft& d, std::string_view) { settle_tag(d, Tag::full_name); }},
    {"rank", [](Draft& d, std::string_view) { settle_tag(d, Tag::rank); }},
    {"timestamp", [](Draft& d, std::string_view) { d.label.timestamp = true; }},
    {"merge-stderr-to-stdout",
     [](Draft& d, std::string_view) { d.act_as("--merge-stderr-to-stdout"); }},
    {"directory", [](Draft& d, std::string_view name) { settle_files(d, name, true); }},
    {"filename", [](Draft& d, std::string_view name) { settle_files(d, name, false); }},
    {"raw copy nocopy", [](Draft&, std::string_view) {}},
    {"xml", [](Draft& d, std::string_view) { d.hand_over(*d.given, open_mpi); }},
};

constexpr Keyword<std::string_view> displays[] = {{"map map-devel", "--display-map"},
                                                  {"bindings", "--report-bindings"},
                                                  {"allocation", "--display-allocation"},
                                                  {"topo cpus", ""}};

std::string open_mpi_prefix(const Draft& draft, std::string_view stream) {
  const LineLabel& label = draft.label;
  if (label.tag == Tag::none && !label.timestamp) return "";
  constexpr std::string_view tags[] = {"", "[%r]", "[%j,%r]", "[%j,%r][%h:%P]",
                                       "[prterun-%H-%L@%j,%r]"};
  const bool is_fifth = draft.dialect == Dialect::openmpi5;
  return fmt::format("{}{}<{}>:{}",
                     !label.timestamp ? ""
                     : is_fifth       ? "[%T]"
                                      : "%T",
                     tags[static_cast<int>(label.tag)], stream, is_fifth ? " " : "");
}

void set_input_ranks(Draft& draft, Use given) {
  // Without a value, -s asks Open MPI to copy the program to the nodes.
  if (given.values.empty()) draft.hand_over(given, open_mpi);
  std::string ranks = lower(given.values[0]);
  if (ranks.find_first_of(",-") == std::string::npos) ranks = draft.number_in(ranks);
  draft.settle("who reads standard input", draft.request.console.input_ranks,
               ranks == "all"    ? std::vector{all_ranks}
               : ranks == "none" ? std::vector<RankRange>()
                                 : parse_ranges(ranks, limits::ranks - 1));
}

void set_prefix_pattern(Draft& draft, std::string_view pattern) {
  draft.settle("the lines' prefix", draft.label.pattern,
               from_hydra_pattern(pattern, draft.dialect));
}

void set_output_directives(Draft& draft, Use given) {
  for (const std::string_view piece : split(given.values[0], ",")) {
    const Assignment directive = cut_assignment(piece);
    const std::string_view name = directive.name.substr(0, directive.name.find(':'));
    if (name.empty()) continue;  // qualifiers alone, as in :raw
    parse_keyword(name, output_directives)(draft, directive.value.value_or(""));
  }
}

void set_file_pattern(Draft& draft, StreamFormat& stream, std::string_view pattern) {
  settle_file(draft, stream, from_hydra_pattern(pattern, draft.dialect), false);
}

void set_only_rank(Draft& draft, Use given) {
  draft.settle("whose output is shown", draft.request.console.only_rank,
               parse_number(draft.number_in(given.values[0]), 0, limits::ranks - 1));
}

void display(Draft& draft, Use given) {
  for (const std::string_view piece : split(given.values[0], ",")) {
    const auto option = parse_keyword(piece.substr(0, piece.find_first_of(":=")), displays);
    if (option.empty()) {
      draft.request.warnings.push_back(describe(given) + ": the topology is not shown; run lstopo");
    } else {
      draft.act_as(option);
    }
  }
}

void report_bindings(Draft& draft, Use) {
  draft.request.binding.report =
      draft.dialect == Dialect::openmpi5 ? Binding::Report::openmpi5 : Binding::Report::openmpi4;
}

// clang-format off
constexpr Option output_table[] = {
  {"--stdin", "RANKS", "Give standard input to these ranks, all or none; the default is 0",
   set_input_ranks, Scope::launch, Offer::nothing, "all none 0"},
  {"-s", "[RANKS]", "With ranks, the same as --stdin; without, the same as --preload-binary",
   set_input_ranks, Scope::launch, Offer::nothing, "", Arity::ranks_if_any},
  {"--tag-output", "", "Start each line with [1,RANK]<stdout>:",
   [](Draft& d, Use) { settle_tag(d, Tag::world_and_rank); }},
  {"--timestamp-output -prepend-timestamp", "", "Start each line with the time",
   [](Draft& d, Use) { d.label.timestamp = true; }},
  {"-l -prepend-rank", "", "Start each line with [RANK]",
   [](Draft& d, Use) { set_prefix_pattern(d, "[%r] "); }},
  {"-prepend-pattern", "PATTERN", "Start each line with PATTERN: %r is the rank, %h the host",
   [](Draft& d, Use u) { set_prefix_pattern(d, u.values[0]); }},
  {"--merge-stderr-to-stdout", "", "Send the ranks' errors to standard output",
   [](Draft& d, Use) { d.request.console.merge_err_into_out = true; }},
  {"--output-filename", "NAME", "Copy each rank's output to files under NAME; NAME:nocopy moves it",
   [](Draft& d, Use u) { settle_files(d, u.values[0], d.dialect != Dialect::openmpi5); },
   Scope::launch, Offer::file},
  {"--output-directory", "DIR", "Copy each rank's output to a directory under DIR",
   [](Draft& d, Use u) { settle_files(d, u.values[0], true); }, Scope::launch, Offer::directory},
  {"--output", "LIST", "Format the output as Open MPI 5 does: tag, timestamp, dir=DIR, file=NAME",
   set_output_directives, Scope::launch, Offer::nothing,
   "tag tag-detailed tag-fullname rank timestamp merge-stderr-to-stdout"},
  {"-outfile-pattern -outfile", "PATTERN", "Write standard output to the files that PATTERN names",
   [](Draft& d, Use u) { set_file_pattern(d, d.request.console.out, u.values[0]); },
   Scope::launch, Offer::file},
  {"-errfile-pattern -errfile", "PATTERN", "Write standard error to the files that PATTERN names",
   [](Draft& d, Use u) { set_file_pattern(d, d.request.console.err, u.values[0]); },
   Scope::launch, Offer::file},
  {"-output-from", "RANK", "Show the output of this rank only", set_only_rank},
  {"--report-bindings", "", "Print each rank's CPUs on standard error", report_bindings},
  {"--display-map --display-devel-map --display-diffable-map", "", "Print where the ranks go",
   [](Draft& d, Use) { d.request.display_map = true; }},
  {"--display-allocation --display-devel-allocation", "", "Print the nodes and their slots",
   [](Draft& d, Use) { d.request.display_allocation = true; }},
  {"--display", "LIST", "Print the map, the bindings or the allocation",
   display, Scope::launch, Offer::nothing, "map bind allocation"},
  {"-print-rank-map", "", "Print each node's ranks",
   [](Draft& d, Use) { d.request.print_rank_map = true; }},
  {"--report-pid", "FILE", "Write the launcher's process id to FILE, - (output) or + (error)",
   [](Draft& d, Use u) { d.settle("the process id's file", d.request.report_pid, u.values[0]); },
   Scope::launch, Offer::file},
  {"--quiet -q", "", "Print no warnings",
   [](Draft& d, Use) { d.request.quiet = true; }},
};
// clang-format on

}  // namespace

constinit const Rows output_rows = output_table;

void finish_console(Draft& draft) {
  Console& console = draft.request.console;
  if (const auto& pattern = draft.label.pattern) {
    console.out.prefix = console.err.prefix = (draft.label.timestamp ? "%T : " : "") + *pattern;
  } else if (draft.dialect == Dialect::intel && draft.label.tag == Tag::none) {
    console.out.prefix = console.err.prefix = draft.label.timestamp ? "%T : " : "";
  } else {
    console.out.prefix = open_mpi_prefix(draft, "stdout");
    console.err.prefix = open_mpi_prefix(draft, "stderr");
  }
}

}  // namespace instep::cli
