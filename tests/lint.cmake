# Most of clang-tidy's time goes to the standard library's headers, once for each file that it is
# given. So it gets all the code in a few files. They are never built.

# lint_together(NAME FILES TARGET...) deals the targets' sources out to that many files.
function(lint_together name files)
  set(sources)
  foreach(target ${ARGN})
    get_target_property(own ${target} SOURCES)
    get_target_property(directory ${target} SOURCE_DIR)
    foreach(source ${own})
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory})
      list(APPEND sources ${source})
    endforeach()
  endforeach()
  list(REMOVE_DUPLICATES sources)
  list(LENGTH sources count)
  math(EXPR batch "(${count} + ${files} - 1) / ${files}")
  add_library(lint_${name} OBJECT EXCLUDE_FROM_ALL ${sources})
  set_target_properties(lint_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${batch}
                        UNITY_BUILD_UNIQUE_ID FILE_ID)
  target_compile_definitions(lint_${name} PRIVATE main=FILE_ID)
  target_include_directories(lint_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  foreach(target ${ARGN})
    target_include_directories(lint_${name} PRIVATE $<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>)
    target_compile_definitions(lint_${name} PRIVATE $<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>)
  endforeach()
endfunction()

get_property(components GLOBAL PROPERTY instep_components)
list(TRANSFORM components PREPEND instep_)
get_directory_property(programs DIRECTORY ${PROJECT_SOURCE_DIR}/src BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM programs ${components})
list(FILTER unit_test_programs INCLUDE REGEX "_test$")

lint_together(components 2 ${components})
lint_together(programs 1 ${programs} fill_template many_agents)
lint_together(tests 2 ${unit_test_programs})
