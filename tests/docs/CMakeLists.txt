# The manual, --help and the completions, as they are built. These need no cluster.
foreach(name architecture completions manual)
  add_test(NAME docs.${name} COMMAND ${INSTEP_PYTHON} -B -m pytest -q -p no:cacheprovider --timeout=60
                                     ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(docs.${name} PROPERTIES LABELS unit TIMEOUT 300
                       ENVIRONMENT INSTEP_BUILD=${PROJECT_BINARY_DIR})
endforeach()
