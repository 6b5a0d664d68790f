#pragma once

#include "mpirun/cli/cli.h"

// The one place where a user's file becomes lines and words.
namespace instep::cli {

// `kind` names the file in the message if it is missing: "host file".
std::string read_required(const FileReader& read, const std::string& path, std::string_view kind);

// Visits each line that is neither blank nor a # comment, trimmed, with its origin ("hosts:3").
// Any line ending and a byte-order mark will do. An Error from `visit` gets the origin before it.
void for_each_line(const std::string& path, std::string_view text,
                   const std::function<void(std::string_view, const std::string&)>& visit);

// The line up to a # that starts a word outside quotes.
std::string_view without_comment(std::string_view line);

enum class Quotes { literal, group };

// The words before any comment. Nothing is expanded. A quote groups only where it starts a word or
// follows a sign, and has a partner, so an apostrophe stays what it is.
std::vector<std::string> words_of(std::string_view line, Quotes quotes);

// The text inside its quotes, if it has a pair around it.
std::string_view unquoted(std::string_view text);

// Parsing millions of items takes seconds, so these find input past a limit by counting alone.
// What they cannot see, the parsers refuse when they reach it.
void check_program_count(std::size_t programs);
void check_list_items(std::size_t items);

// A host list, or the text of a host file.
void check_size_of_hosts(std::string_view text);
void check_size_of_rank_file(std::string_view text);
void check_size_of_app_file(std::string_view text);

}  // namespace instep::cli
