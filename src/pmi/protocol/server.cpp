// Answers each PMI command, and bounds what ranks can have it keep.
#include "pmi/protocol/server.h"

#include <fmt/format.h>

#include "model/error.h"
#include "model/layout.h"
#include "model/text.h"
#include "pmi/protocol/commands.h"
#include "pmi/protocol/mapping.h"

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

std::string_view service_of(const Message& request) {
  return request.text(request.version == Version::one ? "service" : "name");
}

// PMI 1.2 adds barriers among some of the ranks, which MPICH 5 may ask for.
Message init_reply(const Message& request) {
  const bool pmi2 = request.number("pmi_version") >= 2;
  return success(request,
                 {{"pmi_version", pmi2 ? "2" : "1"}, {"pmi_subversion", pmi2 ? "0" : "2"}});
}

// A group is WORLD, NODE or a list of ranks, and may end in ":" and a tag.
std::size_t group_size(std::string_view group, const World& world) {
  const std::string_view members = group.substr(0, group.find(':'));
  if (members == "WORLD" || members == "NODE") return world.size;
  return split(members, ",").size();
}

}  // namespace

Server::Server(WireupHost& host, std::string name, Send send, std::size_t capacity)
    : host_(host), name_(std::move(name)), send_(std::move(send)), capacity_(capacity) {}

void Server::add_world(const World& world) {
  WorldState& state = worlds_[world.index];
  state.world = world;
  state.living = world.size;
  Layout layout;
  layout.append(0, world.size);
  put(state.bytes, state.values, mapping_key, process_mapping(layout).value_or(""));
  if (const auto size = universe_text(world.universe_size)) {
    put(state.bytes, state.values, universe_size_key, *size);
  }
}

Environment Server::variables(RankId rank) const {
  Environment variables{{"PMI_RANK", std::to_string(rank.rank)},
                        {"PMI_SIZE", std::to_string(worlds_.at(rank.world).world.size)},
                        {"PMI_JOBID", name_of(rank.world)}};
  if (rank.world > 0) variables.emplace("PMI_SPAWNED", "1");
  return variables;
}

void Server::handle(RankId rank, const Message& request) {
  if (const auto reply = answer(rank, request)) send_(rank, *reply);
}

void Server::leave(RankId rank) {
  const auto found = worlds_.find(rank.world);
  if (found == worlds_.end() || --found->second.living > 0) return;
  used_ -= found->second.bytes;
  worlds_.erase(found);
}

