find_package(GTest REQUIRED)
include(GoogleTest)

# One program for each component of src/.
foreach(component model cli slurm mpi env place pmi pmix plan os launch app)
  file(GLOB sources CONFIGURE_DEPENDS ${component}/*_test.cpp)
  if(sources)
    add_executable(${component}_test ${sources})
    target_link_libraries(${component}_test PRIVATE instep_${component} GTest::gmock_main)
    gtest_discover_tests(${component}_test DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 60 LABELS unit)
  endif()
endforeach()

add_dependencies(launch_test hwloc_module)
add_subdirectory(app/specimens)
target_compile_definitions(plan_test PRIVATE DOCS_DIRECTORY="${PROJECT_SOURCE_DIR}/docs")

target_compile_definitions(cli_test PRIVATE INSTEP_TEST_DIRECTORY="${CMAKE_CURRENT_SOURCE_DIR}/cli")
