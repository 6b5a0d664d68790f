#include "mpi/stray_library.h"

#include <gmock/gmock.h>

#include "model/family_traits.h"
#include "mpi/families.h"

namespace instep::mpi {
namespace {

using testing::HasSubstr;
using testing::Optional;

TEST(FamilyTraits, AreInTheFamiliesOrder) {
  for (const FamilyTraits& row : family_rows) EXPECT_EQ(&traits_of(row.family), &row);
}

TEST(StrayLibrary, IsFoundAmongTheMappings) {
  EXPECT_EQ(mapped_library("1-2 r--p 0 fe:00 7  /l/libmpifort.so.12\n"
                           "3-4 r--p 0 fe:00 8  /a b/libmpi.so.12.6\n5-6 rw-p 0 0:0 0\n"),
            "/a b/libmpi.so.12.6");
  EXPECT_EQ(mapped_library("1-2 r--p 0 fe:00 7  /l/libmpich.so.12"), "/l/libmpich.so.12");
  EXPECT_EQ(mapped_library("1-2 r--p 0 fe:00 7  /l/libc.so.6\n"), "");
  EXPECT_EQ(family_by_bytes("MPIR_Err_create_code I_MPI_Check_image_status"), Family::intel);
  EXPECT_EQ(family_by_bytes("MPIR_Err_create_code MVAPICH Version"), Family::mvapich);
  EXPECT_EQ(family_by_bytes("MPI_Init"), Family::none);
}

TEST(StrayLibrary, IsBlamedForAFailureOnlyIfItIsOfAnotherKin) {
  const auto remark = [](Family loaded, Family expected) {
    return remark_on_failure("rank 0 on n1", "/l", loaded, expected);
  };
  EXPECT_THAT(remark(Family::mpich, Family::openmpi), Optional(HasSubstr("--library=mpich")));
  EXPECT_THAT(remark(Family::mpich, Family::none), Optional(HasSubstr("an unknown MPI")));
  EXPECT_FALSE(remark(Family::mpich, Family::intel));
  EXPECT_FALSE(remark(Family::none, Family::openmpi));
}

TEST(StrayLibrary, SingletonsGetTheCureThatFitsThem) {
  const auto advice = [](Family expected) {
    return singleton_error("rank 0 on n1", "/l", Family::mpich, expected).advice();
  };
  EXPECT_THAT(advice(Family::openmpi), HasSubstr("--library=mpich"));
  EXPECT_THAT(advice(Family::mpich), HasSubstr("a wrapper or a container"));
}

}  // namespace
}  // namespace instep::mpi
