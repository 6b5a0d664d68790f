# `cpack` in the build directory makes a .deb for /usr, and a tarball that runs from anywhere.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The instep project" CACHE STRING "The packages' maintainer")
set(CPACK_PACKAGE_VENDOR instep)
set(CPACK_PACKAGE_FILE_NAME instep-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION "Starts MPI programs as Slurm steps, with any MPI library, from the \
command\nlines of Open MPI, MPICH, Intel MPI and MVAPICH. It overwrites no library's\nlauncher: \
a module puts its mpirun and mpiexec on PATH.")
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Only suggested, since many sites build their own Slurm and instep also runs without one.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "slurm-client, lmod | environment-modules")

include(CPack)
