#include "slurm/hostlist.h"

#include <cctype>
#include <charconv>

#include "model/error.h"
#include "model/limits.h"
#include "model/lists.h"
#include "model/text.h"

namespace instep::slurm {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::size_t most_digits = 18;

struct NumberRange {
  long long first;
  long long last;
  std::size_t width;
};

// Literal text, then the numbers of one bracket if there is one.
struct NamePart {
  std::string_view text;
  std::vector<NumberRange> ranges;
};

Error malformed(std::string_view text, std::string_view kind, std::string_view fault) {
  constexpr std::size_t shown = 60;
  const std::string start = std::string(text.substr(0, shown)) + (text.size() > shown ? "..." : "");
  return Error(quote(start).append(" is not a ").append(kind).append(": ").append(fault));
}

std::string too_many_nodes() { return "it is past the limit of " + counted(limits::nodes, "node"); }

std::string padded(long long number, std::size_t width) {
  return fmt::format("{:0{}}", number, width);
}

bool is_number(std::string_view text) {
  return !text.empty() && text.size() <= most_digits &&
         text.find_first_not_of(digits) == std::string_view::npos;
}

class HostlistReader {
 public:
  explicit HostlistReader(std::string_view list) : list_(list), rest_(list) {}

  // Reads the next comma-separated item, and counts its names.
  bool next(std::vector<NamePart>& parts) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(", \t\r\n"), rest_.size()));
    if (rest_.empty()) return false;
    parts.clear();
    long long names = 1;
    std::size_t length = 0;
    do {
      parts.push_back({take_text(), take_bracket()});
      long long choices = 0;
      std::size_t widest = 0;
      for (const NumberRange& range : parts.back().ranges) {
        choices += range.last - range.first + 1;
        widest = std::max(widest, padded(range.last, range.width).size());
        if (choices > limits::nodes) fail(too_many_nodes());
      }
      names *= std::max(choices, 1LL);
      length += parts.back().text.size() + widest;
      if (total_ + names > limits::nodes) fail(too_many_nodes());
      if (length > limits::host_name_bytes) fail("a name is too long");
    } while (!parts.back().ranges.empty());
    total_ += names;
    return true;
  }

  long long total() const { return total_; }

 private:
  [[noreturn]] void fail(std::string_view fault) const {
    throw malformed(list_, "host list", fault);
  }

  std::string_view take_text() {
    const std::string_view text = rest_.substr(0, rest_.find_first_of("[, \t\r\n"));
    rest_.remove_prefix(text.size());
    for (const char c : text) {
      if (c == ']') fail("a bracket is not opened");
      if (std::isgraph(static_cast<unsigned char>(c)) == 0 || c == '/') {
        fail("a name has a character that no host name has");
      }
    }
    return text;
  }

  std::vector<NumberRange> take_bracket() {
    if (!rest_.starts_with('[')) return {};
    const auto end = rest_.find(']');
    if (end == std::string_view::npos) fail("a bracket is not closed");
    std::vector<NumberRange> ranges;
    for (const std::string_view item : split(rest_.substr(1, end - 1), ",")) {
      const auto dash = item.find('-');
      const std::string_view first = item.substr(0, dash);
      const std::string_view last = dash == std::string_view::npos ? first : item.substr(dash + 1);
      if (!is_number(first) || !is_number(last))
        fail("a bracket holds something other than numbers");
      ranges.push_back({*to_integer(first), *to_integer(last), first.size()});
      if (ranges.back().last < ranges.back().first) fail("a range runs backwards");
    }
    if (ranges.empty()) fail("a bracket is empty");
    rest_.remove_prefix(end + 1);
    return ranges;
  }

  std::string_view list_;
  std::string_view rest_;
  long long total_ = 0;
};

