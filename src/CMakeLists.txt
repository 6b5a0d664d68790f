# A launcher starts thousands of times in some jobs, under whatever LD_LIBRARY_PATH the user's
# modules set. So the programs carry Boost and the C++ runtime inside, and load hwloc, libpmix
# and OpenSSL as modules only when a launch needs them.
option(Boost_USE_STATIC_LIBS "Link Boost statically" ON)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS filesystem program_options)
find_package(fmt 8.1 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw>=0.188)
pkg_check_modules(SSL REQUIRED IMPORTED_TARGET libssl>=1.1.1 libcrypto)
pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)
pkg_check_modules(PMIX REQUIRED IMPORTED_TARGET pmix>=4.2)

# The build tree has the layout of the install, so the programs find their parts in either.
set(private_directory lib/instep)

# One library for each directory. It sees its own headers and those of the components named after
# it, through a directory of links, so an include that points upward does not compile.
function(add_component folder)
  cmake_path(GET folder FILENAME name)
  cmake_path(GET folder PARENT_PATH parent)
  set(headers ${PROJECT_BINARY_DIR}/headers/${name})
  file(MAKE_DIRECTORY ${headers}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${headers}/${folder} SYMBOLIC)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "_(main|module)\\.cpp$")
  add_library(instep_${name} STATIC ${sources})
  target_include_directories(instep_${name} PUBLIC ${headers})
  target_link_libraries(instep_${name} PUBLIC ${ARGN})
  set_property(GLOBAL APPEND PROPERTY instep_components ${name})
endfunction()

set(fmt_library $<IF:$<BOOL:${INSTEP_SHARED_FMT}>,fmt::fmt,fmt::fmt-header-only>)
add_component(model ${fmt_library} Boost::headers)
target_compile_definitions(instep_model PUBLIC INSTEP_VERSION="${PROJECT_VERSION}")

