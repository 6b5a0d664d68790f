#pragma once

#include <optional>
#include <string_view>

#include "diagnose/stacks/merge/stacks.h"

namespace instep::stacks {

// A linker's symbol as its source has it: C++ without types, and Fortran as module::procedure.
std::string readable_name(std::string_view symbol, bool is_fortran);

// Whose code a module is, by its base name.
enum class Owner { user, mpi, gpu, c_runtime, cxx_runtime, python };
Owner owner_of(std::string_view module);

// "MPI_Waitall", for the entry to that call from any language.
std::optional<std::string> mpi_call_of(const Frame& frame);

// Whether the frame is a call of CUDA, HIP or NCCL that blocks until the GPU has done its work.
bool waits_for_gpu(const Frame& frame);

// The kernel's letter for a process's state, in words.
std::string state_name(char letter);

}  // namespace instep::stacks
