// A report keeps what the lists and rules here allow, and withholds all else. When the planner
// comes to read a new value, add its name here.

#include <boost/algorithm/string/replace.hpp>
#include <set>

#include "mpi/env/rules.h"
#include "mpi/parameter_files.h"
#include "mpirun/cli/host_file.h"
#include "mpirun/cli/option.h"
#include "mpirun/cli/scanner.h"
#include "mpirun/cli/text_file.h"
#include "mpirun/settings/settings.h"
#include "site/replay/report.h"

namespace instep::replay {
namespace {

using Text = std::string_view;
using Words = std::vector<std::string>;
constexpr const char* placeholder = "WITHHELD";

// Variables whose values stay, beside those that stand for an option or a setting.
constexpr Text with_values =
    "HOME XDG_CONFIG_HOME INSTEP_SITE_CONFIG HYDRA_CONFIG_FILE OPAL_PREFIX OPAL_SYSCONFDIR "
    "MPI_SYSCONFIG OMPI_MCA_mca_base_param_files OMPI_MCA_mca_param_files OMP_NUM_THREADS "
    "I_MPI_PIN* I_MPI_PMI_LIBRARY CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES "
    "GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK ZE_FLAT_DEVICE_HIERARCHY CUDA_DEVICE_ORDER "
    "SLURM_JOB_NODELIST SLURM_NODELIST SLURM_JOB_CPUS_PER_NODE* SLURM_TASKS_PER_NODE* "
    "SLURM_NTASKS* SLURM_CPUS_PER_TASK* SLURM_STEP_NUM_NODES SLURM_GPUS_ON_NODE SLURM_JOB_GPUS "
    "SLURM_STEP_GPUS SLURM_MPI_TYPE SLURM_PMIX_DIRECT_CONN";
// Variables of which only the names stay, since a plan removes them or yields to them.
constexpr Text with_names =
    "SLURM_* SLURMD_* SRUN_* PYXIS_* INSTEP_* OMPI_* PRTE_* PMIX_* PMI_* HYDRA_* HYDI_* MPI_* "
    "MPIEXEC_* MPIRUN_* MPICH_* I_MPI_* MV2_* MVP_* UCX_* FI_* GFORTRAN_* LD_PRELOAD";
// The repeatable settings whose values are only names.
constexpr Text lists_of_names = "env_strip env_keep workaround_off workaround_on";

// Options whose values are commands, which may hold a password.
constexpr Text with_commands = "-gtool -launcher-exec -bootstrap-exec-args";

bool is_listed(Text name, const std::vector<Text>& patterns) {
  return std::ranges::any_of(patterns, [&](Text pattern) { return env::matches(pattern, name); });
}

// An empty value tells nothing, and means something.
std::string withheld(Text value) { return value.empty() ? "" : placeholder; }

// Where a name is expected, all after a sign or a blank is a value.
std::string name_alone(Text word) {
  const auto end = word.find_first_of("= \t");
  return end == Text::npos ? std::string(word) : std::string(word.substr(0, end + 1)) + placeholder;
}

// Quoted so that words_of() reads the same words back.
std::string joined(Words words) {
  for (std::string& word : words) {
    const char mark = !contains(word, '"') ? '"' : '\'';
    if (word.empty() || word.find_first_of(" \t#") != Text::npos) word = mark + word + mark;
  }
  return join(words, " ");
}

std::string kept_variable(Text name, Text value);

std::string kept_assignment(Text word) {
  const auto [name, value] = cli::cut_assignment(word);
  if (!value || !cli::is_variable_name(trim(name))) return name_alone(word);
  return fmt::format("{}={}", name, kept_variable(trim(name), *value));
}

std::string kept_parameter(Text key, Text value) {
  if (key != "mca_base_env_list") {
    const auto row = cli::find_parameter(key);
    return row && !is_among(row->meaning, with_commands) ? std::string(value) : withheld(value);
  }
  // Another delimiter may be in force, so what looks like a name may be part of a value.
  for (const Text item : split(cli::unquoted(value), ";")) {
    const auto [name, count] = cli::cut_assignment(item);
    if (name == "OMP_NUM_THREADS" && to_integer(count.value_or(""))) return std::string(item);
  }
  return "";
}

// A plan asks only which options srun gets.
std::string kept_srun_argument(Text word) {
  return word.starts_with("--")  ? name_alone(word)
         : word.starts_with('-') ? std::string(word.substr(0, 2))
                                 : withheld(word);
}

std::string kept_setting(const settings::SettingKey& row, Text value) {
  if (!row.is_repeatable || is_among(row.key, lists_of_names)) return std::string(value);
  if (row.key == "srun_arg") return kept_srun_argument(value);
  if (row.key == "launch_for") return std::string("user:") + placeholder;
  return !contains(value, '=') ? withheld(value) : kept_assignment(value);
}

std::string kept_variable(Text name, Text value) {
  static const std::vector<Text> patterns = split(with_values, " ");
  const auto implies_option = [&](const cli::ImpliedOption& row) {
    return is_among(name, row.names) && !is_among(row.meaning, with_commands);
  };
  if (is_listed(name, patterns) || std::ranges::any_of(cli::launcher_variables(), implies_option))
    return std::string(value);
  if (name.starts_with("OMPI_MCA_") || name.starts_with("PRTE_MCA_"))
    return kept_parameter(name.substr(9), value);
  for (const settings::SettingKey& row : settings::setting_keys()) {
    if (row.variable != name || name.empty()) continue;
    if (!row.is_repeatable) return std::string(value);
    Words words = cli::words_of(value, cli::Quotes::group);
    for (std::string& word : words) word = kept_setting(row, word);
    return joined(words);
  }
  return withheld(value);
}

// An option's last value. One before it is a name.
std::string kept_value(const cli::Option& option, const Words& values) {
  if (option.is("--mca --gmca --prtemca")) return kept_parameter(values[0], values[1]);
  if (values.size() == 2)
    return option.is("-env -genv") ? kept_variable(values[0], values[1]) : withheld(values[1]);
  if (option.offer == cli::Offer::variable) return kept_assignment(values[0]);
  if (option.is("--srun-arg")) return kept_srun_argument(values[0]);
  // Those that instep honours itself take counts, hosts, policies and paths.
  return option.topic < cli::Topic::ignored && !option.is(with_commands) ? values[0]
                                                                         : withheld(values[0]);
}

class Redactor {
 public:
  Redactor(Report& report, const Facts& replayed) : report_(report), replayed_(replayed) {}

