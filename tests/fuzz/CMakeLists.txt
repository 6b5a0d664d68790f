# One libFuzzer program for each parser. A parser may throw instep::Error, and nothing else.
# Each CTest test is a short, seeded run; start a program by hand for a long one.
set(fuzz_components command_line settings files settings settings settings hostlist slurm pmi_wire pmi
                    channel channel handshake model)
add_custom_target(fuzzers)
while(fuzz_components)
  list(POP_FRONT fuzz_components name component)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE instep_${component})
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
  add_test(NAME fuzz.${name} COMMAND fuzz_${name} -seed=1 -max_total_time=3 -timeout=60
                                     -rss_limit_mb=4096 -max_len=512
                                     -dict=${CMAKE_CURRENT_SOURCE_DIR}/words.dict)
  set_tests_properties(fuzz.${name} PROPERTIES LABELS fuzz TIMEOUT 120)
endwhile()
target_include_directories(fuzz_channel PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(fuzz_handshake PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_sources(fuzz_handshake PRIVATE ${PROJECT_SOURCE_DIR}/src/channel/connect/tls_module.cpp)
target_link_libraries(fuzz_handshake PRIVATE ssl crypto)
