#pragma once

#include <string>
#include <vector>

namespace instep::mpirun {

// Prints what the lines of the site's record add up to. They are in these files and folders, or
// with none on standard input, among any other text.
int summarize_record(std::vector<std::string> paths);

}  // namespace instep::mpirun
