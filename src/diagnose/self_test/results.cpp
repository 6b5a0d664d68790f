#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "diagnose/self_test/self_test.h"
#include "model/text.h"

namespace instep::self_test {
namespace {

std::string text_of(const Mark& mark) {
  constexpr const char* words[] = {"ok", "FAILED", "skipped"};
  return words[static_cast<int>(mark.kind)] + (": " + mark.detail);
}

// In ASCII, since a rank's bytes need not be UTF-8.
std::string escaped(std::string_view raw) {
  std::string text = printable(raw);
  std::ranges::replace_if(
      text, [](unsigned char c) { return c > 126; }, '?');
  for (const auto& [sign, entity] :
       {std::pair{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}})
    boost::replace_all(text, sign, entity);
  return text;
}

}  // namespace

std::string table_of(const std::vector<Row>& rows, std::string_view their_name) {
  std::size_t width = 0;
  for (const Row& row : rows) width = std::max(width, text_of(row.ours).size());
  std::string table = fmt::format("{:<14}{:<{}}  {}\n", "check", "instep", width, their_name);
  std::string messages;
  for (const Row& row : rows) {
    table += fmt::format("{:<14}{:<{}}  {}{}\n", row.name, text_of(row.ours), width,
                         text_of(row.theirs), row.is_worse() ? "  <-- worse" : "");
    if (row.ours.kind == Mark::Kind::failed && !row.messages.empty() &&
        !contains(messages, row.messages)) {
      messages += "\nunder instep, for " + row.name + ":\n" + row.messages;
    }
  }
  return printable(table + messages);
}

std::string junit_of(const std::vector<Row>& rows) {
  std::string cases;
  int failures = 0;
  int skipped = 0;
  for (const Row& row : rows) {
    const std::string both = escaped("instep: " + text_of(row.ours) +
                                     "; the library's launcher: " + text_of(row.theirs));
    cases += fmt::format("  <testcase classname=\"instep\" name=\"{}\">", escaped(row.name));
    if (row.is_worse()) {
      ++failures;
      cases += fmt::format("<failure message=\"{}\">{}</failure>", both, escaped(row.messages));
    } else if (row.ours.kind != Mark::Kind::passed) {
      ++skipped;
      cases += fmt::format("<skipped message=\"{}\"/>", both);
    }
    cases += fmt::format("<system-out>{}</system-out></testcase>\n", both);
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      "<testsuite name=\"instep\" tests=\"{}\" failures=\"{}\" errors=\"0\" "
      "skipped=\"{}\">\n{}</testsuite>\n",
      rows.size(), failures, skipped, cases);
}

}  // namespace instep::self_test
