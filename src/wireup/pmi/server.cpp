#include "wireup/pmi/server.h"

#include "wireup/pmi/commands.h"
#include "wireup/pmi/mapping.h"

namespace instep::pmi {
namespace {

// Intel's launcher allows four times what we announce, so its library may count on that.
constexpr std::size_t longest_value = 4 * value_buffer_bytes;
constexpr std::size_t entry_overhead = 96;

std::size_t weight(std::string_view key, std::string_view value) {
  return key.size() + value.size() + entry_overhead;
}

std::size_t weight(const Message& message) {
  std::size_t bytes = entry_overhead;
  for (const auto& [key, value] : message.fields) bytes += weight(key, value);
  return bytes;
}

template <typename Store>
std::optional<std::string_view> stored(const Store& store, std::string_view key) {
  const auto found = store.find(std::string(key));
  if (found == store.end()) return std::nullopt;
  return found->second;
}

// PMI 1.2 adds barriers among some of the ranks, which MPICH 5 may ask for.
Message init_reply(const Message& request) {
  const bool pmi2 = request.number("pmi_version") >= 2;
  return success(request,
                 {{"pmi_version", pmi2 ? "2" : "1"}, {"pmi_subversion", pmi2 ? "0" : "2"}});
}

// A group is WORLD, NODE or a list of ranks, and may end in ":" and a tag.
std::string_view members_of(std::string_view group) { return group.substr(0, group.find(':')); }

std::vector<int> ranks_listed_in(std::string_view group) {
  std::vector<int> ranks;
  for (const std::string_view word : split(members_of(group), ",")) {
    if (const auto rank = to_integer(word)) ranks.push_back(static_cast<int>(*rank));
  }
  std::ranges::sort(ranks);
  return ranks;
}

// Neither a key nor a value can hold a NUL, so those end them.
void append_pair(std::string& data, std::string_view key, std::string_view value) {
  data.append(key).append(1, '\0').append(value).append(1, '\0');
}

template <typename Store>
void store_pairs(std::string_view data, Store& store) {
  const auto next = [&] {
    const std::string_view text = data.substr(0, data.find('\0'));
    data.remove_prefix(std::min(text.size() + 1, data.size()));
    return text;
  };
  while (!data.empty()) {
    std::string& value = store[std::string(next())];
    value = next();
  }
}

}  // namespace

void Server::add_world(const LocalWorld& local) {
  if (local.ranks.empty()) return;
  WorldState& state = worlds_[local.world.index] = {local.world, local.ranks};
  const auto mapping = process_mapping(
      local.world.layout, settings_.needs_whole_map ? Rounds::all : Rounds::one_if_too_long);
  if (mapping) put(state.bytes, state.values, mapping_key, *mapping);
  state.has_map = mapping.has_value();
  if (const auto size = universe_text(settings_.universe_size))
    put(state.bytes, state.values, universe_size_key, *size);
  for (const auto& [key, value] : local.world.preset) put(state.bytes, state.values, key, value);
}

Environment Server::variables(RankId rank) const {
  const WorldState& state = worlds_.at(rank.world);
  Environment variables{{"PMI_RANK", std::to_string(rank.rank)},
                        {"PMI_SIZE", std::to_string(state.world.layout.size())},
                        {"PMI_JOBID", name_of(rank.world)}};
  if (rank.world > 0) variables.emplace("PMI_SPAWNED", "1");
  // Or Intel MPI would tell which ranks share a node by Slurm's variables, which describe the job.
  if (settings_.needs_whole_map)
    variables.emplace("I_MPI_NODEMAP_ALGORITHM",
                      state.has_map ? "pmi_process_mapping" : "pmi_alltoall");
  return variables;
}

void Server::handle(RankId rank, const Message& request) {
  if (const auto reply = answer(rank, request)) send_(rank, *reply);
}

void Server::leave(RankId rank) {
  const auto found = worlds_.find(rank.world);
  if (found == worlds_.end()) return;
  WorldState& state = found->second;
  state.ended.insert(rank.rank);
  for (auto next = state.barriers.begin(); next != state.barriers.end();)
    pass_barrier_on(state, std::string(next++->first));
  if (state.ended.size() < state.ranks.size()) return;
  used_ -= state.bytes;
  worlds_.erase(found);
}

std::optional<Message> Server::answer(RankId rank, const Message& request) {
  WorldState& state = worlds_.at(rank.world);
  switch (command_of(request)) {
    case Command::init:
      host_.initialized(rank);
      return init_reply(request);
    case Command::full_init:
      return full_init(state, rank, request);
    case Command::limits:
      return success(request, {{"kvsname_max", "256"},
                               {"keylen_max", "64"},
                               {"vallen_max", std::to_string(value_buffer_bytes)}});
    case Command::appnum:
      return success(request,
                     {{"appnum", std::to_string(program_of(state.world.programs, rank.rank))}});
    case Command::universe_size:
      return success(request, {{"size", universe_text(settings_.universe_size).value_or("-1")}});
    case Command::store_name:
      return success(
          request, {{request.version == Version::one ? "kvsname" : "jobid", name_of(rank.world)}});
    case Command::put:
      put(state.bytes, state.values, request.text("key"), request.text("value"));
      if (std::ssize(state.ranks) < state.world.layout.size()) {
        charge(state.bytes, weight(request));
        append_pair(state.unshared, request.text("key"), request.text("value"));
      }
      return success(request);
    case Command::get:
    case Command::job_attribute:
      return get(rank, request);
    case Command::barrier:
      enter_barrier(state, rank, request);
      return std::nullopt;
    case Command::put_node_attribute:
      put_node_attribute(state, rank, request);
      return success(request);
    case Command::node_attribute:
      return node_attribute(state, rank, request);
    case Command::publish:
    case Command::unpublish:
    case Command::lookup:
      ask_about_name(rank, request);
      return std::nullopt;
    case Command::spawn:
      spawn(state, rank, request);
      return std::nullopt;
    case Command::abort:
      host_.aborted(rank, abort_status(request));
      return std::nullopt;
    case Command::finalize:
      host_.finalized(rank);
      return success(request);
    case Command::unknown:
      break;
  }
  // Only PMI-2 has a way to refuse, which lets a client do without an extension such as "ring".
  if (request.version == Version::two) return failure(request, "unknown_command");
  throw Error(fmt::format("sent the unknown PMI command {}", excerpt(request.command)),
              "use --route=vendor to run it under its library's own launcher");
}

Message Server::full_init(const WorldState& state, RankId rank, const Message& request) const {
  Fields fields{{"pmi-version", "2"},
                {"pmi-subversion", "0"},
                {"rank", std::to_string(rank.rank)},
                {"size", std::to_string(state.world.layout.size())},
                {"appnum", std::to_string(program_of(state.world.programs, rank.rank))},
                {"debugged", "FALSE"},
                {"pmiverbose", "FALSE"}};
  if (const auto& parent = state.world.parent)
    fields.emplace_back("spawner-jobid", name_of(parent->world));
  return success(request, std::move(fields));
}

Message Server::get(RankId rank, const Message& request) const {
  const std::string_view key = request.text("key");
  if (key == "PMI_hwloc_xmlfile" && settings_.topology_file)
    return value_reply(request, settings_.topology_file());
  const std::string_view name =
      request.find("kvsname").value_or(request.find("jobid").value_or(""));
  if (name.empty()) return value_reply(request, stored(worlds_.at(rank.world).values, key));
  const auto index = to_integer(name.substr(name.rfind('_') + 1));
  const auto found = worlds_.find(static_cast<int>(index.value_or(-1)));
  if (found == worlds_.end() || name != name_of(found->first)) {
    return value_reply(request, std::nullopt);
  }
  return value_reply(request, stored(found->second.values, key));
}

void Server::ask_about_name(RankId rank, const Message& request) {
  const std::string service(request.text(request.version == Version::one ? "service" : "name"));
  const Command command = command_of(request);
  wireup::Message question = wireup::Lookup{"", {service}};
  if (command == Command::unpublish) question = wireup::Unpublish{"", rank, {service}};
  if (command == Command::publish)
    question = wireup::Publish{"", {{service, std::string(request.text("port")), rank}}};
  host_.ask(std::move(question), [this, rank, request, command](const wireup::Reply& reply) {
    if (!reply.ok)
      return send_(rank, failure(request, command == Command::publish ? "already_published"
                                                                      : "service_not_found"));
    if (reply.names.empty()) return send_(rank, success(request));
    // In PMI-2, MPICH reads "port", and Slurm's library "value".
    const std::string& port = reply.names.front().value;
    send_(rank, success(request, request.version == Version::one
                                     ? Fields{{"port", port}}
                                     : Fields{{"found", "TRUE"}, {"port", port}, {"value", port}}));
  });
}

void Server::enter_barrier(WorldState& state, RankId rank, const Message& request) {
  const std::string group(request.find("group").value_or("WORLD"));
  charge(state.bytes, weight(request));
  Waiters& waiters = state.barriers[group];
  if (waiters.contains(rank.rank)) throw Error("entered a PMI barrier that it was already in");
  waiters.emplace(rank.rank, request);
  pass_barrier_on(state, group);
}

// To the coordinator, once all the group's ranks on this node have entered it.
void Server::pass_barrier_on(WorldState& state, const std::string& group) {
  const Waiters& waiters = state.barriers.at(group);
  const std::vector<int> listed = ranks_listed_in(group);
  const bool is_of_all = listed.empty();
  if (is_of_all && waiters.size() + state.ended.size() < state.ranks.size()) return;
  bool is_whole = true;
  for (const int rank : state.ranks) {
    if (waiters.contains(rank) || !(is_of_all || std::ranges::binary_search(listed, rank)))
      continue;
    if (!settings_.survives_failures || !state.ended.contains(rank)) return;
    is_whole = false;
  }

  const int world = state.world.index;
  wireup::Enter request{"barrier " + group, {}, state.unshared};
  for (const int rank : members_of(group) == "NODE" ? state.ranks : listed)
    request.members.push_back({world, rank});
  if (request.members.empty()) {
    request.members = {{world, wireup::whole_world}};
    state.unshared.clear();
  }
  Fields fields;
  if (const std::size_t colon = group.find(':'); colon != std::string::npos)
    fields.emplace_back("tag", group.substr(colon + 1));
  for (const auto& [waiter, entry] : waiters) refund(state.bytes, weight(entry));
  host_.ask(std::move(request), [this, world, fields, is_whole,
                                 entered = std::move(state.barriers.extract(group).mapped())](
                                    const wireup::Reply& reply) {
    if (!worlds_.contains(world)) return;
    store_pairs(reply.data, worlds_.at(world).values);
    for (const auto& [waiter, entry] : entered)
      send_({world, waiter},
            reply.ok && is_whole ? success(entry, fields) : failure(entry, "a_rank_has_ended"));
  });
}

void Server::put_node_attribute(WorldState& state, RankId rank, const Message& request) {
  put(state.bytes, state.node_attributes, request.text("key"), request.text("value"));
  const auto waiters = state.attribute_waiters.extract(std::string(request.text("key")));
  if (!waiters) return;
  for (const auto& [waiter, question] : waiters.mapped()) {
    refund(state.bytes, weight(question));
    send_({rank.world, waiter}, value_reply(question, request.text("value")));
  }
}

std::optional<Message> Server::node_attribute(WorldState& state, RankId rank,
                                              const Message& request) {
  const auto value = stored(state.node_attributes, request.text("key"));
  if (value || to_bool(request.find("wait").value_or("")) != true)
    return value_reply(request, value);
  charge(state.bytes, weight(request));
  state.attribute_waiters[std::string(request.text("key"))].emplace(rank.rank, request);
  return std::nullopt;
}

void Server::spawn(WorldState& state, RankId rank, const Message& request) {
  charge(state.bytes, weight(request));
  state.partial_spawn_bytes[rank.rank] += weight(request);
  if (!read_spawn(request, state.partial_spawns[rank.rank])) return;
  refund(state.bytes, state.partial_spawn_bytes.extract(rank.rank).mapped());
  SpawnRequest whole = std::move(state.partial_spawns.extract(rank.rank).mapped());

  host_.ask(wireup::Spawn{"", rank, std::move(whole.programs), std::move(whole.preset)},
            [this, rank, request](const wireup::Reply& reply) {
              if (!reply.ok) return send_(rank, failure(request, "spawn_failed"));
              if (request.version == Version::one) return send_(rank, success(request));
              send_(rank, success(request, {{"jobid", name_of(reply.number)}}));
            });
}

std::string Server::name_of(int world) const { return fmt::format("{}_{}", settings_.name, world); }

void Server::put(std::size_t& account, Store& store, std::string_view key, std::string_view value) {
  if (value.size() > longest_value) {
    throw Error(fmt::format("sent a PMI value of {} bytes, and the limit is {}", value.size(),
                            longest_value));
  }
  if (const auto old = stored(store, key)) refund(account, weight(key, *old));
  charge(account, weight(key, value));
  store[std::string(key)] = value;
}

void Server::charge(std::size_t& account, std::size_t bytes) {
  if (bytes > settings_.capacity - used_) {
    throw Error(fmt::format("filled the PMI store, which holds {} bytes", settings_.capacity));
  }
  account += bytes;
  used_ += bytes;
}

void Server::refund(std::size_t& account, std::size_t bytes) {
  bytes = std::min(bytes, account);  // a value from another node was never charged
  account -= bytes;
  used_ -= bytes;
}

}  // namespace instep::pmi
