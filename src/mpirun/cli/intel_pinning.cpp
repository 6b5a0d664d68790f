// Intel MPI's -binding, and its I_MPI_PIN* variables.

#include <charconv>

#include "mpirun/cli/draft.h"

namespace instep::cli {
namespace {

// Intel's "[f,f0]": a hexadecimal mask for each rank of a node.
std::vector<CpuSet> parse_cpu_masks(std::string_view text) {
  ListBudget budget;
  std::vector<CpuSet> sets;
  for (std::string_view mask : split(text, "[], ")) {
    if (mask.starts_with("0x")) mask.remove_prefix(2);
    std::vector<int> cpus;
    for (std::size_t bit = 0; bit < mask.size() * 4; ++bit) {
      const char* digit = &mask[mask.size() - 1 - bit / 4];
      unsigned value = 0;
      if (std::from_chars(digit, digit + 1, value, 16).ec != std::errc{} ||
          bit >= limits::cpus_per_node) {
        throw Error(fmt::format("{} is not a hexadecimal mask of CPUs", shown(mask)));
      }
      if ((value >> bit % 4 & 1) != 0) cpus.push_back(static_cast<int>(bit));
    }
    if (cpus.empty()) throw Error("a mask has no CPU");
    sets.push_back(as_cpu_set(std::move(cpus), budget));
  }
  return sets;
}

void read_pin_domain(const Draft& draft, std::string_view text, Binding& binding) {
  const std::string domain = lower(text);
  const std::string size = domain.substr(0, domain.find(':'));
  if (domain.starts_with('[')) {
    binding.cpus_by_local_rank = parse_cpu_masks(domain);
  } else if (size == "omp") {
    const auto threads = split(draft.variable("OMP_NUM_THREADS").value_or(""), ",");
    binding.bind_to = threads.empty() ? Parts{Level::node, 1}
                                      : Parts{Level::hwthread,
                                              parse_number(threads[0], 1, limits::cpus_per_node)};
  } else if (to_integer(size)) {
    binding.bind_to = Parts{Level::hwthread, parse_number(size, 1, limits::cpus_per_node)};
  } else if (size != "auto") {
    binding.bind_to = Parts{parse_level(size), 1};
  }
}

void read_pin_list(const Draft&, std::string_view text, Binding& binding) {
  static constexpr Keyword<Level> sets[] = {{"all", Level::hwthread},
                                            {"allcores bunch compact spread scatter", Level::core},
                                            {"allsocks", Level::package}};
  if (!text.empty() && text[0] > '9') {
    binding.bind_to = Parts{parse_keyword(text, sets), 1};
    if (lower(text) == "scatter") binding.map_by = Parts{Level::package, 1};
    return;
  }
  for (const int cpu : parse_cpus(text)) binding.cpus_by_local_rank.push_back({cpu});
}

constexpr Keyword<void (*)(const Draft&, std::string_view, Binding&)> pin_fields[] = {
    {"pin", [](const Draft&, std::string_view on,
               Binding& binding) { binding.unbound = !parse_truth(on); }},
    {"domain", read_pin_domain},
    {"map", read_pin_list},
    {"cell",
     [](const Draft&, std::string_view cell, Binding& binding) {
       const Level level = lower(cell) == "unit" ? Level::hwthread : parse_level(cell);
       if (!binding.bind_to) binding.bind_to = Parts{level, 1};
     }},
    {"order",
     [](const Draft&, std::string_view order, Binding& binding) {
       static constexpr Keyword<bool> scatters[] = {{"scatter", true},
                                                    {"compact range bunch spread", false}};
       if (parse_keyword(order, scatters)) binding.map_by = Parts{Level::package, 1};
     }},
};

bool keeps_neighbours_together(std::string_view order) {
  return is_among(order, "compact bunch range platform");
}

struct PinRow {
  std::string_view names;  // after I_MPI_PIN
  // Says whether instep can follow the value.
  bool (*follow)(const Draft&, const std::string& value, Binding&);
};

// In the order in which they are applied.
constexpr PinRow pin_rows[] = {
    {"_PROCESSOR_LIST _PROCS",
     [](const Draft& draft, const std::string& list, Binding& binding) {
       if (!draft.variable("I_MPI_PIN_DOMAIN").value_or("").empty()) return true;
       read_pin_list(draft, list, binding);
       return list != "spread";
     }},
    {"_DOMAIN",
     [](const Draft& draft, const std::string& domain, Binding& binding) {
       read_pin_domain(draft, domain, binding);
       const auto colon = domain.find(':');
       return colon == std::string::npos || keeps_neighbours_together(domain.substr(colon + 1));
     }},
    {"_CELL",
     [](const Draft&, const std::string& cell, Binding& binding) {
       if (cell != "core") return cell == "unit";
       if (binding.bind_to && binding.bind_to->level == Level::hwthread) {
         binding.bind_to->level = Level::core;
       }
       return binding.cpus_by_local_rank.empty();
     }},
    {"_ORDER", [](const Draft&, const std::string& order,
                  Binding&) { return keeps_neighbours_together(order); }},
    {"_PROCESSOR_EXCLUDE_LIST", [](const Draft&, const std::string&, Binding&) { return false; }},
};

constexpr std::string_view pin_stem = "I_MPI_PIN";

// The first variable that instep cannot follow, if there is one.
std::optional<std::string> read_pin_variables(const Draft& draft, Binding& binding) {
  std::string name(pin_stem);
  const auto value = [&] { return lower(trim(draft.variable(name).value_or(""))); };
  try {
    binding.unbound = !value().empty() && !parse_truth(value());
    if (binding.unbound) return std::nullopt;
    for (const PinRow& row : pin_rows) {
      for (const std::string_view ending : split(row.names, " ")) {
        name = std::string(pin_stem).append(ending);
        if (!value().empty() && !row.follow(draft, value(), binding)) return name;
      }
    }
  } catch (const Error&) {
    return name;
  }
  // Any other, such as those that an enclosing launch of Intel's left, moves no rank.
  return std::nullopt;
}

// Intel's launcher pins each program's ranks by that program's variables.
void check_later_programs(const Draft& draft) {
  for (const ProgramDraft& program : draft.programs) {
    for (const Variable& own : program.segment.variables) {
      if (!own.name.starts_with(pin_stem) || !own.value) continue;
      if (draft.variable(own.name) == *own.value) continue;
      draft.hand_over({nullptr, own.name, {*own.value}, ""}, intel_mpi);
    }
  }
}

}  // namespace

void bind_by_fields(Draft& draft, const GivenOption& given) {
  if (!contains(given.values[0], '=')) return draft.act_as("--bind-to", given.values);
  Binding wanted{.overload_allowed = true};
  for (const std::string_view piece : split(given.values[0], "; ")) {
    const Assignment field = cut_assignment(piece);
    parse_keyword(field.name, pin_fields)(draft, field.value.value_or(""), wanted);
  }
  if (!wanted.cpus_by_local_rank.empty()) wanted.bind_to.reset();
  settle_binding(draft, wanted.unbound ? Binding{.unbound = true} : wanted);
}

void bind_by_pin_variables(Draft& draft) {
  draft.source = Source::environment;
  draft.scope = &draft.common;
  if (draft.overridden("the binding")) return;
  check_later_programs(draft);
  Binding wanted{.overload_allowed = true, .if_supported = true};
  if (const auto name = read_pin_variables(draft, wanted)) {
    draft.hand_over({nullptr, *name, {std::string(draft.variable(*name).value_or(""))}, ""},
                    intel_mpi);
  } else if (wanted.chooses_cpus()) {
    const GivenOption given{.spelling = std::string(pin_stem)};
    draft.given = &given;
    settle_binding(draft, wanted.unbound ? Binding{.unbound = true} : wanted);
    draft.given = nullptr;
  }
}

}  // namespace instep::cli
