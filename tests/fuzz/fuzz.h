#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "model/error.h"

// Each program defines this.
void exercise(std::string_view input);

inline void require(bool condition) {
  if (!condition) std::abort();
}

extern "C" __attribute__((visibility("default"))) int LLVMFuzzerTestOneInput(
    const std::uint8_t* data, std::size_t size) {
  try {
    exercise({reinterpret_cast<const char*>(data), size});
  } catch (const instep::Error& error) {
    require(*error.what() != '\0');
  }
  return 0;
}
