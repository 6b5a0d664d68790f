#include "slurm/node_names.h"

#include <gtest/gtest.h>

namespace instep::slurm {
namespace {

TEST(NodeNames, KnowANodeByEveryNameThatCanOnlyBeItsOwn) {
  Facts facts{.job =
                  Allocation{.nodes = {{.name = "n1"},
                                       {.name = "n10", .host_name = "cn10", .address = "10.0.0.9"},
                                       {.name = "n1a"}}}};
  facts.machine = {.name = "n10", .addresses = {"10.1.0.9"}};
  const NodeNames names(facts);
  for (const char* name : {"N1", "n1.site.", "n1-ib0", "n1_opa", "n1ib", "n1-ib0.site"})
    EXPECT_EQ(names.find(name), 0) << name;
  for (const char* name : {"n10-ib", "cn10-hsn1", "10.0.0.9", "10.1.0.9", "localhost"})
    EXPECT_EQ(names.find(name), 1) << name;
  EXPECT_EQ(names.find("n1a"), 2);
  for (const char* name : {"n11", "n1-2", "n2-ib0", "10.0.0.1", "ib", ""})
    EXPECT_EQ(names.find(name), std::nullopt) << name;
}

TEST(NodeNames, OutsideAJobALongerNameIsAnotherHost) {
  EXPECT_EQ(NodeNames({.machine = {.name = "head"}}).find("head-b"), std::nullopt);
}

}  // namespace
}  // namespace instep::slurm
