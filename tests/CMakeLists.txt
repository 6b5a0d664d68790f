# Optimizing the tests' own code would take longer than running it.
add_compile_options(-O0)

add_subdirectory(unit)
get_directory_property(unit_test_programs DIRECTORY unit BUILDSYSTEM_TARGETS)
add_custom_target(unit_tests)
foreach(program ${unit_test_programs})
  add_dependencies(unit_tests ${program})
endforeach()

add_subdirectory(cluster)
add_subdirectory(docs)
if(INSTEP_FUZZ)
  add_subdirectory(fuzz)
endif()