add_component(os instep_model Boost::filesystem PkgConfig::ELF ${CMAKE_DL_LIBS})
# The rank helper is static, so what it uses is in an object that needs nothing but the C library.
set_source_files_properties(os/elf.cpp os/installation.cpp os/network.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_component(hardware instep_os)
add_component(slurm instep_model)
add_component(mpi instep_model)
add_component(mpi/env instep_model)
add_component(binding instep_model)

add_component(diagnose/stacks/merge instep_slurm)
add_component(diagnose/causes instep_merge instep_hardware)
add_component(diagnose/summary instep_causes nlohmann_json::nlohmann_json)
add_component(diagnose/stacks/capture instep_causes)
add_component(diagnose/stacks/unwind instep_capture PkgConfig::DW nlohmann_json::nlohmann_json)

add_component(wireup/coordinator instep_model)
add_component(wireup/pmi instep_coordinator)
add_component(wireup/pmix instep_coordinator PkgConfig::PMIX PkgConfig::HWLOC ${CMAKE_DL_LIBS})
add_component(channel instep_causes instep_coordinator)
add_component(channel/connect instep_channel)
add_component(wireup/services instep_channel instep_pmi)
target_include_directories(instep_services PUBLIC ${PROJECT_BINARY_DIR}/headers/pmix)

add_component(rank instep_channel instep_capture)
add_component(agent instep_connect instep_rank instep_services instep_env instep_mpi instep_binding)

add_component(mpirun/cli instep_slurm instep_mpi Boost::program_options)
add_component(mpirun/settings instep_cli)
add_component(mpirun/plan instep_slurm instep_mpi instep_env instep_binding instep_pmi)
add_component(mpirun/explain instep_plan nlohmann_json::nlohmann_json)
add_component(mpirun/probe instep_connect instep_settings instep_env instep_binding)
# Where Debian and its derivatives keep their libraries, below lib/. Empty elsewhere.
target_compile_definitions(instep_probe PRIVATE INSTEP_MULTIARCH="${CMAKE_LIBRARY_ARCHITECTURE}")
add_component(mpirun/ledger instep_probe instep_plan)
add_component(diagnose/stacks/watch instep_probe instep_summary)
add_component(mpirun/run instep_watch instep_plan)
# Debuggers read the table's layout from the debug information.
set_source_files_properties(mpirun/run/debugger_table.cpp PROPERTIES COMPILE_OPTIONS -g SKIP_UNITY_BUILD_INCLUSION ON)
add_component(diagnose/doctor instep_probe instep_plan)
add_component(diagnose/self_test instep_probe)
configure_file(diagnose/self_test/self-test.c ${PROJECT_BINARY_DIR}/share/instep/self-test.c COPYONLY)
install(FILES diagnose/self_test/self-test.c DESTINATION share/instep)
add_component(site/replay instep_explain instep_settings)
add_component(site instep_replay instep_ledger)
add_component(mpirun instep_site instep_run instep_doctor instep_self_test)

# The shared fmt brings the shared runtime, and two in one program clash.
if(NOT INSTEP_SHARED_FMT)
  set(own_runtime -static-libstdc++ -static-libgcc)
endif()

function(add_program name main directory component)
  add_executable(${name} ${main})
  target_link_libraries(${name} PRIVATE ${component})
  target_link_options(${name} PRIVATE ${own_runtime})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
  install(TARGETS ${name} RUNTIME DESTINATION ${directory})
endfunction()

function(add_module name source)
  add_library(${name}_module MODULE ${source})
  target_link_libraries(${name}_module PRIVATE ${ARGN})
  # Like the programs, each carries what it uses of the C++ runtime.
  target_link_options(${name}_module PRIVATE ${own_runtime} LINKER:--exclude-libs,ALL)
  set_target_properties(${name}_module PROPERTIES PREFIX "" OUTPUT_NAME ${name} INSTALL_RPATH_USE_LINK_PATH ON
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${private_directory})
  install(TARGETS ${name}_module LIBRARY DESTINATION ${private_directory})
  add_dependencies(instep ${name}_module)
endfunction()

add_program(instep mpirun/instep_main.cpp bin instep_mpirun)
target_link_options(instep PRIVATE LINKER:--dynamic-list=${CMAKE_CURRENT_SOURCE_DIR}/mpirun/mpir.symbols)
add_program(instep-unwind diagnose/stacks/unwind/unwind_main.cpp ${private_directory} "instep_unwind;instep_channel")
add_program(instep-agent agent/agent_main.cpp ${private_directory} instep_agent)

# One runs beside every rank, in whatever image the rank has, so it is static and names only our
# own archives.
set(helper_components instep_rank instep_channel instep_capture instep_os instep_model)
list(TRANSFORM helper_components REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE helper_archives)
add_program(instep-rank rank/rank_main.cpp ${private_directory} "${helper_archives};${fmt_library}")
target_include_directories(instep-rank PRIVATE $<TARGET_PROPERTY:instep_rank,INCLUDE_DIRECTORIES>)
add_dependencies(instep-rank ${helper_components})
if(NOT INSTEP_FUZZ AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
  target_link_options(instep-rank PRIVATE -static)
endif()
add_dependencies(instep instep-agent instep-unwind instep-rank)

add_module(hwloc hardware/hwloc_module.cpp PkgConfig::HWLOC)
target_include_directories(hwloc_module PRIVATE .)

add_module(tls channel/connect/tls_module.cpp PkgConfig::SSL)
target_include_directories(tls_module PRIVATE .)
# Unlike RUNPATH, RPATH comes before the LD_LIBRARY_PATH on which conda and others put their OpenSSL.
pkg_get_variable(ssl_directory libssl libdir)
set_target_properties(tls_module PROPERTIES INSTALL_RPATH ${ssl_directory} BUILD_WITH_INSTALL_RPATH ON)
target_link_options(tls_module PRIVATE LINKER:--disable-new-dtags)

add_module(pmix wireup/pmix/server_module.cpp instep_pmix)
