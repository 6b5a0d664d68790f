#include "mpirun/cli/host_file.h"

#include "mpirun/cli/text_file.h"
#include "slurm/hostlist.h"
#include "slurm/node_names.h"

namespace instep::cli {
namespace {

// Stands for Open MPI's `host:*` until the mentions are settled.
constexpr int all_slots = -1;

enum class HostField { slots, max_slots, binding, unused };
constexpr Keyword<HostField> host_fields[] = {
    {"slots cpu count", HostField::slots},
    {"max_slots max-slots slots_max slots-max max_cpu max-cpu cpu_max cpu-max max_count max-count "
     "count_max count-max",
     HostField::max_slots},
    {"binding", HostField::binding},
    {"user username user_name user-name port sockets cores cores_per_socket cores-per-socket "
     "sockets_per_board sockets-per-board boards ifhn",
     HostField::unused},
};

int parse_slots(std::string_view text) { return parse_number(text, 0, limits::ranks_per_node); }

// Commas and blanks separate hosts, except inside a range's brackets.
std::vector<std::string_view> split_hosts(std::string_view list) {
  std::vector<std::string_view> items;
  bool in_range = false;
  for (std::size_t start = 0, at = 0; at <= list.size(); ++at) {
    const char c = at < list.size() ? list[at] : '\n';
    if (c == '[' || c == ']') in_range = c == '[';
    if (c != '\n' && (in_range || (c != ',' && c != ' ' && c != '\t'))) continue;
    if (at > start) items.push_back(list.substr(start, at - start));
    start = at + 1;
  }
  return items;
}

void check_host_name(std::string_view name) {
  const auto is_allowed = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains("-_.:%", c);
  };
  if (name.empty() || name[0] == '-' || name.size() > limits::host_name_bytes ||
      !std::ranges::all_of(name, is_allowed)) {
    throw Error(fmt::format("{} is not a host name", shown(name)),
                fmt::format("a name has up to {} ASCII letters, digits, dots and hyphens; look for "
                            "a stray or invisible character",
                            limits::host_name_bytes));
  }
}

// Takes ":COUNT" off the end of `item`. mpirun_rsh may name an adapter and its port there too.
std::optional<int> take_slots(std::string_view& item, Dialect dialect) {
  const auto colon = item.find(':');
  const bool is_ipv6 = contains(item, "::") || std::ranges::count(item, ':') == 7;
  if (colon == std::string_view::npos || is_ipv6) return std::nullopt;
  const std::string_view count = item.substr(colon + 1);
  item = item.substr(0, colon);
  if (count.empty() || (dialect == Dialect::rsh && count[0] > '9')) return std::nullopt;
  return count == "*" || lower(count) == "auto" ? all_slots : parse_slots(leading_number(count));
}

void add_hosts(std::string_view item, HostEntry entry, Dialect dialect, ListBudget& budget,
               std::vector<HostEntry>& mentions) {
  budget.spend(1);
  if (item.starts_with("+e") || item.starts_with("+E")) {
    entry.kind = HostEntry::Kind::empty;
    // Without the colon, Open MPI takes no count.
    if (const auto colon = item.find(':'); colon != std::string_view::npos)
      entry.index = parse_number(item.substr(colon + 1), 1, limits::nodes);
    mentions.push_back(std::move(entry));
    return;
  }
  if (const auto slots = take_slots(item, dialect); slots && !entry.slots) entry.slots = slots;
  if (item.starts_with("+n") || item.starts_with("+N")) {
    entry.kind = HostEntry::Kind::nth_of_job;
    entry.index = parse_number(leading_number(item.substr(2)), 0, limits::nodes - 1);
    mentions.push_back(std::move(entry));
    return;
  }
  if (item.starts_with('^')) {
    entry.kind = HostEntry::Kind::excluded;
    item.remove_prefix(1);
  }
  item.remove_prefix(item.find('@') + 1);
  const bool is_range = contains(item, '[');
  for (std::string& name :
       is_range ? slurm::expand_hostlist(item) : std::vector{std::string(item)}) {
    if (is_range) budget.spend(1);
    check_host_name(name);
    mentions.push_back(entry);
    mentions.back().name = std::move(name);
  }
}

// "a : 4" and "slots = 4" as "a:4" and "slots=4".
std::string closed_up(std::string_view line) {
  constexpr std::string_view joiners = "=:,";
  std::string closed;
  for (const std::string_view word : split(line, blanks)) {
    const bool joins =
        closed.empty() || contains(joiners, closed.back()) || contains(joiners, word[0]);
    closed.append(joins ? "" : " ").append(word);
  }
  return closed;
}

void read_host_field(std::string_view word, HostEntry& entry) {
  const Assignment field = cut_assignment(word);
  if (!field.value) {
    throw Error(fmt::format("{} cannot follow a host name", shown(word)),
                "a line is HOST, HOST:COUNT or HOST slots=COUNT [max_slots=COUNT]");
  }
  const HostField kind = parse_keyword(field.name, host_fields);
  if (kind == HostField::binding) throw BindingOfHost(entry.origin + ": " + shown(word));
  if (kind == HostField::slots) entry.slots = parse_slots(*field.value);
  if (kind == HostField::max_slots) entry.max_slots = parse_slots(*field.value);
}

void add_slots(std::optional<int>& sum, std::optional<int> more, const HostEntry& entry) {
  sum = sum && more ? std::optional(*sum + *more) : std::nullopt;
  if (sum > limits::ranks_per_node) {
    throw LocatedError(fmt::format("{}: {} has more than {} slots", entry.origin, host_key(entry),
                                   limits::ranks_per_node));
  }
}

}  // namespace

