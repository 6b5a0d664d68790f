#include "mpi/stray_library.h"

#include <fmt/format.h>

#include "model/family_traits.h"
#include "model/text.h"

namespace instep::mpi {

std::string_view mapped_library(std::string_view maps) {
  constexpr std::string_view stems[] = {"/libmpi.so", "/libmpich.so", "/libopen_mpi.so"};
  for (const std::string_view stem : stems) {
    const auto at = maps.find(stem);
    if (at == std::string_view::npos) continue;
    const auto start = maps.find('/', maps.rfind('\n', at) + 1);
    return maps.substr(start, maps.find('\n', at) - start);
  }
  return {};
}

std::optional<std::string> remark_on(const Sighting& sighting, Family expected, int ranks) {
  const FamilyTraits& loaded = traits_of(sighting.loaded);
  const bool is_foreign = loaded.kin != traits_of(expected).kin;
  const bool is_alone = ranks > 1 && !sighting.joined;
  const bool is_astray =
      is_foreign ? is_alone || sighting.failed : is_alone && sighting.would_see && sighting.ended;
  if (loaded.kin == Kin::none || !is_astray) return std::nullopt;
  const std::string seen =
      fmt::format("{} loaded {} ({})", sighting.rank, loaded.title, quote(sighting.path));
  if (sighting.loaded == expected) {
    return seen +
           " but never joined the launch, so if it called MPI_Init it ran alone\n"
           "  a wrapper or a container must pass on the environment and open descriptors";
  }
  return fmt::format(
      "{}, but the launch was set up for {}, so its ranks may fail or each run alone\n"
      "  add --library={}, or load that MPI's module",
      seen, expected == Family::none ? "an unknown MPI" : traits_of(expected).title,
      name_of(sighting.loaded));
}

}  // namespace instep::mpi
