# Small ELF files for the library probe to read, laid out like installs. None is ever run.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_C_VISIBILITY_PRESET default)

# specimen(TARGET FILE [DEFINE ...] [NEEDS TARGET...] [TAG RPATH|RUNPATH])
function(specimen target file)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "TAG" "DEFINE;NEEDS")
  cmake_path(GET file PARENT_PATH directory)
  cmake_path(GET file FILENAME name)
  if(name MATCHES "\\.so")
    add_library(specimen_${target} SHARED specimen.c)
  else()
    add_executable(specimen_${target} specimen.c)
  endif()
  set_target_properties(specimen_${target} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${name}
                        LIBRARY_OUTPUT_DIRECTORY ${directory} RUNTIME_OUTPUT_DIRECTORY ${directory})
  target_compile_definitions(specimen_${target} PRIVATE ${arg_DEFINE})
  list(TRANSFORM arg_NEEDS PREPEND specimen_)
  target_link_libraries(specimen_${target} PRIVATE ${arg_NEEDS})
  target_link_options(specimen_${target} PRIVATE LINKER:--no-as-needed,--no-gc-sections)
  if(arg_TAG)
    set_target_properties(specimen_${target} PROPERTIES
                          INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../../mpich/lib")
    target_link_options(specimen_${target} PRIVATE
                        LINKER:--$<IF:$<STREQUAL:${arg_TAG},RPATH>,disable,enable>-new-dtags)
  endif()
  add_dependencies(probe_test specimen_${target})
endfunction()

# The two MPIs share a soname that no installed one has.
specimen(mpich mpich/lib/libmpi.so.999 DEFINE MPICH="4.3.2")
specimen(openmpi openmpi/lib/libmpi.so.999 DEFINE OPENMPI="5.0.8")
specimen(hydra mpich/bin/mpiexec.hydra)
specimen(mpirun openmpi/bin/mpirun)
specimen(fortran apps/lib/libmpifort.so.999 DEFINE SPAWNS NEEDS mpich)
specimen(solver apps/lib/libsolver.so DEFINE SPAWNS NEEDS mpich)
specimen(plugin slurm/mpi_pmix_v4.so DEFINE OPENS="libpmix.so.999")

specimen(serial apps/bin/serial)
specimen(bare apps/bin/bare NEEDS mpich)
specimen(rpath apps/bin/rpath NEEDS mpich TAG RPATH)
specimen(runpath apps/bin/runpath NEEDS mpich TAG RUNPATH)
specimen(spawner apps/bin/spawner DEFINE SPAWNS NEEDS mpich TAG RPATH)
specimen(in_fortran apps/bin/in_fortran NEEDS fortran TAG RPATH)
specimen(solver_rpath apps/bin/solver_rpath NEEDS solver TAG RPATH)
specimen(solver_runpath apps/bin/solver_runpath NEEDS solver TAG RUNPATH)
specimen(linked_in apps/bin/linked_in DEFINE MPICH="4.0.2")

target_compile_definitions(probe_test PRIVATE SPECIMENS="${CMAKE_CURRENT_BINARY_DIR}")
