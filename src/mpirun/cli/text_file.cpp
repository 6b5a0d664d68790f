#include "mpirun/cli/text_file.h"

#include "mpirun/cli/values.h"

namespace instep::cli {
namespace {

bool is_blank(char c) { return contains(blanks, c); }

// Where the quote that opens at `at` closes, if one does.
std::size_t closing_quote(std::string_view line, std::size_t at) {
  const bool opens = (line[at] == '"' || line[at] == '\'') &&
                     (at == 0 || is_blank(line[at - 1]) || line[at - 1] == '=');
  return opens ? line.find(line[at], at + 1) : std::string_view::npos;
}

}  // namespace

std::string read_required(const FileReader& read, const std::string& path, std::string_view kind) {
  auto text = read(path);
  if (!text) throw LocatedError(fmt::format("the {} {} does not exist", kind, shown(path)));
  return std::move(*text);
}

void for_each_line(const std::string& path, std::string_view text,
                   const std::function<void(std::string_view, const std::string&)>& visit) {
  if (contains(text, '\0')) {
    throw LocatedError(fmt::format("{} has NUL bytes: it is binary, or UTF-16", shown(path)),
                       "save it as plain text, in UTF-8");
  }
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  for (int number = 1; !text.empty(); ++number) {
    // Files that were joined with cat have a mark on later lines too.
    if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
    const auto end = static_cast<std::size_t>(
        std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin());
    const std::string_view line = trim(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
    if (line.empty() || line[0] == '#') continue;
    const std::string origin = path + ":" + std::to_string(number);
    locating_errors([&] { return origin; }, [&] { visit(line, origin); });
  }
}

std::string_view without_comment(std::string_view line) {
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (line[at] == '#' && (at == 0 || is_blank(line[at - 1]))) return trim(line.substr(0, at));
    if (const auto end = closing_quote(line, at); end != std::string_view::npos) at = end;
  }
  return line;
}

std::vector<std::string> words_of(std::string_view line, Quotes quotes) {
  line = without_comment(line);
  std::vector<std::string> words;
  for (std::size_t at = 0; at < line.size(); ++at) {
    if (is_blank(line[at])) continue;
    if (at == 0 || is_blank(line[at - 1])) words.emplace_back();
    const auto end = quotes == Quotes::group ? closing_quote(line, at) : std::string_view::npos;
    if (end == std::string_view::npos) {
      words.back() += line[at];
    } else {
      words.back() += line.substr(at + 1, end - at - 1);
      at = end;
    }
  }
  return words;
}

std::string_view unquoted(std::string_view text) {
  const bool quoted = !text.empty() && closing_quote(text, 0) == text.size() - 1;
  return quoted ? text.substr(1, text.size() - 2) : text;
}

}  // namespace instep::cli
