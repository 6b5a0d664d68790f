#include "mpirun/cli/values.h"

#include <boost/algorithm/string/replace.hpp>
#include <charconv>
#include <climits>
#include <cmath>
#include <numeric>

namespace instep::cli {
namespace {

// Insertions, deletions, changes and swaps of neighbours.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> before_last(b.size() + 1), last(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    before_last.swap(last);
    last.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], before_last[j - 2] + 1);
      }
    }
  }
  return row.back();
}

std::string comparable(std::string_view word) {
  constexpr std::size_t longer_than_any_name = 64;
  word.remove_prefix(std::min(word.find_first_not_of('-'), word.size()));
  return lower(word.substr(0, longer_than_any_name));
}

}  // namespace

std::string shown(std::string_view text) {
  constexpr std::size_t longest = 120;
  std::string visible = on_one_line(text.substr(0, longest));
  // What documents paste in for a space, or for nothing.
  boost::replace_all(visible, "\u00a0", "<no-break space>");
  boost::replace_all(visible, "\u200b", "<zero-width space>");
  return quote(text.size() > longest ? visible + "..." : visible);
}

std::optional<std::string_view> nearest(std::string_view word,
                                        const std::vector<std::string_view>& candidates) {
  const std::string typed = comparable(word);
  std::optional<std::string_view> best;
  std::size_t least = typed.size() / 2 + 1;
  for (const std::string_view candidate : candidates) {
    const std::size_t distance = edit_distance(typed, comparable(candidate));
    if (distance < least) {
      least = distance;
      best = candidate;
    }
  }
  return best;
}

int parse_number(std::string_view text, int least, int most) {
  // Some versions of wc and bc pad their numbers, and scripts pass them on in quotes.
  const auto number = to_integer(trim(text));
  if (!number || *number < least || *number > most) {
    throw Error(fmt::format("{} is not a whole number from {} to {}", shown(text), least, most));
  }
  return static_cast<int>(*number);
}

std::string_view leading_number(std::string_view text) {
  std::string_view number = trim(text);
  if (number.starts_with('+')) number.remove_prefix(1);
  number = number.substr(0, number.find_first_not_of("0123456789", number.starts_with('-')));
  return to_integer(number) ? number : text;
}

bool parse_truth(std::string_view text) {
  // Launchers also take the start of a word, and a wrong one gets the list.
  static constexpr Keyword<bool> usual[] = {{"yes true enabled", true},
                                            {"no false off disabled", false}};
  const auto truth = to_bool(text);
  return truth ? *truth : parse_keyword(trim(text), usual);
}

int parse_duration(std::string_view text) {
  static constexpr Keyword<int> units[] = {
      {"s seconds secs", 1}, {"m minutes mins", 60}, {"h hours hrs", 3600}, {"d days", 86400}};
  const auto fault = [&] {
    return Error(shown(text) + " is not a time",
                 "give seconds, or write 90s, 10m, 2h or [DAYS-]HOURS:MINUTES:SECONDS");
  };
  std::string rest(trim(text));
  if (rest.find_first_of("-:", 1) != std::string::npos) {
    // After days, Slurm's fields begin with the hours. Without them, they end with the seconds.
    const auto fields = split(rest, "-:");
    const std::string_view letters =
        contains(rest, '-')
            ? "dhms"
            : std::string_view("dhms").substr(4 - std::min<std::size_t>(fields.size(), 4));
    if (fields.size() > letters.size()) throw fault();
    std::string spelt;
    for (std::size_t i = 0; i < fields.size(); ++i) spelt.append(fields[i]).push_back(letters[i]);
    rest = spelt;
  }
  double seconds = 0;
  const char* const end = rest.data() + rest.size();
  for (const char* at = rest.data() + (rest.starts_with('+') ? 1 : 0); at != end || rest.empty();) {
    double number = 0;
    const auto [unit, error] = std::from_chars(at, end, number, std::chars_format::fixed);
    if (error != std::errc() || !std::isfinite(number) || number < 0) throw fault();
    at = std::find_if(unit, end, [](char c) { return c >= '0' && c <= '9'; });
    const std::string_view name = trim({unit, at});
    seconds += number * (name.empty() ? 1 : parse_keyword(name, units));
  }
  return static_cast<int>(std::min<double>(std::ceil(seconds), INT_MAX));
}

std::optional<int> parse_time_limit(std::string_view text) {
  const int seconds = to_integer(text).value_or(0) < 0 ? 0 : parse_duration(text);
  return seconds > 0 ? std::optional(seconds) : std::nullopt;
}

std::vector<RankRange> parse_ranges(std::string_view text, int most) {
  std::vector<RankRange> ranges;
  for (const std::string_view piece : split(text, ",")) {
    const auto dash = piece.find('-', 1);
    const int first = parse_number(piece.substr(0, dash), 0, most);
    const bool single = dash == std::string_view::npos;
    ranges.push_back({first, single ? first : parse_number(piece.substr(dash + 1), first, most)});
  }
  if (ranges.empty()) throw Error("the list is empty", "write numbers and ranges, as in 0-3,8");
  return ranges;
}

std::vector<int> parse_cpus(std::string_view text) {
  std::vector<int> cpus;
  for (const RankRange& range : parse_ranges(text, limits::cpus_per_node - 1)) {
    for (int cpu = range.first; cpu <= range.last; ++cpu) cpus.push_back(cpu);
    if (cpus.size() > limits::cpus_per_node) {
      throw Error(fmt::format("the list has more than {} CPUs", limits::cpus_per_node));
    }
  }
  return cpus;
}

bool is_variable_name(std::string_view text) {
  const auto is_part = [](unsigned char c) { return c == '_' || std::isalnum(c) != 0; };
  return !text.empty() && text[0] > '9' && std::ranges::all_of(text, is_part);
}

Assignment cut_assignment(std::string_view text) {
  const auto sign = text.find('=');
  if (sign == std::string_view::npos) return {text, std::nullopt};
  return {text.substr(0, sign), text.substr(sign + 1)};
}

std::size_t match_keyword(std::string_view word, const std::vector<std::string_view>& keywords) {
  const std::string typed = lower(word);
  std::vector<std::size_t> begun;
  for (std::size_t index = 0; index < keywords.size() && !typed.empty(); ++index) {
    for (const std::string_view spelling : split(keywords[index], " ")) {
      if (spelling == typed) return index;
      if (spelling.starts_with(typed)) begun.push_back(index);
    }
  }
  if (begun.empty() || begun.front() != begun.back()) throw unknown_keyword(word, keywords);
  return begun.front();
}

Error unknown_keyword(std::string_view word, const std::vector<std::string_view>& keywords) {
  const auto usual =
      map_list(keywords, [](std::string_view all) { return all.substr(0, all.find(' ')); });
  const auto guess = nearest(word, usual);
  return Error(fmt::format("{} is not known here", shown(word)),
               fmt::format("{}the choices are {}",
                           guess ? fmt::format("did you mean {}? ", *guess) : std::string(),
                           fmt::join(usual, ", ")));
}

}  // namespace instep::cli
