#include <random>

#include "launcher.h"

namespace instep::cli {
namespace {

std::string hosts_in_file(const Launcher& mpirun, const std::string& text,
                          const std::string& options = "-hostfile h") {
  return text_of(mpirun.with("h", text)(options + " x").hosts);
}

TEST(HostList, EachDialectReadsRepeatsItsOwnWay) {
  EXPECT_EQ(text_of(open_mpi4()("-host a,b,A.site,c:3 -H d:* x").hosts), "a:2 b:1 c:3 d:*");
  EXPECT_EQ(text_of(mpich()("-hosts a,b,b,a:2 x").hosts), "a:1 b:2 a:2 wraps");
  EXPECT_EQ(text_of(intel()("-hosts a,b,a x").hosts), "a:* b:* wraps");
}

TEST(HostList, HasRangesRelativeHostsAndAddresses) {
  EXPECT_EQ(text_of(open_mpi4()("-host n[08-09,11]:2,+n1:3,+e:2,^z,me@u x").hosts),
            "n08:2 n09:2 n11:2 +n1:3 +e2:* ^z:* u:1");
  EXPECT_EQ(text_of(open_mpi4()("-host +e1 x").hosts), text_of(open_mpi4()("-host +e x").hosts));
  EXPECT_EQ(text_of(open_mpi4()("-host 10.0.0.1,10.0.0.2:2,fe80::1 x").hosts),
            "10.0.0.1:1 10.0.0.2:2 fe80::1:1");
}

TEST(HostList, BelongsToItsSegmentExceptUnderHydra) {
  const Request own = open_mpi4()("-host a x : -host b y");
  EXPECT_EQ(text_of(own.segments[0].hosts), "a:1");
  EXPECT_EQ(text_of(own.segments[1].hosts), "b:1");
  EXPECT_EQ(text_of(own.hosts), "");
  EXPECT_EQ(text_of(mpich()("-host a,b -n 1 x : -n 1 y").hosts), "a:1 b:1 wraps");
}

TEST(HostFile, EachDialectReadsBareNamesItsOwnWay) {
  const std::string text = "a\nb\nb\nc:4\nb\n";
  EXPECT_EQ(hosts_in_file(open_mpi4(), text), "a:* b:3 c:4");
  EXPECT_EQ(hosts_in_file(mpich(), text), "a:1 b:2 c:4 b:1 wraps");
  EXPECT_EQ(hosts_in_file(intel(), text), "a:* b:* c:4 wraps");
  EXPECT_EQ(hosts_in_file(intel(), text, "-machine h"), "a:1 b:2 c:4 b:1 wraps");
  EXPECT_EQ(hosts_in_file(open_mpi5(), text, "--map-by seq:file=h"), "a:1 b:2 c:1 b:1");
  EXPECT_EQ(hosts_in_file(open_mpi4(), text, "-mca rmaps seq -hostfile h"), "a:1 b:2 c:1 b:1");
  EXPECT_EQ(hosts_in_file(open_mpi4(), text, "-hostfile h -host c:2"), "c:2");
}

TEST(HostFile, HasOpenMpisFields) {
  EXPECT_EQ(hosts_in_file(open_mpi4(), "a cpu=2 max-slots=4 port=22\nb max_slots=3\nc slots=0"),
            "a:2/4 b:3/3");
}

TEST(HostFile, IsTheSameHoweverItWasTyped) {
  std::mt19937 random(11);
  const auto any = [&](std::vector<std::string> choices) {
    return choices[random() % choices.size()];
  };
  for (int round = 0; round < 200; ++round) {
    std::string text = any({"", "\xef\xbb\xbf"});
    const std::string end = any({"\n", "\r\n", "\r"});
    for (const char* host : {"a", "b"}) {
      text += any({"", end, "# c" + end, "/* c" + end + "c */", " \t"}) + host +
              any({":2", " : 2", " slots=2", "\tSLOTS = 2"}) + any({"", " ", "#c", " // c"}) + end;
    }
    EXPECT_EQ(hosts_in_file(open_mpi4(), text), "a:2 b:2") << text;
  }
}

TEST(HostFile, FaultsNameTheirLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"a\nb slots=many", "h:2: many is not a whole number"},
      {"/*\n*/\na slots=", "h:3: '' is not a whole number"},
      {"a solts=2", "did you mean slots?"},
      {"a slots=4 max_slots=2", "h:1: slots=4 is above"},
      {"a\u00a0", "invisible"},
      {"a binding=user:0", "h:1: binding=user:0"},
      {"a:60000\na:60000", "h:2: a has more than 65535 slots"},
      {"n[1-", "h:1: "},
      {"n[1-999999999]", "h:1: "},
      {"a slots=0", "every host has 0 slots"},
      {"# none", "names no host"}};
  for (const auto& [text, words] : cases) {
    EXPECT_THAT(open_mpi4().with("h", text).refusal("-hostfile h x"), HasSubstr(words));
  }
  EXPECT_THAT(open_mpi4().with("h", "a").refusal("-f h -host b x"), HasSubstr("b is not in the"));
  EXPECT_THAT(open_mpi4().refusal("--map-by seq x"), HasSubstr("no host file"));
}

