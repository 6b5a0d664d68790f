#include "mpirun/cli/host_file.h"
#include "mpirun/cli/text_file.h"

namespace instep::cli {
namespace {

Error bad_rank_line(std::string_view line) {
  return Error(fmt::format("{} is not a line of a rank file", shown(line)),
               "write it as: rank 0=HOST slot=CORES, or slot=SOCKET:CORES");
}

// "0-3", "1:0,2", "0:*", "0:0-1,1:2". A number with no socket belongs to the socket before it.
std::vector<CoreChoice> parse_core_choices(std::string_view text, ListBudget& budget) {
  std::vector<CoreChoice> choices;
  for (const std::string_view group : split(text, ";")) {
    const std::size_t group_start = choices.size();
    std::size_t current = group_start;
    for (std::string_view item : split(group, ",")) {
      if (const auto colon = item.find(':'); colon != std::string_view::npos) {
        current = choices.size();
        for (const int package : parse_cpus(item.substr(0, colon)))
          choices.push_back({package, {}});
        item.remove_prefix(colon + 1);
      } else if (choices.size() == group_start) {
        choices.emplace_back();
      }
      const std::vector<int> cores = item == "*" ? std::vector<int>() : parse_cpus(item);
      for (std::size_t at = current; at < choices.size(); ++at) {
        budget.spend(std::max<std::size_t>(cores.size(), 1));
        append(choices[at].cores, cores);
      }
    }
  }
  return choices;
}

// All the counts together; none if a program leaves its count open.
std::optional<long long> total_count(const Request& request) {
  long long total = 0;
  for (const Segment& segment : request.segments) {
    if (!segment.count) return std::nullopt;
    total += *segment.count;
  }
  return total;
}

}  // namespace

RankFile parse_rank_file(const std::string& path, std::string_view text, ListBudget& budget) {
  check_size_of_rank_file(text);
  RankFile file{path, {}};
  for_each_line(path, text, [&](std::string_view line, const std::string& origin) {
    line = line.substr(0, std::min(line.find('#'), line.find("//")));
    const auto words = split(line, " \t=");
    if (words.empty()) return;
    const bool has_slot =
        words.size() >= 5 && (lower(words[3]) == "slot" || lower(words[3]) == "slots");
    if (lower(words[0]) != "rank" || (words.size() != 3 && !has_slot)) throw bad_rank_line(line);

    const int rank = parse_number(words[1], 0, limits::ranks - 1);
    const auto hosts = parse_host_list(words[2], origin, Dialect::openmpi4, budget);
    if (hosts.size() != 1 || hosts[0].slots || hosts[0].kind == HostEntry::Kind::empty ||
        hosts[0].kind == HostEntry::Kind::excluded) {
      throw bad_rank_line(line);
    }
    RankFile::Place place{hosts[0], {}};
    if (has_slot) {
      place.cores = parse_core_choices(line.substr(words[4].data() - line.data()), budget);
      if (place.cores.empty()) throw bad_rank_line(line);
    }
    const auto [earlier, is_new] = file.places.try_emplace(rank, std::move(place));
    if (!is_new) {
      throw Error(fmt::format("rank {} is placed at {} too", rank, earlier->second.host.origin));
    }
  });
  if (file.places.empty()) {
    throw LocatedError(fmt::format("the rank file {} places no rank", shown(path)));
  }
  return file;
}

void place_by_rank_file(RankFile file, Request& request) {
  const long long size = total_count(request).value_or(file.places.rbegin()->first + 1);
  const std::vector<HostEntry>& listed = request.hosts.entries;
  std::vector<HostEntry> hosts;
  for (int rank = 0; rank < size; ++rank) {
    const auto found = file.places.find(rank);
    if (found == file.places.end()) {
      throw Error(fmt::format("the rank file {} does not place rank {} of {}", shown(file.path),
                              rank, size),
                  "give every rank a line, counting from 0");
    }
    RankFile::Place& place = found->second;
    // With a host list, +nK counts its hosts.
    const auto index = static_cast<std::size_t>(place.host.index);
    const bool is_listed = place.host.kind == HostEntry::Kind::nth_of_job &&
                           index < listed.size() && listed[index].kind == HostEntry::Kind::named;
    hosts.push_back(is_listed ? HostEntry{.name = listed[index].name, .origin = place.host.origin}
                              : std::move(place.host));
    if (!place.cores.empty()) request.binding.cores_by_rank[rank] = std::move(place.cores);
  }
  request.hosts = settle_hosts(std::move(hosts), HostRule::sequential);
  for (Segment& segment : request.segments) segment.hosts = {};
  if (request.segments.size() == 1) request.segments[0].count = static_cast<int>(size);
  request.mapping.order = Mapping::Order::fill;
  request.mapping.numbering = Mapping::Numbering::as_mapped;
  request.mapping.per_node.reset();
}

}  // namespace instep::cli