void visit_names(const std::vector<NamePart>& parts, std::size_t index, std::string& name,
                 const std::function<void(std::string_view)>& visit) {
  const std::size_t stem = name.append(parts[index].text).size();
  for (const NumberRange& range : parts[index].ranges) {
    for (long long number = range.first; number <= range.last; ++number) {
      char text[most_digits];
      const std::size_t size = std::to_chars(text, text + most_digits, number).ptr - text;
      name.append(range.width - std::min(range.width, size), '0').append(text, size);
      visit_names(parts, index + 1, name, visit);
      name.resize(stem);
    }
  }
  if (parts[index].ranges.empty()) visit(name);
}

// "n012" as "n" and "012". A name that does not end in a usable number is all stem.
std::pair<std::string_view, std::string_view> stem_and_number(std::string_view name) {
  const std::size_t stem = name.find_last_not_of(digits) + 1;
  if (!is_number(name.substr(stem))) return {name, {}};
  return {name.substr(0, stem), name.substr(stem)};
}

}  // namespace

std::size_t count_hostlist(std::string_view list) {
  std::vector<NamePart> parts;
  HostlistReader counter(list);
  while (counter.next(parts)) continue;
  return counter.total();
}

void for_each_in_hostlist(std::string_view list,
                          const std::function<void(std::string_view)>& visit) {
  std::vector<NamePart> parts;
  for (HostlistReader reader(list); reader.next(parts);) {
    std::string name;
    visit_names(parts, 0, name, visit);
  }
}

std::vector<std::string> expand_hostlist(std::string_view list) {
  std::vector<std::string> names;
  names.reserve(count_hostlist(list));
  for_each_in_hostlist(list, [&](std::string_view name) { names.emplace_back(name); });
  return names;
}

std::string compress_hostlist(const std::vector<std::string>& names) {
  std::string list;
  for (std::size_t next = 0; next < names.size();) {
    const std::size_t start = next;
    const std::string_view stem = stem_and_number(names[start]).first;
    const auto number_at = [&](std::size_t index) {
      const auto parts = index < names.size() ? stem_and_number(names[index]) : stem_and_number({});
      return parts.first == stem ? parts.second : std::string_view();
    };
    std::string ranges;
    while (!number_at(next).empty()) {
      const std::string_view first = number_at(next);
      const std::size_t range_start = next++;
      for (long long n = *to_integer(first) + 1; number_at(next) == padded(n, first.size()); ++n)
        ++next;
      ranges.append(ranges.empty() ? "" : ",").append(first);
      if (next - range_start > 1) ranges.append("-").append(number_at(next - 1));
    }
    next = std::max(next, start + 1);
    list += list.empty() ? "" : ",";
    list +=
        next - start == 1 ? names[start] : std::string(stem).append("[").append(ranges).append("]");
  }
  return list;
}

std::vector<int> expand_counts(std::string_view counts) {
  std::vector<int> values;
  for (const std::string_view item : split(counts, ",")) {
    const auto mark = item.ends_with(')') ? item.find("(x") : std::string_view::npos;
    const auto value = to_integer(item.substr(0, mark));
    const auto times = mark == std::string_view::npos
                           ? 1
                           : to_integer(item.substr(mark + 2, item.size() - mark - 3));
    const auto fail = [&](const std::string& fault) {
      throw malformed(counts, "list of counts", fault);
    };
    if (!value || !times || *value < 0 || *times < 1) fail("it should look like 4(x2),2");
    if (*value > limits::cpus_per_node) {
      fail("it is past the limit of " + std::to_string(limits::cpus_per_node) + " on a node");
    }
    if (*times > limits::nodes - static_cast<long long>(values.size())) fail(too_many_nodes());
    values.insert(values.end(), *times, static_cast<int>(*value));
  }
  return values;
}

std::string compress_counts(const std::vector<int>& counts) {
  std::string text;
  for (auto first = counts.begin(); first != counts.end();) {
    const auto end = std::find_if(first, counts.end(), [&](int count) { return count != *first; });
    text.append(text.empty() ? "" : ",").append(std::to_string(*first));
    if (end - first > 1) text.append("(x").append(std::to_string(end - first)).append(")");
    first = end;
  }
  return text;
}

}  // namespace instep::slurm
