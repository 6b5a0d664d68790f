find_package(GTest REQUIRED)

# One program for each component of src/.
get_property(components GLOBAL PROPERTY instep_components)
foreach(component ${components})
  file(GLOB sources CONFIGURE_DEPENDS ${component}/*_test.cpp)
  if(sources)
    add_executable(${component}_test ${sources})
    target_link_libraries(${component}_test PRIVATE instep_${component} GTest::gmock_main)
    add_test(NAME unit.${component} COMMAND ${component}_test --gtest_brief=1)
    set_tests_properties(unit.${component} PROPERTIES TIMEOUT 300 LABELS unit)
  endif()
endforeach()

add_dependencies(agent_test hwloc_module)
add_dependencies(run_test tls_module)
add_dependencies(connect_test tls_module)
target_link_libraries(connect_test PRIVATE crypto ssl)
add_subdirectory(probe/specimens)
target_compile_definitions(explain_test PRIVATE DOCS_DIRECTORY="${PROJECT_SOURCE_DIR}/docs")

target_link_libraries(cli_test PRIVATE instep_settings)
target_compile_definitions(cli_test PRIVATE INSTEP_TEST_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}/cli")
target_compile_definitions(settings_test PRIVATE INSTEP_TEST_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}/settings")
target_compile_definitions(replay_test PRIVATE REPORTS="${CMAKE_CURRENT_SOURCE_DIR}/replay/reports")
target_compile_definitions(quirks_test PRIVATE TESTS_DIRECTORY="${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(plan_test PRIVATE instep_explain)

# Optimized, as users' programs are, and never instrumented.
foreach(specimen stack_specimen stripped_stack_specimen)
  add_executable(${specimen} unwind/specimen.cpp)
  target_compile_options(${specimen} PRIVATE -O2 -g -fno-sanitize=all)
  target_link_options(${specimen} PRIVATE -fno-sanitize=all)
  add_dependencies(unwind_test ${specimen})
endforeach()
target_link_options(stripped_stack_specimen PRIVATE -s)
target_compile_definitions(unwind_test PRIVATE SPECIMEN="$<TARGET_FILE:stack_specimen>"
                           STRIPPED_SPECIMEN="$<TARGET_FILE:stripped_stack_specimen>")
