# A launcher starts thousands of times in some jobs, under whatever LD_LIBRARY_PATH the user's
# modules set. So the programs carry Boost and the C++ runtime inside, and load hwloc and libpmix
# as modules only when a launch needs them.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS filesystem program_options)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)
pkg_check_modules(PMIX REQUIRED IMPORTED_TARGET pmix>=4.2)

# The build tree has the layout of the install, so the programs find their parts in either.
set(private_directory lib/instep)

# One library for each directory. It may use only the components named after it.
function(add_component name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "_(main|module)\\.cpp$")
  if(NOT sources)
    add_library(instep_${name} INTERFACE)
    target_link_libraries(instep_${name} INTERFACE ${ARGN})
    return()
  endif()
  add_library(instep_${name} STATIC ${sources})
  target_link_libraries(instep_${name} PUBLIC ${ARGN})
endfunction()

add_component(model fmt::fmt-header-only Boost::headers)
target_include_directories(instep_model PUBLIC .)
target_compile_definitions(instep_model PUBLIC INSTEP_VERSION="${PROJECT_VERSION}")
add_component(cli instep_model instep_slurm Boost::program_options)
add_component(slurm instep_model)
add_component(mpi instep_model)
add_component(env instep_model)
add_component(place instep_slurm)
add_component(pmi instep_model)
add_component(plan instep_slurm instep_mpi instep_env instep_place nlohmann_json::nlohmann_json)
add_component(os instep_model Boost::filesystem PkgConfig::ELF ${CMAKE_DL_LIBS})
# Alone in its object, so that the rank helper does not load libelf.
set_source_files_properties(os/elf.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_component(launch instep_os instep_env instep_place instep_pmi instep_slurm instep_mpi)
add_component(app instep_launch instep_plan instep_cli)

# Where Debian's kin keep their libraries, below lib/. Empty elsewhere.
target_compile_definitions(instep_app PRIVATE INSTEP_MULTIARCH="${CMAKE_LIBRARY_ARCHITECTURE}")

function(add_program name main directory component)
  add_executable(${name} ${main})
  target_link_libraries(${name} PRIVATE ${component})
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
  install(TARGETS ${name} RUNTIME DESTINATION ${directory})
endfunction()

add_program(instep app/instep_main.cpp bin instep_app)
add_program(instep-rank app/rank_main.cpp ${private_directory} instep_launch)
add_dependencies(instep instep-rank hwloc_module pmix_module prrte_padding)

add_library(hwloc_module MODULE os/hwloc_module.cpp)
target_include_directories(hwloc_module PRIVATE .)
target_link_libraries(hwloc_module PRIVATE PkgConfig::HWLOC)
set_target_properties(hwloc_module PROPERTIES PREFIX "" OUTPUT_NAME hwloc
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${private_directory})
install(TARGETS hwloc_module LIBRARY DESTINATION ${private_directory})

# The PMIx server. Like the programs, it carries its own C++ runtime.
add_component(pmix instep_model PkgConfig::PMIX PkgConfig::HWLOC ${CMAKE_DL_LIBS})
add_library(pmix_module MODULE pmix/server_module.cpp)
target_link_libraries(pmix_module PRIVATE instep_pmix)
target_link_options(pmix_module PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL)
set_target_properties(pmix_module PROPERTIES PREFIX "" OUTPUT_NAME pmix INSTALL_RPATH_USE_LINK_PATH ON
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${private_directory})
install(TARGETS pmix_module LIBRARY DESTINATION ${private_directory})

add_library(prrte_padding MODULE pmix/prrte_padding_module.cpp)
target_include_directories(prrte_padding SYSTEM PRIVATE ${PMIX_INCLUDE_DIRS})
target_link_libraries(prrte_padding PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(prrte_padding PROPERTIES PREFIX "" OUTPUT_NAME prrte-padding
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${private_directory})
install(TARGETS prrte_padding LIBRARY DESTINATION ${private_directory})
