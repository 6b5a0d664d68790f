#pragma once

#include <span>

#include "mpirun/cli/cli.h"

// Cuts words into options and programs, by the option table's arities alone.
namespace instep::cli {

using Words = std::span<const std::string>;

// Scanning takes the loose spellings of every launcher. Throws Error if this one is another's.
void check_spelling(const GivenOption& given, Dialect dialect);

// A stretch of a line, as it was typed.
struct LinePart {
  Words words;
  bool is_option = false;  // else a program, with all up to the next colon
  GivenOption given;       // its `option` is null unless this is one that can be read
};

// Unlike scan(), it takes any line, and reads no file.
std::vector<LinePart> cut_line(std::string_view called_as, Words words);

// Takes the options off the front of `words`. `origin` is empty for the command line.
std::vector<GivenOption> take_options(Words& words, const std::string& origin,
                                      bool is_mpirun_rsh = false);

// The same, where nothing else may follow.
std::vector<GivenOption> scan_options(Words words, const std::string& origin);

// Takes NAME=value words off the front, as options that set them.
void take_assignments(Words& words, const std::string& origin, const FileReader& read,
                      std::vector<GivenOption>& options);

// Appends the segments between lone colons. One may have no program.
void scan_segments(Words words, const std::string& origin, const FileReader& read,
                   std::vector<GivenSegment>& segments);

}  // namespace instep::cli