  void run() {
    const Environment& environment = report_.facts.environment;
    const auto note_settings = [&](const std::string& path) {
      kinds_[path] = Kind::settings;
      return report_.files.contains(path) ? std::optional<std::string>("") : std::nullopt;
    };
    Environment paths;
    for (const char* name : {"HOME", "XDG_CONFIG_HOME", "INSTEP_SITE_CONFIG"})
      paths[name] = lookup(environment, name).value_or("");
    settings::read_settings({}, paths, report_.prefix, note_settings);
    for (const std::string& path : mpi::parameter_files(report_.facts.library, environment))
      kinds_[path] = Kind::options;
    kinds_[std::string(lookup(environment, "HYDRA_CONFIG_FILE")
                           .value_or(paths["HOME"] + "/.mpiexec.hydra.conf"))] = Kind::options;

    Words& command = report_.command;
    std::ranges::copy(kept_line({command.begin() + 1, command.end()}, command[0]),
                      command.begin() + 1);
    // A file's kind is known once those that may name it have been read.
    for (const Kind kind : {Kind::programs, Kind::options, Kind::settings, Kind::hosts}) {
      for (auto& [path, text] : report_.files) {
        if ((kinds_.contains(path) ? kinds_[path] : Kind::hosts) == kind)
          text = kept_file(text, kind);
      }
    }
    keep_variables();
  }

 private:
  enum class Kind { programs, options, settings, hosts };

  void keep_variables() {
    std::vector<Text> patterns = split(with_names, " ");
    append(patterns, split(with_values, " "));
    for (const ExtraRule& rule : replayed_.settings.environment_rules)
      patterns.emplace_back(rule.pattern);
    std::set<Text> passed_on;
    for (const Segment& segment : replayed_.request.segments) {
      for (const Variable& variable : segment.variables) passed_on.emplace(variable.name);
    }
    std::erase_if(report_.facts.environment, [&](const auto& variable) {
      return !passed_on.contains(variable.first) && !is_listed(variable.first, patterns);
    });
    for (auto& [name, value] : report_.facts.environment) value = kept_variable(name, value);
  }

  // Gives one word for each of `words`.
  Words kept_line(const Words& words, Text called_as) {
    Words kept;
    bool is_lost = false;  // after an unknown option, a word may be its value
    for (const cli::LinePart& part : cli::cut_line(called_as, words)) {
      append(kept, part.words);
      const std::span<std::string> own = std::span(kept).last(part.words.size());
      const auto& [option, spelling, values, origin] = part.given;
      if (is_lost) {
        std::ranges::fill(own, placeholder);
      } else if (!part.is_option) {
        is_lost = called_as == "mpirun_rsh";  // it has one program, and a colon is an argument
        keep_program(own, is_lost);
      } else if (option == nullptr) {
        is_lost = true;
        own[0] = name_alone(own[0]);
      } else if (!values.empty() && !option->is("--help")) {
        // The first value may share the option's word, after a sign.
        for (std::size_t at = 0; at < values.size(); ++at) {
          std::string& word = own.last(values.size())[at];
          word.replace(
              word.size() - values[at].size(), Text::npos,
              at + 1 < values.size() ? name_alone(values[at]) : kept_value(*option, values));
        }
        if (option->is("--app -configfile -config")) kinds_[values[0]] = Kind::programs;
        for (const Text path : split(option->is("--tune") ? values[0] : Text(), ","))
          kinds_[std::string(path)] = Kind::options;
      }
    }
    return kept;
  }

