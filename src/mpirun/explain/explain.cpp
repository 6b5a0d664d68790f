#include "mpirun/explain/explain.h"

#include <fmt/format.h>

#include <algorithm>

#include "model/text.h"
#include "mpirun/explain/explain_layout.h"
#include "mpirun/explain/explain_node.h"

namespace instep::explain {
namespace {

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
  bool any = false;
  const auto show = [&](const std::string& key, std::string_view value, const std::string& origin) {
    if (origin == "default") return;
    page.because("settings", value.empty() ? key : fmt::format("{} = {}", key, value),
                 "from " + origin);
    any = true;
  };
  const auto choice = [](const auto& value) { return value ? name_of(*value) : "auto"; };
  const auto yes_no = [](bool value) { return value ? "yes" : "no"; };
  constexpr std::string_view policies[] = {"dialect", "allow", "warn", "refuse"};

  show("route", choice(settings.route.value), settings.route.origin);
  show("library", choice(settings.library.value), settings.library.origin);
  show("mpi", settings.plugin.value, settings.plugin.origin);
  for (const auto& [family, plugin] : settings.plugin_for) {
    show(fmt::format("mpi_{}", name_of(family)), plugin.value, plugin.origin);
  }
  show("bind_to", "", settings.default_binding.origin);
  for (const auto& argument : settings.srun_arguments) {
    show("srun_arg", quote(argument.value), argument.origin);
  }
  show("oversubscribe", policies[static_cast<int>(settings.oversubscription.value)],
       settings.oversubscription.origin);
  show("in_place", yes_no(settings.in_place.value), settings.in_place.origin);
  show("native_max_nodes", std::to_string(settings.native_max_nodes.value),
       settings.native_max_nodes.origin);
  show("grace", std::to_string(settings.grace_seconds.value), settings.grace_seconds.origin);
  show("stall_timeout", std::to_string(settings.stall_seconds.value.value_or(0)),
       settings.stall_seconds.origin);
  show("time_limit_stacks", yes_no(settings.stacks_at_time_limit.value),
       settings.stacks_at_time_limit.origin);
  show("skip_probes", yes_no(settings.skip_probes.value), settings.skip_probes.origin);
  show("syslog", yes_no(settings.syslog.value), settings.syslog.origin);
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
  const auto used = std::count_if(plan.nodes.begin(), plan.nodes.end(),
                                  [](const PlannedNode& node) { return node.ranks > 0; });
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
