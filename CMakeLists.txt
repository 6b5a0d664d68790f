cmake_minimum_required(VERSION 3.20)
project(instep VERSION 2.0.0 DESCRIPTION "A drop-in mpirun for Slurm clusters" LANGUAGES C CXX)

option(BUILD_TESTING "Build the tests" ON)
option(INSTEP_WERROR "Treat warnings as errors" OFF)
option(INSTEP_SHARED_FMT "Link the shared fmt library, which makes the build much shorter" OFF)
option(INSTEP_FUZZ "Build the libFuzzer programs, with clang and sanitizers" OFF)
option(CMAKE_UNITY_BUILD "Compile files in batches, so that Boost's headers are parsed seldom" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${INSTEP_WERROR}>:-Werror> -ffunction-sections -fdata-sections)
# -O3 gains nothing here, and takes longer to build.
add_compile_options($<$<CONFIG:Release>:-O2>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 sees an overlap in every "literal" + std::string (its bug 105329).
  add_compile_options(-Wno-restrict)
endif()
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
# Before glibc 2.34 these are libraries of their own.
string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lrt -lpthread")
if(INSTEP_FUZZ)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=fuzzer-no-link,address,undefined;-fno-sanitize-recover=all>")
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options("$<$<LINK_LANGUAGE:CXX>:-fsanitize=address,undefined>")
endif()

add_subdirectory(src)
add_subdirectory(shims)
add_subdirectory(man)
add_subdirectory(completions)

include(cmake/packaging.cmake)

add_executable(many_agents EXCLUDE_FROM_ALL tests/bench/many_agents.cpp)
target_link_libraries(many_agents PRIVATE instep_run)
set_target_properties(many_agents PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bench)
add_dependencies(many_agents tls_module)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
