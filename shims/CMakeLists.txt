# The launcher names live in a directory of their own, which the module puts on PATH. So they never
# overwrite an MPI's launcher, and CMake's FindMPI finds no compiler wrapper beside them.
set(shim_directory ${PROJECT_BINARY_DIR}/libexec/instep)
file(MAKE_DIRECTORY ${shim_directory})
foreach(name mpirun mpiexec mpiexec.hydra orterun prterun mpirun_rsh
             mpirun.openmpi mpiexec.openmpi mpirun.mpich mpiexec.mpich)
  file(CREATE_LINK ../../bin/instep ${shim_directory}/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${shim_directory} DESTINATION libexec)

set(module_directory share/instep/modulefiles/instep)
configure_file(modulefiles/instep.in ${PROJECT_BINARY_DIR}/${module_directory}/${PROJECT_VERSION} @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/${module_directory}/${PROJECT_VERSION} DESTINATION ${module_directory})
