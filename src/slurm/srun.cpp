#include "slurm/srun.h"

#include "slurm/hostlist.h"

namespace instep::slurm {
namespace {

// A longer list goes into a file. The kernel takes 128 KiB in one argument.
constexpr std::size_t longest_argument = 32768;
constexpr const char* arbitrary_distribution = "--distribution=arbitrary";

// The options that make Slurm deal the tasks as `part` has them, if it has any that do.
std::vector<std::string> regular_distribution(const Step& step, const StepPart& part) {
  const Layout::Run& first = part.layout.runs().front();
  const int nodes = static_cast<int>(part.nodes.size());
  if (nodes == 1) return {"--distribution=block"};
  if (step.lists_tasks) return {};
  // With more tasks than CPUs, Slurm follows the nodes' CPUs rather than these options.
  if (part.overcommit) return {};
  // It does the same with more tasks than cores, if the job asked for one task on each.
  if (part.shares_cores && (part.nodes_differ || part.layout.runs().size() > 1)) return {};
  if (part.layout.runs().size() == 1 && first.rounds == 1) {
    return {"--distribution=block", "--ntasks-per-node=" + std::to_string(first.ranks_each)};
  }
  const int width = first.ranks_each;
  const int blocks = part.layout.size() / width;
  Layout planes;
  planes.append({0, nodes, width, blocks / nodes});
  planes.append({0, blocks % nodes, width, 1});
  planes.append(blocks % nodes, part.layout.size() % width);
  if (planes != part.layout) return {};
  return {"--distribution=plane=" + std::to_string(width)};
}

std::string list_or_file(const std::string& list, const std::string& as_file, Command& command) {
  return !list.empty() && list.size() <= longest_argument ? list : command.attach(as_file);
}

std::vector<std::string> placement_options(const Step& step, const StepPart& part,
                                           Command& command) {
  std::vector<std::string> options = regular_distribution(step, part);
  if (!options.empty()) {
    const std::string file = join(part.nodes, "\n") + "\n";
    options.push_back("--nodelist=" + list_or_file(compress_hostlist(part.nodes), file, command));
    return options;
  }
  std::string list;
  std::string file;
  part.layout.for_each_block([&](int node, int /*first_rank*/, int ranks) {
    file += part.nodes[node] + "*" + std::to_string(ranks) + "\n";
    for (int i = 0; i < ranks && list.size() <= longest_argument; ++i) {
      list += (list.empty() ? "" : ",") + part.nodes[node];
    }
  });
  return {arbitrary_distribution, "--nodelist=" + list_or_file(list, file, command)};
}

// Workaround::uncounted_gpus. A step that names one generic resource loses those that it does not
// name.
void name_resources(const StepPart& part, std::vector<std::string>& argv) {
  if (!part.has_gpus && part.task_resources.empty()) return;
  if (part.has_gpus) argv.emplace_back("--gpus-per-socket=1");
  const char* comma = part.other_resources.empty() || part.task_resources.empty() ? "" : ",";
  const std::string others = part.other_resources + comma + part.task_resources;
  if (!others.empty()) argv.push_back("--gres=" + others);
}

std::string binding_option(int threads) {
  if (threads == 0) return "--cpu-bind=none";
  return "--cpu-bind=mask_cpu:0x" + std::string(1, "0137"[threads % 4]) +
         std::string(threads / 4, 'f');
}

void add_part(const Step& step, const StepPart& part, Command& command) {
  std::vector<std::string>& argv = command.argv;
  if (part.component) argv.push_back("--het-group=" + std::to_string(*part.component));
  const std::vector<std::string> placement = placement_options(step, part, command);
  // An arbitrary list gives the number of nodes, and newer releases refuse to be told it twice.
  if (placement.front() != arbitrary_distribution)
    argv.push_back("--nodes=" + std::to_string(part.nodes.size()));
  argv.push_back("--ntasks=" + std::to_string(part.layout.size()));
  append(argv, placement);
  if (part.overcommit) argv.emplace_back("--overcommit");
  argv.insert(argv.end(), {"--overlap", "--whole", "--mem=0"});
  if (step.is_supervised)
    argv.insert(argv.end(), {binding_option(part.mask_threads), "--input=none"});
  name_resources(part, argv);
  append(argv, step.extra_arguments);
}

}  // namespace

Command srun_command(const std::string& srun, const Step& step) {
  Command command{{srun, "--job-name=" + step.name, "--mpi=" + step.plugin, "--export=ALL"}};
  std::vector<std::string>& argv = command.argv;
  if (step.is_supervised) {
    // instep ends a launch itself, so the site's KillOnBadExit and WaitTime are turned off.
    argv.insert(argv.end(), {"--kill-on-bad-exit=0", "--wait=0", "--quiet"});
  } else {
    argv.emplace_back("--kill-on-bad-exit=1");
    // Or newer releases remark that they disregard the count of GPUs.
    if (std::ranges::any_of(step.parts, &StepPart::has_gpus)) argv.emplace_back("--quiet");
  }
  for (const StepPart& part : step.parts) {
    if (&part != &step.parts.front()) argv.emplace_back(":");
    add_part(step, part, command);
    append(argv, step.task);
  }
  return command;
}

std::string multiply_resources(std::string_view list, int factor) {
  std::string product;
  for (std::string_view name : split(list, ",")) {
    // The count comes last, may end in a unit, and is 1 if it is left out.
    const std::string_view tail = name.substr(name.rfind(':') + 1);
    const std::size_t figures = std::min(tail.find_first_not_of("0123456789"), tail.size());
    const bool has_count = tail != name && figures > 0 && tail.size() - figures <= 1;
    if (has_count) name.remove_suffix(tail.size() + 1);
    const long long count = has_count ? to_integer(tail.substr(0, figures)).value_or(1) : 1;
    product.append(product.empty() ? "" : ",")
        .append(name)
        .append(":" + std::to_string(count * factor))
        .append(has_count ? tail.substr(figures) : "");
  }
  return product;
}

std::string also_exporting(std::string argument, std::string_view variable) {
  constexpr std::string_view option = "--export=";
  if (!argument.starts_with(option)) return argument;
  const std::string list = lower(argument.substr(option.size()));
  if (list == "all") return argument;
  const bool is_empty = is_among(list, "none nil");
  return (is_empty ? std::string(option) : argument + ",").append(variable);
}

Redirections redirections_in(const std::vector<std::string>& arguments) {
  const auto has = [&](std::string_view starts) {
    return std::ranges::any_of(arguments,
                               [&](auto& word) { return starts_with_any(word, starts); });
  };
  return {has("-i --inp"), has("-o --ou -l --la"), has("-o --ou -l --la -e --er")};
}

}  // namespace instep::slurm