  // The program's name stays, and none of its arguments. Variables or hosts may come before it.
  void keep_program(std::span<std::string> words, bool takes_hosts) {
    if (words.back() == ":") words = words.first(words.size() - 1);
    std::set<Text> before{"--"};
    for (const HostEntry& host :
         takes_hosts ? std::span(replayed_.request.hosts.entries) : std::span<const HostEntry>())
      before.emplace(host.name);
    for (auto word = words.begin(); word != words.end(); ++word) {
      if (before.contains(*word)) continue;
      const auto [name, value] = cli::cut_assignment(*word);
      if (value && cli::is_variable_name(name) &&
          !is_path_of_program(*word, word + 1 == words.end())) {
        *word = kept_assignment(*word);
        continue;
      }
      std::transform(word + 1, words.end(), word + 1, withheld);
      // With a blank it is most likely a whole command in quotes, which a refusal repeats.
      const auto blank = word->find_first_of(blanks);
      if (blank == Text::npos) return;
      const std::string typed = std::exchange(*word, word->substr(0, blank + 1) + placeholder);
      if (auto& refusal = report_.refusal)
        boost::replace_all(refusal->message, quote(typed), quote(*word));
      return;
    }
  }

  // T=300/app is one if the file exists, which is all that a replay must know of the file.
  bool is_path_of_program(const std::string& word, bool is_last) {
    bool exists = false;
    for (auto& [path, text] : report_.files) {
      if (path != word && !path.ends_with("/" + word)) continue;
      text.clear();
      exists = true;
    }
    return exists || (is_last && contains(word, '/'));
  }

  // Each line keeps its number.
  std::string kept_file(const std::string& text, Kind kind) {
    if (contains(text, '\0')) return {'\0'};
    std::string kept;
    long long lines = 0;
    Words words;
    const auto keep = [&](Text line, const std::string& origin) {
      line = cli::without_comment(line);
      const long long number = to_integer(origin.substr(1)).value_or(0);
      if (words.empty()) kept.append(number - 1 - std::exchange(lines, number - 1), '\n');
      if (kind == Kind::programs || (kind == Kind::options && line.starts_with('-'))) {
        std::ranges::move(cli::words_of(line, cli::Quotes::group), std::back_inserter(words));
        if (words.back() == "\\") return words.pop_back();
        kept += joined(kept_line(std::exchange(words, {}), ""));
      } else {
        kept += kind == Kind::hosts ? kept_host_line(line) : kept_setting_line(line, kind);
      }
    };
    cli::for_each_line("", kind == Kind::hosts ? cli::without_host_comments(text) : text, keep);
    kept += joined(kept_line(words, ""));
    return kept.erase(kept.find_last_not_of('\n') + 1);
  }

  static std::string kept_setting_line(Text line, Kind kind) {
    const auto [typed, value] = cli::cut_assignment(line);
    const std::string key(trim(typed));
    const Text text = cli::unquoted(trim(value.value_or("")));
    if (kind == Kind::options)
      return value && cli::find_parameter(key) ? key + " = " + joined({kept_parameter(key, text)})
                                               : "";
    const std::string usual = boost::replace_all_copy(lower(key), "-", "_");
    for (const settings::SettingKey& row : settings::setting_keys()) {
      if (value && row.key == usual) return key + " = " + joined({kept_setting(row, text)});
    }
    return value && cli::is_variable_name(usual) ? key + " = " + placeholder : placeholder;
  }

  // A rank file's line, or one that the reader of host files takes. Open MPI skips extra words.
  std::string kept_host_line(Text line) const {
    if (lower(line.substr(0, 5)) == "rank " || line.starts_with("rank\t")) return std::string(line);
    for (const Text part : {line, line.substr(0, line.find_first_of(blanks))}) {
      try {
        cli::ListBudget budget;
        cli::parse_host_file(
            "", part, replayed_.request.dialect == Dialect::rsh ? Dialect::rsh : Dialect::hydra,
            budget);
      } catch (const cli::BindingOfHost&) {  // it is sound, though only for the launcher
      } catch (const Error&) {
        continue;
      }
      return part == line ? std::string(line) : fmt::format("{} {}", part, placeholder);
    }
    return fmt::format("<{}>", placeholder);
  }

  Report& report_;
  const Facts& replayed_;
  std::map<std::string, Kind> kinds_;  // of the files, by their paths
};

}  // namespace

void withhold_private_parts(Report& report, const Facts& replayed) {
  report.facts.slurm.node_lines.clear();
  Redactor(report, replayed).run();
}

}  // namespace instep::replay
