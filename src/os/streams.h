#pragma once

#include "os/descriptor.h"

namespace instep::os {

// Opens /dev/null on any of the three standard descriptors that is closed, so that no pipe of ours
// takes its place.
void fill_standard_descriptors();

Descriptor open_null();

// A file with no name that holds `text`.
Descriptor memory_file(std::string_view text);

// For writing without blocking, with any missing directories made. Empty with errno set if it
// fails: ENXIO for a FIFO with no reader yet.
Descriptor open_output_file(const std::string& path, bool append);

// A terminal that passes bytes unchanged, which makes the child's stdio flush each line. A pipe if
// the node has no terminal left.
Link terminal_from_child();

// As write_some, for a descriptor that may block and that others share, so its flags are not ours
// to change. It waits a twentieth of a second at most.
std::optional<std::size_t> write_briefly(int descriptor, std::string_view bytes);

bool are_same_file(int first, int second);

// If it is a pipe, and the user's allowance has room.
void widen_pipe(int descriptor, int bytes);

// Whether it is our terminal, and we are in the background there.
bool is_background_terminal(int descriptor);

}  // namespace instep::os
