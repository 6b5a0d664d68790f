#include "mpi/stray_library.h"

#include <fmt/format.h>

#include "model/family_traits.h"
#include "model/text.h"

namespace instep::mpi {
namespace {

std::string mismatch(std::string_view rank, std::string_view path, Family loaded, Family expected) {
  return fmt::format("{} loaded {} ({}), but the launch was set up for {}", rank,
                     traits_of(loaded).title, quote(path),
                     expected == Family::none ? "an unknown MPI" : traits_of(expected).title);
}

std::string cure_for(Family loaded) {
  return fmt::format("add --library={}, or load that MPI's module", name_of(loaded));
}

}  // namespace

std::string_view mapped_library(std::string_view maps) {
  constexpr std::string_view stems[] = {"/libmpi.so", "/libmpich.so", "/libopen_mpi.so",
                                        "/libmpi_abi.so"};
  for (const std::string_view stem : stems) {
    const auto at = maps.find(stem);
    if (at == std::string_view::npos) continue;
    const auto start = maps.find('/', maps.rfind('\n', at) + 1);
    return maps.substr(start, maps.find('\n', at) - start);
  }
  return {};
}

std::optional<std::string> remark_on_failure(std::string_view rank, std::string_view path,
                                             Family loaded, Family expected) {
  if (loaded == Family::none || traits_of(loaded).kin == traits_of(expected).kin) return {};
  return mismatch(rank, path, loaded, expected) + "\n  " + cure_for(loaded);
}

Error singleton_error(std::string_view rank, std::string_view path, Family loaded,
                      Family expected) {
  const bool is_stray = loaded != expected && loaded != Family::none;
  return Error(
      "each rank started MPI as a world of one: " +
          (is_stray ? mismatch(rank, path, loaded, expected)
                    : fmt::format("{} loaded {}, but never joined the launch", rank, quote(path))),
      (is_stray ? cure_for(loaded)
                : "a wrapper or a container must pass on the environment and open descriptors") +
          "\nif independent copies are meant, add --allow-singletons");
}

}  // namespace instep::mpi
