#include <charconv>

#include "model/limits.h"
#include "model/text.h"
#include "mpirun/cli/handlers.h"
#include "mpirun/cli/values.h"

namespace instep::cli {

void set_count(Draft& draft, const GivenOption& given) {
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

void set_directory(Draft& draft, const GivenOption& given) {
  if (draft.dialect == Dialect::intel && draft.common.segment.directory.empty()) {
    draft.widen_if_leading();
  }
  draft.settle("the working directory", draft.scope->segment.directory, given.values[0]);
}

void add_search_path(Draft& draft, const GivenOption& given) {
  for (const std::string_view directory : split(given.values[0], ":")) {
    draft.scope->segment.search_path.emplace_back(directory);
  }
}

void set_prefix(Draft& draft, const GivenOption& given) {
  draft.settle("the prefix", draft.scope->segment.prefix, given.values[0]);
}

void set_umask(Draft& draft, const GivenOption& given) {
  const std::string& text = given.values[0];
  unsigned mask = 0;
  const auto result = std::from_chars(text.data(), text.data() + text.size(), mask, 8);
  if (result.ec != std::errc{} || result.ptr != text.data() + text.size() || mask > 0777) {
    throw Error("a mask is an octal number up to 777");
  }
  draft.settle("the umask", draft.scope->segment.umask, static_cast<int>(mask));
}

void set_universe_size(Draft& draft, const GivenOption& given) {
  const std::string size = lower(given.values[0]);
  if (size == "system" || size == "infinite") return;
  draft.settle("the universe's size", draft.request.universe_size,
               parse_number(draft.number_in(size), 1, limits::ranks));
}

void set_gpus_per_rank(Draft& draft, const GivenOption& given) {
  draft.settle("the GPUs of each rank", draft.request.binding.gpus_per_rank,
               parse_number(given.values[0], 1, limits::gpus_per_node));
}

void set_gpus_in_order(Draft& draft, const GivenOption& given) {
  if (lower(given.values[0]) == "auto") return;
  const int gpus = parse_number(draft.number_in(given.values[0]), 0, limits::gpus_per_node);
  const Request& request = draft.request;
  const bool agrees =
      request.gpus_in_order.value_or(0) == gpus && request.binding.gpus_per_rank == 0;
  if (!draft.claim("the GPUs of each rank", agrees)) return;
  if (gpus > 0) {
    draft.request.gpus_in_order = gpus;
  } else {
    draft.common.segment.variables.push_back({"CUDA_VISIBLE_DEVICES", ""});
  }
}

void refuse_unless_open_mpi5(Draft& draft, const GivenOption& given) {
  if (draft.dialect == Dialect::openmpi5) return;
  const std::string_view advice = given.option->help.substr(0, given.option->help.find(". "));
  throw LocatedError(describe(given) + " is not supported",
                     lower(advice.substr(0, 1)).append(advice.substr(1)));
}

}  // namespace instep::cli
