#pragma once

#include <cstddef>
#include <string_view>

// Parsing millions of items takes seconds, so input past a limit is found first, by counting alone.
// A count is never too high: what these cannot see, the parsers refuse when they reach it.
namespace instep::cli {

void check_program_count(std::size_t programs);
void check_list_items(std::size_t items);

// A host list, or the text of a host file.
void check_size_of_hosts(std::string_view text);
void check_size_of_rank_file(std::string_view text);
void check_size_of_app_file(std::string_view text);

}  // namespace instep::cli
