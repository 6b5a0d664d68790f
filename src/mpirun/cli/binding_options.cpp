#include "mpirun/cli/draft.h"

namespace instep::cli {
namespace {

constexpr std::string_view the_binding = "the binding";

constexpr Keyword<Level> levels[] = {
    {"hwthread hwthreads thread threads", Level::hwthread},
    {"core cores c", Level::core},
    {"l1cache l1dcache l1icache l1ucache cache1 l", Level::l1cache},
    {"l2cache l2dcache l2icache l2ucache cache2", Level::l2cache},
    {"l3cache l3dcache l3icache l3ucache cache3 cache", Level::l3cache},
    {"numa numanode ldoms nm", Level::numa},
    {"socket sockets package skt", Level::package},
    {"node board machine n", Level::node},
};

constexpr Keyword<void (*)(Binding&)> bind_qualifiers[] = {
    {"overload-allowed oversubscribe-allowed o",
     [](Binding& binding) { binding.overload_allowed = true; }},
    {"no-overload", [](Binding& binding) { binding.overload_allowed = false; }},
    {"if-supported", [](Binding& binding) { binding.if_supported = true; }},
    {"ordered", [](Binding& binding) { binding.cpu_list_ordered = true; }},
    {"report", [](Binding& binding) { binding.report = Binding::Report::openmpi4; }},
};

// One set for each rank of a node: "0+2,1+4" for Hydra, "0,2:1,4" for PALS.
std::vector<CpuSet> parse_cpu_sets(std::string_view text, std::string_view between_ranks) {
  ListBudget budget;
  std::vector<CpuSet> sets;
  for (const std::string_view piece : split(text, between_ranks)) {
    std::string list(piece);
    std::ranges::replace(list, '+', ',');
    sets.push_back(as_cpu_set(parse_cpus(list), budget));
  }
  if (sets.empty()) throw Error("the list of CPUs is empty");
  return sets;
}

void bind_to_policy(Draft& draft, std::string_view policy) {
  // Hydra can bind near a device, which takes its view of the PCI bus.
  const std::string kind = lower(policy.substr(0, policy.find_first_of(":0123456789")));
  if (!is_among(kind, "pci gpu ib en eth hfi hsn"))
    return settle_binding(draft, parse_binding(policy));
  if (draft.claim(the_binding, false)) draft.hand_over(*draft.given, mpich_hydra);
}

void bind_by_cpu_bind(Draft& draft, Use given) {
  const std::string text = lower(given.values[0]);
  std::string_view policy = text;
  if (policy.starts_with("verbose")) {
    draft.act_as("--report-bindings");
    policy.remove_prefix(std::min(policy.size(), std::string_view("verbose,").size()));
    if (policy.empty()) return;
  }
  if (policy.starts_with("list:")) {
    settle_binding(draft, {.cpus_by_local_rank = parse_cpu_sets(policy.substr(5), ":")});
  } else if (to_integer(policy)) {
    draft.act_as("--cpus-per-proc", {std::string(policy)});
  } else {
    bind_to_policy(draft, policy == "depth" ? "core" : policy);
  }
}

void bind_memory(Draft& draft, Use given) {
  using Kind = MemoryPolicy::Kind;
  static constexpr Keyword<Kind> kinds[] = {{"none", Kind::inherited},
                                            {"firsttouch nexttouch", Kind::first_touch},
                                            {"bind", Kind::bind},
                                            {"interleave", Kind::interleave}};
  const std::string_view text = given.values[0];
  const auto colon = text.find(':');
  MemoryPolicy policy{parse_keyword(text.substr(0, colon), kinds), {}};
  if (colon < text.size() - 1) policy.numa_nodes = parse_cpus(text.substr(colon + 1));
  draft.budget.spend(policy.numa_nodes.size());
  draft.settle("the memory policy", draft.request.binding.memory, policy);
}

void set_gpus_in_order(Draft& draft, Use given) {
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

// clang-format off
constexpr Option binding_table[] = {
  {"--bind-to --bindto", "POLICY", "Bind each rank: none, core, core:4, numa, socket",
   [](Draft& d, Use u) { bind_to_policy(d, u.values[0]); }, Scope::launch, Offer::nothing,
   "none hwthread core l1cache l2cache l3cache numa socket package board rr"},
  {"--bind-to-core", "", "The same as --bind-to core",
   [](Draft& d, Use) { bind_to_policy(d, "core"); }},
  {"--bind-to-socket", "", "The same as --bind-to socket",
   [](Draft& d, Use) { bind_to_policy(d, "socket"); }},
  {"--bind-to-none", "", "The same as --bind-to none",
   [](Draft& d, Use) { bind_to_policy(d, "none"); }},
  {"-binding", "POLICY", "The same as --bind-to, or Intel's pin=;domain=;map=;cell=;order=",
   bind_by_fields, Scope::launch, Offer::nothing, "none hwthread core numa socket rr"},
  {"--cpu-bind", "POLICY", "The same as --bind-to, or depth, a number of CPUs, or list:0-3:4-7",
   bind_by_cpu_bind, Scope::launch, Offer::nothing, "none depth thread core numa socket"},
  {"-membind", "POLICY", "Place memory: firsttouch, bind[:NODES] or interleave[:NODES]",
   bind_memory, Scope::launch, Offer::nothing, "none firsttouch bind interleave"},
  {"--gpus-per-rank", "N", "Give each rank N GPUs, and place it next to them",
   [](Draft& d, Use u) {
     d.settle("the GPUs of each rank", d.request.binding.gpus_per_rank,
              parse_number(u.values[0], 1, limits::gpus_per_node));
   }},
  {"-gpus-per-proc -g", "N", "Give each rank the next N of its node's GPUs, near or not",
   set_gpus_in_order},
};
// clang-format on

}  // namespace

constinit const Rows binding_rows = binding_table;

CpuSet as_cpu_set(std::vector<int> cpus, ListBudget& budget) {
  budget.spend(cpus.size());
  sort_unique(cpus);
  return cpus;
}

void settle_binding(Draft& draft, const Binding& wanted) {
  for (const CpuSet& cpus : wanted.cpus_by_local_rank) draft.budget.spend(cpus.size());
  Binding& binding = draft.request.binding;
  if (!draft.claim(the_binding, binding.unbound == wanted.unbound &&
                                    binding.bind_to == wanted.bind_to &&
                                    binding.cpus_by_local_rank == wanted.cpus_by_local_rank)) {
    return;
  }
  binding.unbound = wanted.unbound;
  binding.bind_to = wanted.bind_to;
  binding.cpus_by_local_rank = wanted.cpus_by_local_rank;
  binding.overload_allowed = wanted.overload_allowed;
  binding.if_supported = wanted.if_supported;
  binding.cpu_list_ordered |= wanted.cpu_list_ordered;
  if (!binding.map_by) binding.map_by = wanted.map_by;
  if (wanted.report != Binding::Report::none) draft.act_as("--report-bindings");
}

Level parse_level(std::string_view word) { return parse_keyword(word, levels); }

Binding parse_binding(std::string_view policy) {
  const auto fields = split(policy, ":,");
  if (fields.empty()) return {};
  const std::string kind = lower(fields[0]);
  Binding binding;
  if (kind == "user") {
    binding.cpus_by_local_rank = parse_cpu_sets(policy.substr(policy.find(':') + 1), ",");
    return binding;
  }
  std::size_t next = 1;
  if (kind.starts_with("none")) {
    binding.unbound = true;
  } else if (kind == "rr") {
    // The kernel numbers the first thread of every core before any second one.
    binding.bind_to = Parts{Level::hwthread, 1};
    binding.map_by = Parts{Level::core, 1};
  } else if (policy[0] == ':') {
    next = 0;
  } else if (kind != "cpu-list" && kind != "cpulist") {
    binding.bind_to = Parts{parse_level(kind), 1};
    if (fields.size() > 1 && to_integer(leading_number(fields[1]))) {
      binding.bind_to->count =
          parse_number(leading_number(fields[next++]), 1, limits::cpus_per_node);
    }
  }
  for (; next < fields.size(); ++next) parse_keyword(fields[next], bind_qualifiers)(binding);
  return binding;
}

}  // namespace instep::cli
