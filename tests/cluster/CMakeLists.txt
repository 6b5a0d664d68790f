# One test for each file, whose cases share their clusters. They need root: see ./run test.
# The interpreter is Debian's, which has Debian's pytest.
set(INSTEP_PYTHON /usr/bin/python3 CACHE FILEPATH "The Python that runs the cluster tests")

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  string(REGEX REPLACE ".*/test_(.*)\\.py$" "cluster.\\1" name ${file})
  add_test(NAME ${name} COMMAND ${INSTEP_PYTHON} -B -m pytest -q ${file})
  set_tests_properties(${name} PROPERTIES LABELS cluster TIMEOUT 3600 COST 10
                       ENVIRONMENT INSTEP_BUILD=${PROJECT_BINARY_DIR})
endforeach()

set_tests_properties(cluster.clone PROPERTIES LABELS "cluster;rebuild" RUN_SERIAL ON)
# These wait longest, so they start first.
set_tests_properties(cluster.streams cluster.channel cluster.faults cluster.waiting cluster.real_nodes
                     PROPERTIES COST 20)