TEST(HostFile, FromAVariableCountsUnderItsLibraryAndLosesToOptions) {
  const auto given = [](const Launcher& l) {
    return l.with("h", "a").setting("HYDRA_HOST_FILE", "h");
  };
  EXPECT_EQ(text_of(given(mpich())("x").hosts), "a:1 wraps");
  EXPECT_EQ(text_of(given(mpich())("-hosts b x").hosts), "b:1 wraps");
  EXPECT_EQ(text_of(given(open_mpi4())("x").hosts), "");
  EXPECT_EQ(hosts_in_file(open_mpi4(), "a", "--default-hostfile h"), "a:*");
  EXPECT_EQ(hosts_in_file(open_mpi4(), "a", "--default-hostfile h -host b"), "b:1");
}

TEST(RankFile, GivesHostsInRankOrderAndCores) {
  const Launcher mpirun = open_mpi4().with(
      "r", "rank 1=b slot=1:0,2\r\nRANK 0 = a SLOT = 0-1 # c\nrank 2=b slot=0:*,1:3\nrank 3=+n0\n");
  const Request request = mpirun("-rf r x");
  EXPECT_EQ(text_of(request.hosts), "a:1 b:2 +n0:1");
  EXPECT_EQ(request.segments[0].count, 4);
  EXPECT_EQ(request.binding.cores_by_rank,
            (std::map<int, std::vector<CoreChoice>>{
                {0, {{std::nullopt, {0, 1}}}}, {1, {{1, {0, 2}}}}, {2, {{0, {}}, {1, {3}}}}}));
  EXPECT_EQ(mpirun("--map-by rankfile:file=r x"), request);
  EXPECT_EQ(text_of(mpirun("-n 2 -rf r x").hosts), "a:1 b:1");
  EXPECT_THAT(mpirun.refusal("-n 5 -rf r x"), HasSubstr("does not place rank 4"));
}

TEST(RankFile, FaultsNameTheirLine) {
  const std::pair<const char*, const char*> cases[] = {
      {"rank 0=a\nrank 0=b", "r:2: rank 0 is placed at r:1"},
      {"rank 0=a slot=3-1", "r:1: "},
      {"rank 0=a slot=", "r:1: "},
      {"a slots=2", "not a line of a rank file"},
      {"rank 99999999=a", "does not place rank 0"},
      {"rank 0=a slot=0-9999:0-9999", "more than 4000000 hosts and CPUs"}};
  for (const auto& [text, words] : cases) {
    EXPECT_THAT(open_mpi4().with("r", text).refusal("-rf r x"), HasSubstr(words));
  }
}

}  // namespace
}  // namespace instep::cli
