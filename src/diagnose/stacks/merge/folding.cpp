#include "diagnose/stacks/merge/folding.h"

#include <algorithm>

#include "diagnose/stacks/merge/names.h"
#include "model/text.h"

namespace instep::stacks {
namespace {

template <Owner owner>
bool belongs_to(const Frame& frame) {
  return owner_of(frame.module) == owner;
}

// A runtime that is linked statically is known by its calls' names alone.
bool is_gpu_call(const Frame& frame) {
  const std::string_view name = frame.function;
  return std::ranges::any_of(split("cuda cu hip nccl", " "), [&](std::string_view prefix) {
    return name.starts_with(prefix) && name.size() > prefix.size() &&
           std::isupper(name[prefix.size()]) != 0 &&
           (prefix != "cu" || belongs_to<Owner::gpu>(frame));
  });
}

// The frame in which the program calls CUDA, HIP or NCCL, or the end.
Frames::const_iterator gpu_entry(const Frames& frames) {
  const auto inside = std::ranges::find_if(frames, belongs_to<Owner::gpu>);
  if (inside == frames.end()) return inside;
  // A user's own function may have such a name too, but has a source file.
  return std::find_if(frames.begin(), inside,
                      [](const Frame& frame) { return is_gpu_call(frame) && frame.file.empty(); });
}

void fold_gpu(Frames& frames) {
  const auto entry = gpu_entry(frames);
  if (entry == frames.end()) return;
  const auto call = std::find_if(entry, frames.cend(), is_gpu_call);
  const auto inside = std::find_if(entry, frames.cend(), belongs_to<Owner::gpu>);
  Frame folded_call{.function = call == frames.end() ? "(in the GPU's runtime)" : call->function,
                    .module = inside->module};
  frames.erase(entry, frames.end());
  frames.push_back(std::move(folded_call));
}

void fold_pybind11(Frames& frames) {
  const Frame binding{.function = "(pybind11)"};
  std::ranges::replace_if(
      frames, [](const Frame& frame) { return frame.function.starts_with("pybind11::"); }, binding);
  frames.erase(
      std::unique(frames.begin(), frames.end(),
                  [&](const Frame& a, const Frame& b) { return a == binding && b == binding; }),
      frames.end());
}

void drop_startup(Frames& frames) {
  auto first = std::ranges::find(frames, "main", &Frame::function);
  if (first == frames.end() && frames.size() > 2) {
    // A stripped program's _start comes before the C library's frames; a thread starts with them.
    const bool has_start = frames[1].function.starts_with("__libc_start");
    first =
        std::find_if_not(frames.begin() + has_start, frames.end(), belongs_to<Owner::c_runtime>);
  }
  if (first == frames.end()) return;
  // Fortran's main program is called by a main that the compiler wrote.
  if (first + 1 != frames.end() && first[1].function == "MAIN") ++first;
  frames.erase(frames.begin(), first);
}

void fold_mpi(Frames& frames) {
  const auto entry = std::ranges::find_if(frames, is_in_mpi);
  if (entry == frames.end()) return;
  // After a tail call the entry point's frame is gone, and only the library is known.
  Frame call{.module = entry->module};
  for (auto at = entry; at != frames.end() && call.function.empty(); ++at)
    call.function = mpi_call_of(*at).value_or("");
  if (call.function.empty()) call.function = "(in MPI)";
  *entry = std::move(call);
  frames.erase(entry + 1, frames.end());
}

void fold_c_runtime(Frames& frames) {
  const auto entry =
      std::find_if_not(frames.rbegin(), frames.rend(), belongs_to<Owner::c_runtime>).base();
  if (entry == frames.end()) return;
  const auto named =
      std::find_if(entry, frames.end(), [](const Frame& f) { return !f.function.empty(); });
  Frame call{.function = named == frames.end() ? "(in the C library)" : named->function,
             .module = entry->module};
  for (const std::string_view prefix : {"__libc_", "_IO_", "__"}) {
    if (call.function.starts_with(prefix)) call.function.erase(0, prefix.size());
  }
  *entry = std::move(call);
  frames.erase(entry + 1, frames.end());
}

void fold_python(Frames& frames) {
  const auto first = std::ranges::find_if(frames, belongs_to<Owner::python>);
  if (first == frames.end()) return;
  const auto end = std::find_if(frames.rbegin(), frames.rend(), belongs_to<Owner::python>).base();
  *first = {.function = "(Python)", .module = "python"};
  frames.erase(first + 1, end);
}

void fold_recursion(Frames& frames) {
  Frames kept;
  for (Frame& frame : frames) {
    frame.recursive = !kept.empty() && kept.back().recursive;
    const bool repeats = !kept.empty() && kept.back() == frame;
    if (!repeats) kept.push_back(std::move(frame));
    kept.back().recursive = repeats;
  }
  frames = std::move(kept);
}

}  // namespace

Frames trimmed(Frames frames) {
  drop_startup(frames);
  fold_recursion(frames);
  return frames;
}

bool is_in_mpi(const Frame& frame) { return belongs_to<Owner::mpi>(frame) || mpi_call_of(frame); }

std::size_t count_own_frames(const Frames& frames) {
  return std::min({std::ranges::find_if(frames, is_in_mpi), gpu_entry(frames),
                   std::find_if_not(frames.rbegin(), frames.rend(), belongs_to<Owner::c_runtime>)
                       .base()}) -
         frames.begin();
}

Frames crash_frames(Frames frames) {
  frames = trimmed(std::move(frames));
  auto end = std::ranges::find_if(frames, [](const Frame& frame) {
    return is_among(
        frame.function,
        "__cxa_throw __cxa_rethrow __cxa_call_terminate std::terminate std::rethrow_exception");
  });
  if (end == frames.end()) return frames;
  while (end != frames.begin() &&
         (belongs_to<Owner::cxx_runtime>(end[-1]) || end[-1].function.starts_with("std::")))
    --end;
  if (end != frames.begin()) frames.erase(end, frames.end());
  return frames;
}

Frames folded(Frames frames) {
  frames = trimmed(std::move(frames));
  fold_mpi(frames);
  fold_gpu(frames);
  fold_c_runtime(frames);
  fold_python(frames);
  fold_pybind11(frames);
  return frames;
}

Frames representative_stack(const std::vector<Frames>& threads) {
  for (const Frames& thread : threads) {
    Frames frames = folded(thread);
    // The library's own progress threads make no call.
    if (!frames.empty() && (&thread == threads.data() ? is_in_mpi(frames.back())
                                                      : mpi_call_of(frames.back()).has_value())) {
      return frames;
    }
  }
  return threads.empty() ? Frames() : folded(threads.front());
}

bool runs_python(const Frames& frames) {
  return std::ranges::any_of(frames, belongs_to<Owner::python>);
}

Frames with_script(const Frames& frames, Frames script) {
  const auto interpreter = std::ranges::find_if(frames, belongs_to<Owner::python>);
  if (script.empty() || interpreter == frames.end()) return frames;
  fold_recursion(script);
  script.insert(script.begin(), frames.begin(), interpreter);
  script.insert(script.end(), interpreter + 1, frames.end());
  return script;
}

}  // namespace instep::stacks
