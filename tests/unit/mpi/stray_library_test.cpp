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

TEST(StrayLibrary, IsRemarkedOnOnlyIfItDidHarm) {
  Sighting seen{"/l", Family::mpich, "rank 0 on n1"};
  EXPECT_THAT(remark_on(seen, Family::openmpi, 2), Optional(HasSubstr("--library=mpich")));
  EXPECT_THAT(remark_on(seen, Family::none, 2), Optional(HasSubstr("an unknown MPI")));
  EXPECT_FALSE(remark_on(seen, Family::openmpi, 1));
  seen.would_see = true;
  EXPECT_FALSE(remark_on(seen, Family::mpich, 2));
  seen.ended = true;
  EXPECT_THAT(remark_on(seen, Family::mpich, 2), Optional(HasSubstr("never joined")));
  seen.joined = true;
  EXPECT_FALSE(remark_on(seen, Family::openmpi, 2));
  seen.failed = true;
  EXPECT_TRUE(remark_on(seen, Family::openmpi, 2));
  EXPECT_FALSE(remark_on(seen, Family::intel, 2));
}

}  // namespace
}  // namespace instep::mpi
