# Shortens the sanitized build, in which the same headers would be most of every file's time.
set(common <algorithm> <chrono> <deque> <filesystem> <functional> <map> <memory> <optional> <set>
           <string> <variant> <vector> <fmt/format.h>)

# share_headers(NAME KIND TARGETS HEADER...), where KIND is that of the targets.
function(share_headers name kind targets)
  set(empty ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  file(CONFIGURE OUTPUT ${empty} CONTENT "int main() {}\n")
  cmake_language(CALL add_${kind} ${name} EXCLUDE_FROM_ALL ${empty})
  target_link_libraries(${name} PRIVATE instep_model)
  target_precompile_headers(${name} PRIVATE ${ARGN})
  foreach(target ${targets})
    target_precompile_headers(${target} REUSE_FROM ${name})
  endforeach()
endfunction()

get_property(components GLOBAL PROPERTY instep_components)
list(TRANSFORM components PREPEND instep_)
list(REMOVE_ITEM components instep_model)
share_headers(component_headers library "${components}" ${common})
list(FILTER unit_test_programs INCLUDE REGEX "_test$")
share_headers(test_headers executable "${unit_test_programs}" ${common} <gmock/gmock.h>)
target_compile_definitions(test_headers PRIVATE GTEST_HAS_PTHREAD=1)
# Only the code under test needs the fuzzers' instruments.
foreach(target test_headers ${unit_test_programs})
  target_compile_options(${target} PRIVATE -fno-sanitize=fuzzer-no-link)
endforeach()
