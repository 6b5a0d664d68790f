#include <charconv>

#include "mpirun/cli/draft.h"

namespace instep::cli {
namespace {

void set_count(Draft& draft, Use given) {
  const std::string& text = given.values[0];
  const int least = draft.dialect == Dialect::intel || draft.dialect == Dialect::rsh ? 1 : 0;
  const int count =
      draft.dialect == Dialect::hydra
          ? draft.count_in(text, limits::ranks).value_or(0)
          : parse_number(draft.dialect == Dialect::openmpi4 ? text : draft.number_in(text), least,
                         limits::ranks);
  draft.settle("the number of ranks", draft.scope->segment.count,
               count > 0 ? std::optional(count) : std::nullopt);
}

void set_directory(Draft& draft, Use given) {
  if (draft.dialect == Dialect::intel && draft.common.segment.directory.empty()) {
    draft.widen_if_leading();
  }
  draft.settle("the working directory", draft.scope->segment.directory, given.values[0]);
}

void add_search_path(Draft& draft, Use given) {
  append(draft.scope->segment.search_path, split(given.values[0], ":"));
}

void set_umask(Draft& draft, Use given) {
  const std::string& text = given.values[0];
  unsigned mask = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), mask, 8);
  if (result.ec != std::errc{} || result.ptr != text.data() + text.size() || mask > 0777) {
    throw Error("a mask is an octal number up to 777");
  }
  draft.settle("the umask", draft.scope->segment.umask, static_cast<int>(mask));
}

void set_universe_size(Draft& draft, Use given) {
  const std::string size = lower(given.values[0]);
  if (size == "system" || size == "infinite") return;
  draft.settle("the universe's size", draft.request.universe_size,
               parse_number(draft.number_in(size), 1, limits::ranks));
}

// clang-format off
constexpr Option program_table[] = {
  {"-n -np -c", "N", "Start N ranks of the program; by default, one per slot",
   set_count, Scope::program},
  {"--app", "FILE", "Read the programs from FILE, one on each line",
   nullptr, Scope::launch, Offer::file},
  {"-configfile", "FILE", "The same as --app, but quotes keep words together",
   nullptr, Scope::launch, Offer::file},
  {"-config", "FILE", "The same, with mpirun_rsh's lines: -n N : PROGRAM",
   nullptr, Scope::launch, Offer::file},
  {"--wdir -wd", "DIR",
   "Start the program in DIR", set_directory, Scope::program, Offer::directory},
  {"-gwdir", "DIR", "Start every program in DIR", set_directory, Scope::launch, Offer::directory},
  {"--path", "DIRS", "Look for the program in DIRS before PATH",
   add_search_path, Scope::program, Offer::directory},
  {"-gpath", "DIRS", "Look for every program in DIRS before PATH",
   add_search_path, Scope::launch, Offer::directory},
  {"--prefix", "DIR", "Put DIR/bin and DIR/lib first on PATH and LD_LIBRARY_PATH",
   [](Draft& d, Use u) { d.settle("the prefix", d.scope->segment.prefix, u.values[0]); },
   Scope::leading, Offer::directory},
  {"-umask", "MASK", "Give the program this octal umask", set_umask, Scope::program},
  {"-usize", "N", "Set MPI_UNIVERSE_SIZE; SYSTEM and INFINITE leave it at the job's slots",
   set_universe_size, Scope::launch, Offer::nothing, "SYSTEM INFINITE"},
};
// clang-format on

}  // namespace

constinit const Rows program_rows = program_table;

}  // namespace instep::cli
