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

// Words that must all be options. `origin` is empty for the command line.
std::vector<GivenOption> scan_options(Words words, const std::string& origin);

// mpirun_rsh [OPTIONS] [HOST...] [NAME=value...] PROGRAM
GivenSegment scan_rsh(Words words, const FileReader& read);

// Appends the segments between lone colons. One may have no program.
void scan_segments(Words words, const std::string& origin, const FileReader& read,
                   std::vector<GivenSegment>& segments);

}  // namespace instep::cli
