#include "mpirun/cli/draft.h"

namespace instep::cli {
namespace {

constexpr std::string_view the_mapping = "the mapping";
constexpr std::string_view the_ranks_per_node = "the ranks on each node";

enum class MapKind { slot, node, part, pattern, sequential, rank_file, cpu_list, distance };
// A letter that could begin several has the meaning that Open MPI 4 gives it.
constexpr Keyword<MapKind> map_kinds[] = {
    {"slot s", MapKind::slot},
    {"node n", MapKind::node},
    {"hwthread", MapKind::part},
    {"core", MapKind::part},
    {"l1cache l1dcache l1ucache l", MapKind::part},
    {"l2cache l2dcache l2ucache", MapKind::part},
    {"l3cache l3dcache l3ucache", MapKind::part},
    {"numa", MapKind::part},
    {"socket package sockets", MapKind::part},
    {"board machine", MapKind::part},
    {"ppr p", MapKind::pattern},
    {"seq sequential", MapKind::sequential},
    {"rankfile", MapKind::rank_file},
    {"pe-list", MapKind::cpu_list},
    {"dist", MapKind::distance},
};

struct MapPolicy {
  std::optional<MapKind> kind;
  Parts parts;
  bool span = false;
  std::string file;
};

std::string_view required_value(const Assignment& field) {
  if (field.value.value_or("").empty()) {
    throw Error(fmt::format("{} needs a value after =", shown(field.name)));
  }
  return *field.value;
}

void settle_cpus_per_rank(Draft& draft, std::string_view count) {
  if (const auto cpus = draft.count_in(count, limits::cpus_per_node))
    draft.settle("the CPUs of each rank", draft.request.binding.cpus_per_rank, cpus);
}

void settle_cpu_list(Draft& draft, std::string_view list) {
  std::vector<int> cpus = parse_cpus(list);
  draft.budget.spend(cpus.size());
  draft.settle("the CPU list", draft.request.binding.cpu_list, std::move(cpus));
}

void settle_oversubscription(Draft& draft, bool allowed) {
  draft.settle("oversubscription", draft.request.mapping.oversubscribe, allowed);
}

void settle_cpu_kind(Draft& draft, bool threads) {
  draft.settle("what counts as a CPU", draft.request.binding.hwthreads_as_cpus, threads);
}

void settle_per_node(Draft& draft, std::optional<int> ranks, bool wraps) {
  if (!ranks || draft.overridden(the_ranks_per_node)) return;
  draft.settle(the_ranks_per_node, draft.request.mapping.per_node, ranks);
  draft.request.mapping.per_node_wraps = wraps;
}

using Qualify = void (*)(Draft&, MapPolicy&, const Assignment&);
constexpr Keyword<Qualify> map_qualifiers[] = {
    {"pe pes",
     [](Draft& d, MapPolicy&, const Assignment& field) {
       if (!d.overridden(the_mapping))
         settle_cpus_per_rank(d, field.value == "" ? "0" : required_value(field));
     }},
    {"span", [](Draft&, MapPolicy& policy, const Assignment&) { policy.span = true; }},
    {"oversubscribe o",
     [](Draft& d, MapPolicy&, const Assignment&) { settle_oversubscription(d, true); }},
    {"nooversubscribe n no",
     [](Draft& d, MapPolicy&, const Assignment&) { settle_oversubscription(d, false); }},
    {"nolocal",
     [](Draft& d, MapPolicy&, const Assignment&) { d.request.mapping.skip_launch_node = true; }},
    {"hwtcpus", [](Draft& d, MapPolicy&, const Assignment&) { settle_cpu_kind(d, true); }},
    {"corecpus", [](Draft& d, MapPolicy&, const Assignment&) { settle_cpu_kind(d, false); }},
    {"pe-list",
     [](Draft& d, MapPolicy&, const Assignment& field) {
       if (!d.overridden(the_mapping)) settle_cpu_list(d, required_value(field));
     }},
    {"ordered",
     [](Draft& d, MapPolicy&, const Assignment&) { d.request.binding.cpu_list_ordered = true; }},
    {"file", [](Draft&, MapPolicy& policy,
                const Assignment& field) { policy.file = required_value(field); }},
    // These concern spawned worlds, and the device that `dist` measures from.
    {"inherit noinherit device", [](Draft&, MapPolicy&, const Assignment&) {}},
};

// Colons separate the fields. So do Open MPI 4's commas, except inside a list or a file's name.
std::vector<std::string_view> map_fields(std::string_view policy) {
  std::vector<std::string_view> fields;
  for (const std::string_view piece : split(policy, ":")) {
    const std::string name = lower(cut_assignment(piece).name);
    append(fields, split(piece, name == "pe-list" || name == "file" ? "" : ","));
  }
  return fields;
}

MapPolicy read_map_policy(Draft& draft, std::string_view text) {
  const auto fields = map_fields(text);
  MapPolicy policy;
  std::size_t next = 0;
  if (!fields.empty() && text[0] != ':')
    policy.kind = parse_keyword(cut_assignment(fields[next++]).name, map_kinds);
  if (policy.kind == MapKind::cpu_list) {
    next = 0;
  } else if (policy.kind == MapKind::pattern) {
    if (fields.size() < 3) throw Error("ppr needs a count and a part", "write it as ppr:2:socket");
    policy.parts = {parse_level(fields[2]),
                    parse_number(draft.number_in(fields[1]), 1, limits::ranks_per_node)};
    next = 3;
  } else if (policy.kind == MapKind::part) {
    policy.parts.level = parse_level(fields[0]);
    if (fields.size() > 1 && to_integer(leading_number(fields[1]))) {
      policy.parts.count = parse_number(draft.number_in(fields[next++]), 1, limits::cpus_per_node);
    }
  }
  for (; next < fields.size(); ++next) {
    const Assignment field = cut_assignment(fields[next]);
    Qualify qualify = nullptr;
    const auto read = [&] {
      locating_errors([&] { return describe(*draft.given); },
                      [&] { qualify = parse_keyword(field.name, map_qualifiers); });
    };
    // Open MPI 4 checks only the first qualifier after a part's name.
    const bool is_checked = draft.dialect != Dialect::openmpi4 || (policy.kind && next == 1);
    is_checked || field.value ? read() : draft.unless_unreadable(read);
    if (qualify != nullptr) qualify(draft, policy, field);
  }
  return policy;
}

void map_by_policy(Draft& draft, std::string_view text) {
  const MapPolicy policy = read_map_policy(draft, text);
  if (!policy.kind || policy.kind == MapKind::cpu_list || draft.overridden(the_mapping)) return;
  const bool is_pattern = policy.kind == MapKind::pattern;
  if (is_pattern && draft.overridden(the_ranks_per_node)) return;

  Mapping::Order order = policy.span ? Mapping::Order::balanced : Mapping::Order::fill;
  if (policy.kind == MapKind::node) order = Mapping::Order::by_node;
  const auto part = policy.kind == MapKind::part ? std::optional(policy.parts) : std::nullopt;
  const bool sequential = policy.kind == MapKind::sequential;
  Request& request = draft.request;
  draft.claim(the_mapping, request.mapping.order == order && request.binding.map_by == part &&
                               draft.sequential == sequential);
  request.mapping.order = order;
  request.binding.map_by = part;
  draft.sequential = sequential;
  draft.maps_by_slot = policy.kind == MapKind::slot || policy.kind == MapKind::node;

  if (is_pattern && policy.parts.level == Level::node) {
    settle_per_node(draft, policy.parts.count, false);
  } else if (is_pattern) {
    draft.settle("the ranks on each part", request.binding.ranks_per_part, policy.parts);
  } else if ((sequential || policy.kind == MapKind::rank_file) && !policy.file.empty()) {
    draft.act_as(sequential ? "--hostfile" : "--rankfile", {policy.file});
  } else if (policy.kind == MapKind::rank_file && !draft.rank_file) {
    throw Error("no rank file is named", "write it as rankfile:file=PATH");
  } else if (policy.kind == MapKind::distance) {
    draft.hand_over(*draft.given, open_mpi);
  }
}

void rank_by(Draft& draft, Use given) {
  enum class Key { slot, node, fill, span, part };
  static constexpr Keyword<Key> keys[] = {
      {"slot s", Key::slot},    {"node n", Key::node},   {"fill", Key::fill},
      {"span", Key::span},      {"hwthread", Key::part}, {"core", Key::part},
      {"l1cache l", Key::part}, {"l2cache", Key::part},  {"l3cache", Key::part},
      {"numa", Key::part},      {"board", Key::part},    {"socket package", Key::part},
  };
  const auto fields = split(given.values[0], ":,");
  if (fields.empty()) throw Error("the policy is empty", "try slot, node or socket");
  auto numbering = Mapping::Numbering::by_slot;
  std::optional<Level> level;
  bool fill = false;
  bool span = false;
  for (const std::string_view field : fields) {
    const Key key =
        field == "s" && field.data() != fields[0].data() ? Key::span : parse_keyword(field, keys);
    if (key == Key::node) numbering = Mapping::Numbering::by_node;
    if (key == Key::part) level = parse_level(field);
    fill |= key == Key::fill;
    span |= key == Key::span;
  }
  Request& request = draft.request;
  if (!draft.claim("the ranks' order", request.mapping.numbering == numbering &&
                                           request.binding.rank_by == level &&
                                           request.binding.rank_by_fill == fill)) {
    return;
  }
  request.mapping.numbering = numbering;
  request.binding.rank_by = level;
  request.binding.rank_by_fill = fill;
  if (span) {
    request.warnings.push_back(describe(given) +
                               ": ranks are numbered within each node, not across the nodes");
  }
}

// Hydra folds case, so its -N is -n. Beside a real -n, which Hydra would refuse, it cannot be.
void set_capital_n(Draft& draft, Use given) {
  const bool is_total =
      draft.dialect == Dialect::hydra && draft.in_segment && !draft.segment_has_count;
  if (is_total) draft.scope = &draft.programs.back();
  draft.act_as(is_total ? "-n" : "--npernode", given.values);
}

void set_per_node(Draft& draft, Use given) {
  settle_per_node(
      draft, given.values.empty() ? 1 : draft.count_in(given.values[0], limits::ranks_per_node),
      false);
}

void set_per_node_wrapping(Draft& draft, Use given) {
  const std::string count = given.values.empty() ? "1" : lower(given.values[0]);
  if (count == "all" || count == "allcores") return;
  settle_per_node(draft, draft.count_in(count, limits::ranks_per_node), true);
}

void set_per_socket(Draft& draft, Use given) {
  const auto count = draft.count_in(given.values[0], limits::ranks_per_node);
  if (!count) return;
  draft.settle("the ranks on each part", draft.request.binding.ranks_per_part,
               Parts{Level::package, *count});
  if (draft.dialect == Dialect::openmpi5) return;
  draft.source = Source::implied;
  draft.act_as("--bind-to", {"socket"});
}

void set_cpus_per_rank(Draft& draft, Use given) {
  // Without a number, -d is Open MPI's debugging flag.
  if (!given.values.empty()) settle_cpus_per_rank(draft, given.values[0]);
}

// clang-format off
constexpr Option mapping_table[] = {
  {"-N", "N", "Start N ranks on each node; under MPICH and with no -n, N ranks in all",
   set_capital_n},
  {"--npernode", "N", "Start N ranks on each node", set_per_node},
  {"--pernode", "", "Start one rank on each node", set_per_node},
  {"-ppn -perhost -grr", "N", "Put N ranks on each node in turn", set_per_node_wrapping},
  {"-rr", "", "Put one rank on each node in turn", set_per_node_wrapping},
  {"--npersocket", "N", "Start N ranks on each socket", set_per_socket},
  {"--map-by --mapby", "POLICY", "Spread the ranks: node, socket:PE=4, ppr:2:numa",
   [](Draft& d, Use u) { map_by_policy(d, u.values[0]); }, Scope::launch, Offer::nothing,
   "slot node hwthread core l1cache l2cache l3cache numa socket package board seq ppr rankfile"},
  {"--ppr", "N:PART", "The same as --map-by ppr:N:PART",
   [](Draft& d, Use u) { map_by_policy(d, "ppr:" + u.values[0]); }},
  {"--bynode", "", "The same as --map-by node", [](Draft& d, Use) { map_by_policy(d, "node"); }},
  {"--byslot", "", "The same as --map-by slot", [](Draft& d, Use) { map_by_policy(d, "slot"); }},
  {"--bycore", "", "The same as --map-by core", [](Draft& d, Use) { map_by_policy(d, "core"); }},
  {"--bysocket", "", "The same as --map-by socket",
   [](Draft& d, Use) { map_by_policy(d, "socket"); }},
  {"--rank-by --rankby", "POLICY",
   "Number the mapped ranks by slot, by node or by a part of the node",
   rank_by, Scope::launch, Offer::nothing,
   "slot node fill hwthread core l1cache l2cache l3cache numa socket package"},
  {"--cpus-per-proc --cpus-per-rank --depth", "N", "Give each rank N CPUs", set_cpus_per_rank},
  {"-d", "[N]", "With a number, the same as --cpus-per-proc; without, it has no effect",
   set_cpus_per_rank, Scope::launch, Offer::nothing, "", Arity::number_if_any},
  {"--cpu-set --cpu-list", "LIST", "Use only these CPUs of each node, by logical number: 0-3,8",
   [](Draft& d, Use u) { settle_cpu_list(d, u.values[0]); }},
  {"--use-hwthread-cpus", "", "Count hardware threads as CPUs",
   [](Draft& d, Use) { settle_cpu_kind(d, true); }},
  {"--oversubscribe", "", "Allow more ranks than CPUs",
   [](Draft& d, Use) { settle_oversubscription(d, true); }},
  {"--nooversubscribe", "", "Refuse more ranks than CPUs",
   [](Draft& d, Use) { settle_oversubscription(d, false); }},
};
// clang-format on

}  // namespace

constinit const Rows mapping_rows = mapping_table;

// Under Open MPI, a policy that names no part of a node still orders the ranks within it.
void finish_mapping(Draft& draft) {
  if (!is_open_mpi(draft.dialect)) return;
  const Mapping& mapping = draft.request.mapping;
  Binding& binding = draft.request.binding;
  const bool maps_parts = binding.map_by || binding.ranks_per_part;
  if (!maps_parts && binding.bind_to && (draft.maps_by_slot || mapping.per_node))
    binding.map_by = Parts{Level::node, 1};
  // Open MPI 5 starts one rank for each CPU of a list.
  std::vector<Segment>& segments = draft.request.segments;
  if (draft.dialect == Dialect::openmpi5 && segments.size() == 1 && !segments[0].count &&
      !binding.cpu_list.empty() && !mapping.per_node && !binding.ranks_per_part) {
    segments[0].count = static_cast<int>(binding.cpu_list.size());
  }
  const bool numbers_by_slot = mapping.numbering != Mapping::Numbering::as_mapped &&
                               !binding.rank_by && !binding.rank_by_fill;
  if (maps_parts && numbers_by_slot && draft.dialect == Dialect::openmpi5)
    binding.rank_by = Level::node;
}

}  // namespace instep::cli
