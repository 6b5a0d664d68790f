# Fills the templates of the manual and of the completions from the program's own tables.
add_executable(fill_template fill_template.cpp)
target_compile_options(fill_template PRIVATE -O0)
target_link_libraries(fill_template PRIVATE instep_settings instep_env)

# Makes each path under share/ from the template, in the build tree and in the install.
function(add_filled_template template)
  list(TRANSFORM ARGN PREPEND ${PROJECT_BINARY_DIR}/share/ OUTPUT_VARIABLE outputs)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${template})
  add_custom_command(OUTPUT ${outputs} COMMAND fill_template ${source} ${outputs}
                     DEPENDS fill_template ${source} COMMENT "Filling ${template}" VERBATIM)
  string(MAKE_C_IDENTIFIER fill_${template} target)
  add_custom_target(${target} DEPENDS ${outputs})
  add_dependencies(documents ${target})
  foreach(path ${ARGN})
    cmake_path(GET path PARENT_PATH directory)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/${directory})
    install(FILES ${PROJECT_BINARY_DIR}/share/${path} DESTINATION share/${directory})
  endforeach()
endfunction()
add_custom_target(documents ALL)

# Only the module puts share/instep/man on MANPATH, so an MPI's own pages are never overwritten.
add_filled_template(mpirun.1.in man/man1/instep-mpirun.1 instep/man/man1/mpirun.1
                    instep/man/man1/mpiexec.1)
add_filled_template(instep.1.in man/man1/instep.1)
add_filled_template(instep.conf.5.in man/man5/instep.conf.5)
add_filled_template(instep-launch.7.in man/man7/instep-launch.7)
add_filled_template(instep-options.7.in man/man7/instep-options.7)

# The manual points to these. The guides link to SECURITY.md in the folder above theirs.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/instep)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
              ${PROJECT_SOURCE_DIR}/CONTRIBUTING.md ${PROJECT_SOURCE_DIR}/SECURITY.md
        DESTINATION share/doc/instep)
