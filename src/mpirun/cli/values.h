#pragma once

#include "mpirun/cli/cli.h"

// The small grammars that options, variables and files share. An Error from here says what is
// wrong with the value; the caller adds where the value came from.
namespace instep::cli {

// A user's text inside a message: quoted, cut short, and with control characters made visible.
std::string shown(std::string_view text);

// The candidate that `word` is most likely a misspelling of, ignoring case and leading dashes.
std::optional<std::string_view> nearest(std::string_view word,
                                        const std::vector<std::string_view>& candidates);

int parse_number(std::string_view text, int least, int most);

// The part of `text` that atoi would read, as the launchers do: "4" of "+4.0". All of it if none.
std::string_view leading_number(std::string_view text);

bool parse_truth(std::string_view text);

// In seconds. It takes a number of those, "90s", "1.5h", "1h30m", and Slurm's [DAYS-]HH:MM:SS.
int parse_duration(std::string_view text);
// A duration, where zero and less mean no limit.
std::optional<int> parse_time_limit(std::string_view text);

// "0-3,8", with no number above `most`.
std::vector<RankRange> parse_ranges(std::string_view text, int most);
std::vector<int> parse_cpus(std::string_view text);

bool is_variable_name(std::string_view text);

// "name=value" cut at its first sign.
struct Assignment {
  std::string_view name;
  std::optional<std::string_view> value;
};
Assignment cut_assignment(std::string_view text);

// A word of a closed set. `spellings` has the usual one first and its aliases after it.
template <typename Meaning>
struct Keyword {
  std::string_view spellings;
  Meaning meaning;
};

// The position of the keyword that `word` is, in any case, or else of the only one that it begins.
std::size_t match_keyword(std::string_view word, const std::vector<std::string_view>& keywords);
Error unknown_keyword(std::string_view word, const std::vector<std::string_view>& keywords);

template <typename Meaning, std::size_t count>
Meaning parse_keyword(std::string_view word, const Keyword<Meaning> (&keywords)[count]) {
  return keywords[match_keyword(word, map_list(keywords, &Keyword<Meaning>::spellings))].meaning;
}

// An Error that already says where the fault is.
class LocatedError : public Error {
 public:
  using Error::Error;
};

// Runs `work`, and puts `place()` before the text of an Error that has no place yet.
template <typename Place, typename Work>
void locating_errors(Place place, Work work) {
  try {
    work();
  } catch (const LocatedError&) {
    throw;
  } catch (const NeedsLauncher&) {
    throw;
  } catch (const Error& error) {
    throw LocatedError(place() + ": " + error.what(), error.advice(), error.status());
  }
}

}  // namespace instep::cli
