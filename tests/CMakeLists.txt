# Optimizing the tests' own code would take longer than running it.
add_compile_options(-O0)

option(INSTEP_UNIT_TESTS "Build the unit tests, which need GoogleTest" ON)
if(INSTEP_UNIT_TESTS)
  add_subdirectory(unit)
  get_directory_property(unit_test_programs DIRECTORY unit BUILDSYSTEM_TARGETS)
  add_custom_target(unit_tests)
  add_dependencies(unit_tests ${unit_test_programs})
endif()

# With the fuzzers' instruments in it, a launch would be too slow for the other tests.
if(INSTEP_FUZZ)
  add_subdirectory(fuzz)
  include(precompiled_headers.cmake)
else()
  add_subdirectory(cluster)
  add_subdirectory(docs)
endif()

option(INSTEP_LINT "List all the code in a few large files, for clang-tidy" OFF)
if(INSTEP_LINT)
  include(lint.cmake)
endif()
