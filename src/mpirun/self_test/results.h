// The self-test's table, for people and as JUnit XML.
#pragma once

#include "mpirun/self_test/checks.h"

namespace instep::self_test {

struct Row {
  std::string name;
  Mark ours;
  Mark theirs;
  std::string messages;  // instep's standard error in that launch

  // What fails under both launchers is the site's or the library's.
  bool is_worse() const {
    return ours.kind == Mark::Kind::failed && theirs.kind != Mark::Kind::failed;
  }
};

std::string table_of(const std::vector<Row>& rows, std::string_view their_name);
std::string junit_of(const std::vector<Row>& rows);

}  // namespace instep::self_test
