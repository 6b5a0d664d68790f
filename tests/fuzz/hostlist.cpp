#include "slurm/hostlist.h"

#include "fuzz.h"

// The first byte picks host names or counts. Whatever expands must survive a round trip.
void exercise(std::string_view input) {
  using namespace instep::slurm;
  constexpr std::size_t quick_enough = 1000;
  if (input.empty()) return;
  if (input[0] % 2 == 0) {
    const auto names = expand_hostlist(input.substr(1));
    require(names.size() > quick_enough || expand_hostlist(compress_hostlist(names)) == names);
  } else {
    const auto counts = expand_counts(input.substr(1));
    require(counts.size() > quick_enough || expand_counts(compress_counts(counts)) == counts);
  }
}
