#include "mpirun/run/address_book.h"

#include <gtest/gtest.h>

namespace instep::run {
namespace {

TEST(AddressBook, FindsAnAddressThatTwoNodesHave) {
  AddressBook book;
  book.add("n1", {{"eth0", {"10.0.0.1"}}, {"docker0", {"172.17.0.1"}}, {"br0", {"10.1.0.1"}}});
  book.add("n2", {{"eth0", {"10.0.0.2"}}, {"docker0", {"172.17.0.1"}}, {"br0", {"10.1.0.2"}}});
  ASSERT_EQ(book.duplicates().size(), 1U);
  EXPECT_EQ(book.duplicates()[0].interface + " " + book.duplicates()[0].second_node, "docker0 n2");
}

TEST(AddressBook, TwoNamesOfOneHostShareNothing) {
  AddressBook book;
  for (const char* node : {"n1", "n2"}) book.add(node, {{"eth0", {"10.0.0.1"}}});
  EXPECT_TRUE(book.duplicates().empty());
}

}  // namespace
}  // namespace instep::run