std::optional<Message> Server::answer(RankId rank, const Message& request) {
  WorldState& state = worlds_.at(rank.world);
  switch (command_of(request)) {
    case Command::init:
      host_.initialized(rank);
      return init_reply(request);
    case Command::full_init:
      return full_init(rank, request);
    case Command::limits:
      return success(request, {{"kvsname_max", "256"},
                               {"keylen_max", "64"},
                               {"vallen_max", std::to_string(value_buffer_bytes)}});
    case Command::appnum:
      return success(request,
                     {{"appnum", std::to_string(program_of(state.world.programs, rank.rank))}});
    case Command::universe_size:
      return success(request, {{"size", universe_text(state.world.universe_size).value_or("-1")}});
    case Command::store_name:
      return success(
          request, {{request.version == Version::one ? "kvsname" : "jobid", name_of(rank.world)}});
    case Command::put:
      put(state.bytes, state.values, request.text("key"), request.text("value"));
      return success(request);
    case Command::get:
    case Command::job_attribute:
      return get(rank, request);
    case Command::barrier:
      enter_barrier(rank, request);
      return std::nullopt;
    case Command::put_node_attribute:
      put_node_attribute(rank, request);
      return success(request);
    case Command::node_attribute:
      return node_attribute(rank, request);
    case Command::publish:
      return publish(request);
    case Command::unpublish:
      return unpublish(request);
    case Command::lookup:
      return lookup_port(request);
    case Command::spawn:
      return spawn(rank, request);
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

Message Server::full_init(RankId rank, const Message& request) const {
  const WorldState& state = worlds_.at(rank.world);
  Fields fields{{"pmi-version", "2"},
                {"pmi-subversion", "0"},
                {"rank", std::to_string(rank.rank)},
                {"size", std::to_string(state.world.size)},
                {"appnum", std::to_string(program_of(state.world.programs, rank.rank))},
                {"debugged", "FALSE"},
                {"pmiverbose", "FALSE"}};
  if (!state.parent_name.empty()) fields.emplace_back("spawner-jobid", state.parent_name);
  return success(request, std::move(fields));
}

Message Server::get(RankId rank, const Message& request) const {
  const std::string_view key = request.text("key");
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

Message Server::publish(const Message& request) {
  if (stored(ports_, service_of(request))) return failure(request, "already_published");
  put(port_bytes_, ports_, service_of(request), request.text("port"));
  return success(request);
}

Message Server::unpublish(const Message& request) {
  const auto entry = ports_.extract(std::string(service_of(request)));
  if (!entry) return failure(request, "service_not_found");
  refund(port_bytes_, weight(entry.key(), entry.mapped()));
  return success(request);
}

Message Server::lookup_port(const Message& request) const {
  const auto found = stored(ports_, service_of(request));
  if (!found) return failure(request, "service_not_found");
  const std::string port(*found);
  if (request.version == Version::one) return success(request, {{"port", port}});
  // MPICH reads "port", and Slurm's library "value".
  return success(request, {{"found", "TRUE"}, {"port", port}, {"value", port}});
}

void Server::enter_barrier(RankId rank, const Message& request) {
  WorldState& state = worlds_.at(rank.world);
  const std::string group(request.find("group").value_or("WORLD"));
  charge(state.bytes, weight(request));
  Waiters& waiters = state.barriers[group];
  if (waiters.contains(rank.rank)) throw Error("entered a PMI barrier that it was already in");
  waiters.emplace(rank.rank, request);
  if (waiters.size() < group_size(group, state.world)) return;
  const auto complete = state.barriers.extract(group);
  Fields fields;
  if (const std::size_t colon = group.find(':'); colon != std::string::npos) {
    fields.emplace_back("tag", group.substr(colon + 1));
  }
  for (const auto& [waiter, entry] : complete.mapped()) {
    refund(state.bytes, weight(entry));
    send_({rank.world, waiter}, success(entry, fields));
  }
}

void Server::put_node_attribute(RankId rank, const Message& request) {
  WorldState& state = worlds_.at(rank.world);
  put(state.bytes, state.node_attributes, request.text("key"), request.text("value"));
  const auto waiters = state.attribute_waiters.extract(std::string(request.text("key")));
  if (!waiters) return;
  for (const auto& [waiter, question] : waiters.mapped()) {
    refund(state.bytes, weight(question));
    send_({rank.world, waiter}, value_reply(question, request.text("value")));
  }
}

std::optional<Message> Server::node_attribute(RankId rank, const Message& request) {
  WorldState& state = worlds_.at(rank.world);
  const auto value = stored(state.node_attributes, request.text("key"));
  const auto wait = request.find("wait");
  if (value || (wait != "TRUE" && wait != "true")) return value_reply(request, value);
  charge(state.bytes, weight(request));
  state.attribute_waiters[std::string(request.text("key"))].emplace(rank.rank, request);
  return std::nullopt;
}

std::optional<Message> Server::spawn(RankId rank, const Message& request) {
  WorldState& state = worlds_.at(rank.world);
  charge(state.bytes, weight(request));
  state.partial_spawn_bytes[rank.rank] += weight(request);
  if (!read_spawn(request, state.partial_spawns[rank.rank])) return std::nullopt;
  refund(state.bytes, state.partial_spawn_bytes.extract(rank.rank).mapped());
  SpawnRequest whole = std::move(state.partial_spawns.extract(rank.rank).mapped());

  const int index = host_.spawn(rank, std::move(whole.programs));
  if (index < 0) return failure(request, "spawn_failed");
  WorldState& child = worlds_.at(index);
  child.parent_name = name_of(rank.world);
  for (const auto& [key, value] : whole.preset) put(child.bytes, child.values, key, value);
  if (request.version == Version::one) return success(request);
  return success(request, {{"jobid", name_of(index)}});
}

std::string Server::name_of(int world) const { return fmt::format("{}_{}", name_, world); }

void Server::put(std::size_t& account, Store& store, std::string_view key, std::string_view value) {
  if (value.size() > longest_value) {
    throw Error(fmt::format("sent a PMI value of {} bytes, and the limit is {}", value.size(),
                            longest_value));
  }
  const auto old = stored(store, key);
  if (old) refund(account, weight(key, *old));
  charge(account, weight(key, value));
  store[std::string(key)] = value;
}

void Server::charge(std::size_t& account, std::size_t bytes) {
  if (bytes > capacity_ - used_) {
    throw Error(fmt::format("filled the PMI store, which holds {} bytes", capacity_));
  }
  account += bytes;
  used_ += bytes;
}

void Server::refund(std::size_t& account, std::size_t bytes) {
  account -= bytes;
  used_ -= bytes;
}

}  // namespace instep::pmi
