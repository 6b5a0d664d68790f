// A report as JSON. Fields go by name, and one that is missing has its default, so a later release
// reads this one's files. Add a field to its list below; never rename one.

#include <boost/algorithm/hex.hpp>

#include "model/fields.h"
#include "model/json.h"
#include "site/replay/report.h"

namespace instep::replay {
namespace {

// Raised only when a field changes its meaning.
constexpr int report_format = 1;
constexpr const char* format_key = "instep_report";

// Each list is in the order of its struct.
template <typename T>
constexpr std::string_view field_names = "";
// clang-format off
template <> constexpr std::string_view field_names<Report> = "instep outcome command launcher prefix files facts refusal";
template <> constexpr std::string_view field_names<Refusal> = "message advice status follows_plan";
template <> constexpr std::string_view field_names<Facts> =
    "request settings library vendor_launcher job slurm machine environment invocation caller claims";
template <> constexpr std::string_view field_names<MpiLibrary> =
    "family major_version version protocols may_spawn in_program path real_path evidence is_guess "
    "is_unused is_wrapped is_seen links_slurms_pmi network_libraries pmix search_path is_crays clash";
template <> constexpr std::string_view field_names<NetworkLibraries> = "has_ucx has_psm3";
template <> constexpr std::string_view field_names<PmixLibrary> = "path can_serve is_version_3 has_munge names_security";
template <> constexpr std::string_view field_names<Allocation> =
    "job_id nodes components inside_step from_record on_node is_nested end_time is_suspended suspend_time";
template <> constexpr std::string_view field_names<JobNode> =
    "name cpus tasks gpus component cpu_ids cpus_per_core configured_threads host_name address";
template <> constexpr std::string_view field_names<JobComponent> =
    "cpus_per_task cpus_per_task_named task_count_named one_thread_per_core other_resources task_resources";
template <> constexpr std::string_view field_names<NodeClaim> = "node ranks needed_cpus cpus";
template <> constexpr std::string_view field_names<SlurmSite> =
    "srun plugins tracker signals_every_process first_port last_port node_lines trouble libpmi2 "
    "default_plugin names_pmix_fence pmix_connects_directly version slurmd_timeout_seconds has_slingshot "
    "max_tasks_per_node may_reorder_steps sets_frequency_by_mask has_default_frequency";
template <> constexpr std::string_view field_names<SlurmVersion> = "major minor micro";
template <> constexpr std::string_view field_names<CallerState> = "limits niceness umask policies cpus";
template <> constexpr std::string_view field_names<ProcessPolicies> = "memory_mode memory_nodes io_priority scheduler personality";
template <> constexpr std::string_view field_names<CallerState::Limit> = "resource soft";
template <> constexpr std::string_view field_names<Machine> =
    "name addresses aliases cpus cores parts_per_node directory helper agent wrapping has_own_mounts "
    "topology topology_file allowed";
template <> constexpr std::string_view field_names<Topology> = "threads gpus is_this_node";
template <> constexpr std::string_view field_names<Topology::Thread> = "cpu parts numa_node";
template <> constexpr std::string_view field_names<Gpu> = "vendor address uuid cpus accessible";
// clang-format on

template <typename T, typename Visit>
void each_field(T& value, Visit visit) {
  constexpr std::string_view list = field_names<std::remove_const_t<T>>;
  static_assert(std::count(list.begin(), list.end(), ' ') + 1 ==
                count_fields<std::remove_const_t<T>>());
  const auto names = split(list, " ");
  auto name = names.begin();
  for_each_field(value, [&](auto& field) { visit(std::string(*name++), field); });
}

using Words = std::vector<std::string>;
Words words_for(Family /*any*/) { return {"none", "openmpi", "mpich", "intel", "mvapich"}; }
Words words_for(Protocol /*any*/) { return {"none", "pmix", "pmi"}; }
Words words_for(Gpu::Vendor /*any*/) { return {"nvidia", "amd", "intel"}; }

// A replay makes these anew from the line and the files.
template <typename T>
constexpr bool is_derived = std::is_same_v<T, Request> || std::is_same_v<T, Settings>;

template <typename T>
Json put(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    const Json text = value;
    const bool is_utf8 = text.dump(-1, ' ', false, Json::error_handler_t::ignore) ==
                         text.dump(-1, ' ', false, Json::error_handler_t::replace);
    return is_utf8 ? text : Json{{"hex", boost::algorithm::hex(value)}};
  } else if constexpr (std::is_enum_v<T>) {
    return words_for(value).at(static_cast<std::size_t>(value));
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (requires { value.has_value(); }) {
    return value ? put(*value) : Json();
  } else if constexpr (requires { typename T::mapped_type; }) {
    Json object = Json::object();
    // Its operator[] would search all the names before.
    for (const auto& [name, text] : value)
      object.get_ref<Json::object_t&>().emplace_back(name, put(text));
    return object;
  } else if constexpr (requires { value.begin(); }) {
    Json list = Json::array();
    for (const auto& item : value) list.push_back(put(item));
    return list;
  } else {
    Json object = Json::object();
    each_field(value, [&]<typename Field>(const std::string& name, const Field& field) {
      if constexpr (!is_derived<Field>) object[name] = put(field);
    });
    return object;
  }
}

void require(bool holds, std::string_view field) {
  if (!holds) throw Error(fmt::format("is damaged: its {} is not valid", field));
}

template <typename T>
void take(const nlohmann::json& json, std::string_view name, T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    value = json.is_object() ? boost::algorithm::unhex(json.at("hex").get<T>()) : json.get<T>();
  } else if constexpr (std::is_enum_v<T>) {
    const Words words = words_for(value);
    const auto found = std::ranges::find(words, json.get<std::string>());
    require(found != words.end(), name);
    value = static_cast<T>(found - words.begin());
  } else if constexpr (std::is_same_v<T, int>) {
    const int least = name == "niceness"                   ? -20
                      : name == "status"                   ? 1
                      : name == "umask" || name == "parts" ? -1
                                                           : 0;
    const double number = json.is_number_integer() ? json.get<double>() : least - 1;
    require(number >= least && number <= (name == "status" ? 255 : limits::cpus_per_node), name);
    value = json.get<int>();
  } else if constexpr (std::is_arithmetic_v<T>) {
    require(!json.is_number_float(), name);
    value = json.get<T>();
  } else if constexpr (requires { value.has_value(); }) {
    if (!json.is_null()) take(json, name, value.emplace());
  } else if constexpr (requires { typename T::mapped_type; }) {
    require(json.is_object(), name);
    for (const auto& item : json.items()) take(item.value(), name, value[item.key()]);
  } else if constexpr (requires { value.begin(); }) {
    require(json.is_array(), name);
    if constexpr (requires { value.clear(); }) value.resize(json.size());
    for (std::size_t i = 0; i < value.size(); ++i) take(json.at(i), name, value[i]);
  } else if constexpr (!is_derived<T>) {
    require(json.is_object(), name);
    each_field(value, [&](const std::string& key, auto& field) {
      if (json.contains(key)) take(json.at(key), key, field);
    });
  }
}

// What no probe would have found, and the planner takes for granted.
void check_facts(const Facts& facts) {
  const Machine& machine = facts.machine;
  require(machine.cpus > 0 && machine.cores > 0 && machine.parts_per_node > 0, "machine");
  for (const Topology::Thread& thread : machine.topology.value_or(Topology{}).threads) {
    for (const Level level :
         {Level::hwthread, Level::core, Level::numa, Level::package, Level::node})
      require(thread.part(level) >= 0, "topology");
  }
  if (!facts.job) return;
  require(std::ranges::any_of(facts.job->nodes, &JobNode::tasks), "list of nodes");
  for (const JobComponent& component : facts.job->components)
    require(component.cpus_per_task > 0, "component");
  for (const JobNode& node : facts.job->nodes) {
    require(!node.name.empty() && node.cpus > 0 && node.cpus_per_core > 0 &&
                node.component < std::ssize(facts.job->components),
            "node");
  }
}

// A line for each field and each node, where JSON's usual layout has one for every number.
std::string lay_out(const Json& json, const std::string& indent, bool in_list) {
  const bool is_list = json.is_array();
  const bool is_short = is_list && !json.empty() && !json.front().is_object() &&
                        (json.front().is_number() || indent.size() > 2);
  if (in_list || is_short || json.empty() || !json.is_structured())
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);
  std::string text;
  for (const auto& item : json.items()) {
    text.append(text.empty() ? "\n  " : ",\n  ").append(indent);
    if (!is_list) text.append(lay_out(item.key(), {}, true)).append(": ");
    text += lay_out(item.value(), indent + "  ", is_list);
  }
  return fmt::format("{}{}\n{}{}", is_list ? '[' : '{', text, indent, is_list ? ']' : '}');
}

}  // namespace

