# Runs last in an install. Copies py-spy, and the libraries that the installed files load, from the
# conda `environment` to lib/instep, with their packages' licences. Each finds the others there.
cmake_minimum_required(VERSION 3.20)
set(prefix $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})
set(bundle ${prefix}/lib/instep/bundled)

file(REMOVE_RECURSE ${bundle})
set(py_spy ${prefix}/lib/instep/py-spy)
file(REMOVE ${py_spy})
file(GLOB installed ${prefix}/bin/instep ${prefix}/lib/instep/*)
file(GLOB plugins ${environment}/lib/pmix/*.so)
# py-spy finds its libraries only from its place in the environment, so it is copied afterwards.
file(GET_RUNTIME_DEPENDENCIES MODULES ${installed} ${plugins} ${environment}/bin/py-spy
     DIRECTORIES ${environment}/lib
     RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|m|pthread|rt|util)\\.so")

file(COPY ${environment}/bin/py-spy DESTINATION ${prefix}/lib/instep)

# Unlike RUNPATH, RPATH comes before the LD_LIBRARY_PATH that a user's modules set.
foreach(path ${installed} ${py_spy})
  execute_process(COMMAND patchelf --print-needed ${path} OUTPUT_VARIABLE needed ERROR_QUIET)
  if(needed)
    cmake_path(GET path PARENT_PATH directory)
    file(RELATIVE_PATH way ${directory} ${bundle}/lib)
    execute_process(COMMAND patchelf --force-rpath --set-rpath $ORIGIN/${way} ${path}
                    COMMAND_ERROR_IS_FATAL ANY)
  endif()
endforeach()

file(COPY ${plugins} DESTINATION ${bundle}/lib/pmix)
file(COPY ${environment}/share/pmix DESTINATION ${bundle}/share FILES_MATCHING PATTERN help-*)

function(copy_licences path)
  file(GLOB records ${environment}/conda-meta/*.json)
  foreach(record_file ${records})
    file(READ ${record_file} record)
    string(FIND "${record}" "\"${path}\"" position)
    if(position GREATER -1)
      string(JSON package GET "${record}" extracted_package_dir)
      cmake_path(GET package FILENAME release)
      set(licences ${package}/info/licenses)
      if(NOT EXISTS ${licences})
        set(licences ${package}/share/licenses)  # where GCC's packages have theirs
      endif()
      file(COPY ${licences}/ DESTINATION ${bundle}/licenses/${release})
    endif()
  endforeach()
endfunction()

foreach(library ${libraries})
  cmake_path(GET library FILENAME name)
  if(NOT EXISTS ${environment}/lib/${name})
    message(FATAL_ERROR "${library} is needed, and is not from ${environment}")
  endif()
  file(COPY ${environment}/lib/${name} DESTINATION ${bundle}/lib FOLLOW_SYMLINK_CHAIN)
  copy_licences(lib/${name})
endforeach()
copy_licences(bin/py-spy)
