#pragma once

#include "diagnose/stacks/merge/stacks.h"

// Cutting a stack down to what its program's author would call their own. Frames are outermost
// first.
namespace instep::stacks {

using Frames = std::vector<Frame>;

// Without what runs before main or a thread's function, and with each recursion as one frame.
Frames trimmed(Frames frames);

// Whether the frame is inside MPI, or is the call of it.
bool is_in_mpi(const Frame& frame);

// How many of the frames come before the call into MPI, a GPU's runtime or the C library.
std::size_t count_own_frames(const Frames& frames);

// A crash's frames, trimmed. Those of an uncaught C++ exception end where the program threw it.
Frames crash_frames(Frames frames);

// Also, such a call is its last frame, and Python's interpreter and pybind11 are one each.
Frames folded(Frames frames);

// The one folded stack that stands for a process: its main thread's, which comes first, unless
// only another thread is in MPI.
Frames representative_stack(const std::vector<Frames>& threads);

bool runs_python(const Frames& frames);

// A folded stack with the script's frames in place of the interpreter's.
Frames with_script(const Frames& frames, Frames script);

}  // namespace instep::stacks