std::string to_text(const Report& report) {
  Json json{{format_key, report_format}};
  json.update(put(report));
  json["facts"].erase("invocation");
  return lay_out(json, "", false) + "\n";
}

Report from_text(std::string_view text) {
  constexpr long most_lists = 1'000'000;  // each costs the parser a hundred bytes
  if (text.size() > longest_report || std::ranges::count(text, '[') > most_lists)
    throw Error(fmt::format("is larger than a report may be ({} MiB)", longest_report >> 20));
  Report report;
  try {
    const auto json = nlohmann::json::parse(text);
    if (!json.contains(format_key))
      throw Error("is not a report", "mpirun --report FILE writes one");
    int format = 0;
    take(json.at(format_key), "format", format);
    if (format > report_format) {
      throw Error(fmt::format("is a report of format {}, which is newer than this instep", format),
                  "replay it with the release that wrote it, or a later one");
    }
    take(json, "report", report);
    require(format > 0 && !report.command.empty() && json.contains("facts"), "command or facts");
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    throw Error(
        fmt::format("is damaged, or is not a report: {}", what.substr(what.find(' ') + 1, 200)));
  } catch (const boost::algorithm::hex_decode_error&) {
    require(false, "hex");
  }
  check_facts(report.facts);
  return report;
}

}  // namespace instep::replay
