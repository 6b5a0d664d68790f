#pragma once

#include <vector>

#include "model/stacks.h"

// Cutting a stack down to what its program's author would call their own. Frames are outermost
// first.
namespace instep::stacks {

using Frames = std::vector<Frame>;

// Without what runs before main or a thread's function, and with each recursion as one frame.
Frames trimmed(Frames frames);

// Also, a call into MPI or the C library is its last frame, and Python's interpreter is one.
Frames folded(Frames frames);

// The one folded stack that stands for a process: its main thread's, which comes first, unless
// only another thread is in MPI.
Frames telling_stack(const std::vector<Frames>& threads);

bool runs_python(const Frames& frames);

// A folded stack with the script's frames in place of the interpreter's.
Frames with_script(const Frames& frames, Frames script);

}  // namespace instep::stacks
