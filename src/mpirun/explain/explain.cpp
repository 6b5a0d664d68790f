#include "mpirun/explain/explain.h"

#include "binding/job_cpus.h"
#include "binding/node_binding.h"
#include "model/error.h"
#include "mpi/env/rank_environment.h"

namespace instep::explain {
namespace {

std::string draw_plan_on(NodeSpec node, const std::string& title, const Facts& facts,
                         const Plan& plan) {
  const Machine& machine = facts.machine;
  const auto environment_of = [&](const Program& program) {
    return env::program_environment(plan.environment.variables, program);
  };
  node.name = title;
  return binding::draw_node_binding(
      title, *machine.topology,
      binding::bind_node(*machine.topology, machine.allowed, plan.spec, node,
                         plan.spec.layout.ranks_on(node.index), environment_of));
}

// A picture of the ranks on this host, or of the first node's on the topology that was given. It is
// empty where the caller cannot know them. Throws Error if they do not fit a given topology.
std::string draw_known_node(const Facts& facts, const Plan& plan) {
  const Machine& machine = facts.machine;
  if (!machine.topology || plan.route == Route::direct) return "";
  const bool is_given = !machine.topology_file.empty();
  for (const NodeSpec& node : node_specs(facts, plan)) {
    if (plan.nodes[node.index].ranks == 0 || (!is_given && node.name != machine.name)) continue;
    const bool fits =
        !binding::threads_of_job(*machine.topology, machine.allowed, node.job).empty();
    if (is_given && !fits) {
      throw Error(fmt::format("cannot tell which of the {} in {} are the job's on {}",
                              counted(std::ssize(machine.topology->threads), "CPU"),
                              quote(machine.topology_file), node.name),
                  "give the topology of the job's own nodes, or try it outside the job");
    }
    if (is_given) return draw_plan_on(node, quote(machine.topology_file), facts, plan);
    try {
      return fits ? draw_plan_on(node, node.name, facts, plan) : "";
    } catch (const Error& error) {
      // The step may have CPUs and GPUs that the caller lacks, so the launch is still tried.
      return std::string(error.what()) + "\n";
    }
  }
  return "";
}

constexpr std::size_t topic_columns = 13;
constexpr std::size_t page_columns = 100;
constexpr std::size_t most_names = 4;

enum class Style { bold = 1, faint = 2, cyan = 36 };

// Lines with a topic in the margin.
class Page {
 public:
  explicit Page(bool colour) : colour_(colour) {}

  std::string paint(std::string_view text, Style style) const {
    if (!colour_ || text.empty()) return std::string(text);
    return fmt::format("\033[{}m{}\033[0m", static_cast<int>(style), text);
  }

  // A topic is named only on the first of its lines.
  void line(const std::string& topic, std::string_view text) {
    const std::string shown = topic == topic_ ? "" : topic;
    topic_ = topic;
    text_ += paint(shown, Style::bold);
    text_.append(topic_columns - std::min(shown.size(), topic_columns - 1), ' ');
    text_.append(text).push_back('\n');
  }

  // The reason goes on the same line where it fits.
  void because(const std::string& topic, const std::string& choice, const std::string& reason) {
    if (reason.empty()) return line(topic, choice);
    if (topic_columns + choice.size() + 2 + reason.size() <= page_columns) {
      return line(topic, choice + ": " + paint(reason, Style::faint));
    }
    line(topic, choice + ":");
    for (std::string_view rest = reason; !rest.empty();) {
      constexpr std::size_t room = page_columns - topic_columns - 2;
      const auto end =
          std::min(rest.size() <= room ? rest.size() : rest.rfind(' ', room), rest.size());
      line(topic, "  " + paint(rest.substr(0, end), Style::faint));
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
  }

  const std::string& text() const { return text_; }

 private:
  bool colour_;
  std::string topic_;
  std::string text_;
};

void explain_settings(const Settings& settings, Page& page) {
  for (const auto& [key, given] : settings.given)
    page.because("settings", key + " = " + quote(given.value), "from " + given.origin);
  for (const auto& argument : settings.srun_arguments)
    page.because("settings", "srun_arg = " + quote(argument.value), "from " + argument.origin);
  const bool any = !settings.given.empty() || !settings.srun_arguments.empty();
  page.line("settings", any ? "the others have their defaults" : "all have their defaults");
}

// Variables that changed for one reason share a line.
void explain_environment(const std::vector<EnvironmentChange>& changes, Page& page) {
  std::vector<bool> shown(changes.size());
  for (std::size_t first = 0; first < changes.size(); ++first) {
    if (shown[first]) continue;
    std::string list = changes[first].value ? "set" : "unset";
    std::size_t count = 0;
    for (std::size_t i = first; i < changes.size(); ++i) {
      const EnvironmentChange& change = changes[i];
      if (change.reason != changes[first].reason || !change.value != !changes[first].value)
        continue;
      shown[i] = true;
      if (++count > most_names) continue;
      list.append(" ").append(change.name);
      if (!change.value) continue;
      const bool is_long = change.value->size() > page_columns;
      list.append("=").append(is_long ? fmt::format("({} bytes)", change.value->size())
                                      : quote(*change.value));
    }
    if (count > most_names) list += fmt::format(" and {} more", count - most_names);
    page.because("environment", list, changes[first].reason);
  }
}

void explain_layout(const Plan& plan, Page& page) {
  const auto used = std::ssize(nodes_with_ranks(plan));
  const auto all = std::ssize(plan.nodes);
  page.line("layout",
            fmt::format("{} on {}{}", counted(plan.spec.layout.size(), "rank"),
                        used < all ? fmt::format("{} of ", used) : "", counted(all, "node")));
  const std::vector<LayoutRow> rows = draw_layout(plan);
  std::size_t names = 0;
  std::size_t pictures = 0;
  for (const LayoutRow& row : rows) {
    names = std::max(names, row.nodes.size());
    pictures = std::max(pictures, row.picture.size());
  }
  for (const LayoutRow& row : rows) {
    page.line("layout",
              fmt::format("{:{}}  {}  {}", row.nodes, names,
                          page.paint(fmt::format("{:{}}", row.picture, pictures), Style::cyan),
                          row.caption));
  }
}

}  // namespace

std::string explain(const Facts& facts, const Plan& plan, bool colour) {
  Page page(colour);
  for (const Decision& decision : plan.decisions) {
    page.because(decision.topic, printable(decision.choice), printable(decision.reason));
  }
  explain_settings(facts.settings, page);
  explain_environment(plan.environment.changes, page);
  if (plan.vendor) return page.text();
  explain_layout(plan, page);
  const std::string picture = draw_known_node(facts, plan);
  for (const std::string_view line : split(picture, "\n")) page.line("node", line);
  return page.text();
}

}  // namespace instep::explain
