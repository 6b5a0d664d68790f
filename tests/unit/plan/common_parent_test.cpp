#include "planning.h"

namespace instep::plan {
namespace {

class CommonParent : public Planning {
 protected:
  CommonParent() {
    in_job({{2, 2}, {2, 2}});
    facts.need_of_common_parent = "it was found";
  }
  RankParent parent() const { return make_plan(facts).spec.shape.parent; }
};

TEST_F(CommonParent, GoesByTheEvidenceUnlessTheSettingDecides) {
  EXPECT_EQ(make_plan(facts).spec.shape, shapes::srun_common_parent);
  facts.settings.common_parent.value = false;
  EXPECT_EQ(parent(), RankParent::helper);
  facts.need_of_common_parent.clear();
  facts.settings.common_parent.value.reset();
  EXPECT_EQ(parent(), RankParent::helper);
  facts.settings.common_parent.value = true;
  EXPECT_EQ(parent(), RankParent::agent);
}

TEST_F(CommonParent, IsNotNeededByARankAloneOnItsNode) {
  in_job({{2, 1}, {2, 1}});
  EXPECT_EQ(parent(), RankParent::helper);
}

TEST_F(CommonParent, WouldMixTheFilesThatSrunGivesEachTask) {
  facts.settings.srun_arguments = {{"--output=out.%t"}};
  EXPECT_EQ(parent(), RankParent::helper);
  EXPECT_THAT(make_plan(facts).warnings, testing::Contains(testing::HasSubstr("it was found")));
}

}  // namespace
}  // namespace instep::plan