std::string without_host_comments(std::string_view text) {
  std::string kept(text);
  for (std::size_t at = 0; at < kept.size(); ++at) {
    const std::string_view rest = text.substr(at);
    const bool is_block = rest.starts_with("/*");
    if (!is_block && !rest.starts_with("//") && rest[0] != '#') continue;
    const auto length = is_block ? rest.find("*/", 2) : rest.find_first_of("\r\n");
    if (is_block && length == std::string_view::npos) break;
    const auto end = at + std::min(is_block ? length + 2 : length, rest.size());
    for (; at < end; ++at) {
      if (kept[at] != '\n' && kept[at] != '\r' && kept[at] != '\0') kept[at] = ' ';
    }
    --at;
  }
  return kept;
}

void ListBudget::spend(std::size_t items) {
  spent_ += items;
  check_list_items(spent_);
}

std::string host_key(const HostEntry& entry) {
  if (entry.kind == HostEntry::Kind::nth_of_job) return fmt::format("+n{}", entry.index);
  return slurm::host_key(entry.name);
}

std::vector<HostEntry> parse_host_list(std::string_view list, const std::string& origin,
                                       Dialect dialect, ListBudget& budget) {
  check_size_of_hosts(list);
  std::vector<HostEntry> mentions;
  for (const std::string_view item : split_hosts(list)) {
    add_hosts(item, {.origin = origin}, dialect, budget, mentions);
  }
  if (mentions.empty()) throw Error("the list names no host");
  return mentions;
}

std::vector<HostEntry> parse_host_file(const std::string& path, std::string_view text,
                                       Dialect dialect, ListBudget& budget) {
  check_size_of_hosts(text);
  std::vector<HostEntry> mentions;
  const auto read_line = [&](std::string_view line, const std::string& origin) {
    const std::string closed = closed_up(line);
    const auto words = split(closed, " ");
    HostEntry entry{.origin = origin};
    for (std::size_t at = 1; at < words.size(); ++at) {
      // Open MPI passes over bare words, such as those of Grid Engine's files.
      if (!is_open_mpi(dialect) || contains(words[at], '=')) read_host_field(words[at], entry);
    }
    if (entry.max_slots && entry.slots > entry.max_slots) {
      throw Error(fmt::format("slots={} is above max_slots={}", *entry.slots, *entry.max_slots));
    }
    if (!entry.slots) entry.slots = entry.max_slots;
    for (const auto item : split_hosts(words[0])) add_hosts(item, entry, dialect, budget, mentions);
  };
  for_each_line(path, without_host_comments(text), read_line);
  return mentions;
}

HostList settle_hosts(std::vector<HostEntry> mentions, HostRule rule) {
  HostList hosts{.wraps = rule == HostRule::in_order || rule == HostRule::as_set};
  const bool keeps_order = rule == HostRule::in_order || rule == HostRule::sequential;
  const bool bare_is_whole = rule == HostRule::open_mpi_file || rule == HostRule::as_set;
  const std::string origin = mentions.empty() ? "" : mentions.back().origin;
  std::unordered_map<std::string, std::size_t> positions;
  std::vector<bool> is_whole;
  for (HostEntry& mention : mentions) {
    const bool whole = rule != HostRule::sequential &&
                       (mention.slots == all_slots || (!mention.slots && bare_is_whole));
    if (rule == HostRule::sequential || !mention.slots) mention.slots = 1;
    if (mention.slots == 0) continue;
    const bool is_one_host =
        mention.kind == HostEntry::Kind::named || mention.kind == HostEntry::Kind::nth_of_job;
    if (mention.slots == all_slots || !is_one_host) mention.slots.reset();
    std::size_t position = hosts.entries.size();
    if (is_one_host) {
      std::size_t& known = positions.try_emplace(host_key(mention), position).first->second;
      if (keeps_order && known + 1 != position) known = position;
      position = known;
    }
    if (position == hosts.entries.size()) {
      hosts.entries.push_back(std::move(mention));
      is_whole.push_back(whole);
    } else if (rule != HostRule::as_set) {
      HostEntry& entry = hosts.entries[position];
      add_slots(entry.slots, mention.slots, mention);
      add_slots(entry.max_slots, mention.max_slots, mention);
      is_whole[position] = false;
    }
  }
  for (std::size_t at = 0; at < is_whole.size(); ++at) {
    if (is_whole[at]) hosts.entries[at].slots.reset();
  }
  if (hosts.entries.empty() && !mentions.empty()) {
    throw LocatedError(origin + ": every host has 0 slots");
  }
  return hosts;
}

}  // namespace instep::cli
