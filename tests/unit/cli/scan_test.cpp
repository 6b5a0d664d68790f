#include <random>

#include "launcher.h"
#include "mpirun/cli/option.h"

namespace instep::cli {
namespace {

TEST(OptionTable, EverySpellingFindsItsOwnRow) {
  for (const Option& option : options()) {
    for (const std::string_view spelling : split(option.spellings, " ")) {
      EXPECT_EQ(find_option(spelling), &option) << spelling;
      EXPECT_EQ(find_option("-" + std::string(spelling)), &option) << spelling;
    }
    EXPECT_EQ(option.value.empty(), option.arity == Arity::none) << option.name();
    EXPECT_EQ(topics()[static_cast<std::size_t>(option.topic)].topic, option.topic);
  }
}

TEST(OptionTable, EveryOfferedValueIsAccepted) {
  const Launcher mpirun = open_mpi4().with("hosts", "a\n").with("ranks", "rank 0=a\n");
  const std::map<std::string_view, std::string> completed = {{"ppr", ":1:node"},
                                                             {"rankfile", ":file=ranks"}};
  for (const Option& option : options()) {
    for (const std::string_view choice : split(option.choices, " ")) {
      const std::string command = "-hostfile hosts " + std::string(option.name()) + "=" +
                                  std::string(choice) +
                                  (completed.contains(choice) ? completed.at(choice) : "") + " a";
      EXPECT_EQ(mpirun.refusal(command), "") << command;
    }
  }
}

TEST(OptionTable, EachRowDoesWhatItsTopicSays) {
  const Launcher mpirun = mpich().setting("SLURM_JOB_ID", "1");
  for (const Option& option : options()) {
    const std::string name(option.name());
    const std::string command =
        name + (option.value.empty() || option.arity == Arity::attached ? " a" : " 1 a");
    if (option.topic == Topic::refused) {
      EXPECT_THAT(mpirun.refusal(command), testing::StartsWith(name));
    } else if (option.topic == Topic::vendor) {
      const Launcher owner = option.families == intel_mpi        ? intel()
                             : (option.families & open_mpi) != 0 ? open_mpi4()
                                                                 : Launcher{rsh().library};
      EXPECT_THROW(owner(command), NeedsLauncher) << name;
    } else if (option.topic == Topic::ignored) {
      Request request = mpirun(command);
      request.warnings.clear();
      EXPECT_EQ(request, mpirun("a")) << name;
    }
  }
}

TEST(Scan, TakesAnyDashesCaseAndAttachedValue) {
  for (const char* command : {"-np 3 a", "--np 3 a", "-NP 3 a", "--n=3 a", "-c 3 -- a"}) {
    EXPECT_EQ(open_mpi4()(command).segments[0].count, 3) << command;
  }
}

TEST(Scan, ArgumentsPassByteForByte) {
  std::mt19937 random(7);
  const std::string pieces[] = {"-n", "--", "", " ", "=", "::", "'", "\n", "\xff", "%t", "\u2014"};
  for (int round = 0; round < 200; ++round) {
    std::vector<std::string> argv{"./a"};
    for (auto count = random() % 8; count > 0; --count) {
      argv.push_back(pieces[random() % std::size(pieces)] + pieces[random() % std::size(pieces)]);
    }
    std::vector<std::string> words{"-n", "2"};
    words.insert(words.end(), argv.begin(), argv.end());
    EXPECT_EQ(mpich().request(scan("mpirun", words, {}, {})).segments.at(0).argv, argv);
  }
}

TEST(Scan, AColonSeparatesProgramsExceptAsAValue) {
  const Request request = mpich()("-genv SEP : -n 1 a -n 9 : -n 2 -env X=1 b");
  ASSERT_EQ(request.segments.size(), 2U);
  EXPECT_THAT(request.segments[0].argv, ElementsAre("a", "-n", "9"));
  EXPECT_EQ(variables_of(request.segments[0]), "SEP=:");
  EXPECT_EQ(variables_of(request.segments[1]), "SEP=: X=1");
}

// Scripts that build a command in a loop leave one, and Open MPI accepts it.
TEST(Scan, ALastColonStartsNothing) { EXPECT_EQ(open_mpi4()("-n 1 a :").segments.size(), 1U); }

TEST(Scan, TheNextWordDecidesACollidingArity) {
  EXPECT_EQ(intel()("-s all a").console.input_ranks, std::vector{all_ranks});
  EXPECT_THROW(open_mpi4()("-s a"), NeedsLauncher);
  EXPECT_EQ(mpich()("-d 4 a").binding.cpus_per_rank, 4);
  EXPECT_EQ(open_mpi4()("-d a"), open_mpi4()("a"));
}

TEST(Scan, FindsTheAction) {
  const std::pair<const char*, Action> cases[] = {
      {"a --help", Action::launch},
      {"--dry-run a", Action::dry_run},
      {"--do-not-launch a", Action::dry_run},
      {"--runtime-options donotlaunch a", Action::dry_run},
      {"--dry-run=json a", Action::dry_run_json},
      {"--doctor", Action::doctor},
      {"-help all", Action::help},
      {"-bind-to -h", Action::help},
      {"-V", Action::version}};
  for (const auto& [command, action] : cases) {
    EXPECT_EQ(mpich().scanned(command).action, action) << command;
  }
  EXPECT_TRUE(mpich().scanned("--explain a").explain);
  EXPECT_EQ(rsh().scanned("-v").action, Action::version);
  EXPECT_TRUE(programs_of(mpich().scanned("--library=mpich --doctor")).empty());
  EXPECT_EQ(mpich().settings("--library=intel --version").library.value, Family::intel);
}

TEST(Scan, GivesEnoughToFindTheProgram) {
  const auto programs =
      programs_of(mpich().scanned("-wdir d -path p:q --prefix r -x A=1 -f absent a"));
  EXPECT_EQ(programs.at(0), (Segment{.argv = {"a"},
                                     .directory = "d",
                                     .search_path = {"p", "q"},
                                     .prefix = "r",
                                     .variables = {{"A", "1"}}}));
}

TEST(Scan, BadInputGetsOneClearMessage) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "no program"},
      {"a : -n 1 : b", "no program"},
      {"-np ./a", "./a was taken as the value of -np"},
      {"-np", "-np needs 1 value"},
      {"-np four a", "four is not a whole number"},
      {"-np -1 a", "from 0 to"},
      {"-n 100000000 a : -n 1 b", "100000001 ranks together"},
      {"-n4 a", "did you mean -n 4?"},
      {"--oversubscibe a", "did you mean --oversubscribe?"},
      {"--map_by node a", "did you mean --map-by?"},
      {"--ntasks-per-node=2 a", "--help all"},
      {"\u2014np 4 a", "plain hyphen: -np"},
      {"-\u2013bind-to core a", "plain hyphen: --bind-to"},
      {"-np\u00a04 a", "space inside"},
      {"--tag-output=1 a", "takes no value"},
      {"--dry-run=yaml a", "text, json"},
      {"--oversubscribe --map-by :NOOVERSUBSCRIBE a", "contradicts --oversubscribe"},
      {"--bynode --map-by socket a", "contradicts --bynode"},
      {"--bind-to none --bind-to-core a", "contradicts --bind-to none"},
      {"-N 2 --pernode a", "contradicts -N 2"},
      {"--mca btl self --mca btl tcp a", "contradicts --mca btl self"},
      {"-l --tag-output a", "contradicts -l"},
      {"--tag-output -l a", "contradicts --tag-output"},
      {"--map-by sokcet a", "did you mean socket?"},
      {"--map-by ppr:2 a", "ppr:2:socket"},
      {"--mca btl=self a b", "two words"},
      {"-prepend-pattern %z a", "%z is not an escape"},
      {"-prepend-pattern x% a", "% is not an escape"},
      {"-gtool x a", "the launcher of openmpi lacks it too"},
  };
  for (const auto& [command, words] : cases) {
    EXPECT_THAT(open_mpi4().refusal(command), HasSubstr(words)) << command;
  }
  EXPECT_EQ(open_mpi4().refusal("-n 2 -np 2 --bynode --map-by node --mca a b --mca a b a"), "");
}

TEST(Scan, AProgramsPathMayLookLikeAnAssignment) {
  const Launcher mpirun = open_mpi4().with("T=300/app", "").with("runs/T=400/app", "");
  EXPECT_THAT(mpirun("-n 2 A=/b T=300/app x").segments[0].argv, ElementsAre("T=300/app", "x"));
  EXPECT_THAT(mpirun("-wdir runs T=400/app x").segments[0].argv, ElementsAre("T=400/app", "x"));
  EXPECT_THAT(mpirun("T=500/app").segments[0].argv, ElementsAre("T=500/app"));
  EXPECT_EQ(variables_of(mpirun("T=500/app x").segments[0]), "T=500/app");
}

TEST(Scan, ARepeatedOptionCountsAsUnderItsLauncher) {
  EXPECT_EQ(open_mpi4()("-np 2 --bind-to core -np 1 --bind-to none a"),
            open_mpi4()("-np 1 --bind-to none a"));
  EXPECT_EQ(open_mpi4()("--map-by ppr:2:node:PE=2 --map-by socket a"),
            open_mpi4()("--map-by socket a"));
  EXPECT_EQ(open_mpi5()("-np 2 -wdir d -np 1 -wdir e a"), open_mpi5()("-np 2 -wdir d a"));
  EXPECT_EQ(open_mpi4()("-H a -H b -x A -x B a"), open_mpi4()("-H a,b -x A -x B a"));
  EXPECT_THAT(mpich().refusal("-n 2 -n 4 a"), HasSubstr("-n 4 contradicts -n 2"));
  const Request coupled = open_mpi4()("--bind-to none a : --bind-to core b");
  EXPECT_TRUE(coupled.binding.unbound);
  EXPECT_THAT(coupled.warnings, ElementsAre(HasSubstr("--bind-to core has no effect")));
}

TEST(Scan, ACountOfZeroIsEverySlot) {
  for (const Launcher& mpirun : {open_mpi4(), open_mpi5(), mpich()}) {
    EXPECT_EQ(mpirun("-np 0 a"), mpirun("a"));
  }
  EXPECT_THAT(intel().refusal("-np 0 a"), HasSubstr("from 1 to"));
}

TEST(Scan, RshHasAValueExceptUnderMpirunRsh) {
  for (const char* command : {"-r ssh -n 1 a", "--rsh=ssh -n 1 a", "-rsh ssh -n 1 a"}) {
    EXPECT_THAT(intel()(command).segments[0].argv, ElementsAre("a")) << command;
  }
  EXPECT_EQ(rsh()("-np 1 -rsh n1 a -rsh"), rsh()("-np 1 n1 a -rsh"));
}

TEST(Scan, OurOwnOptionsAreTakenOutOfAnyLine) {
  const auto rest = [](std::string_view line, std::string_view name = "mpirun") {
    const auto words = split(line, " ");
    std::vector<std::string> arguments(words.begin(), words.end());
    const std::size_t count = take_own_options(name, arguments).size();
    return quote(arguments) + " / " + std::to_string(count);
  };
  EXPECT_EQ(rest("--new --report f -x --grace a --summary : -SUMMARY b"),
            "--new -x --grace a --summary : b / 2");
  EXPECT_EQ(rest("--new 1 --summary a"), "--new 1 --summary a / 0");
  EXPECT_EQ(rest("--summ -show -v --version -- --explain"),
            "--summ -show -v --version -- --explain / 0");
  EXPECT_EQ(rest("-rsh --explain -np 1 n1 a", "mpirun_rsh"), "-rsh -np 1 n1 a / 1");
  EXPECT_EQ(rest("-rsh ssh --explain -n"), "-rsh ssh -n / 1");
}

TEST(Scan, TheLauncherGetsAllButOurOwnOptions) {
  EXPECT_THAT(arguments_for_launcher(open_mpi4().scanned(
                  "--explain --summary --xml -x --route a --explain : --library mpich -np=2 b")),
              ElementsAre("--xml", "-x", "--route", "a", "--explain", ":", "-np=2", "b"));
  EXPECT_THROW(intel()("-gdba 4711"), NeedsLauncher);
}

TEST(Dialect, FollowsTheNameAndThenTheLibrary) {
  EXPECT_EQ(dialect_of("orterun", mpich().library), Dialect::openmpi4);
  EXPECT_EQ(dialect_of("prterun", {}), Dialect::openmpi5);
  EXPECT_EQ(dialect_of("mpiexec.hydra", open_mpi5().library), Dialect::hydra);
  EXPECT_EQ(dialect_of("mpiexec.hydra", intel().library), Dialect::intel);
  EXPECT_EQ(dialect_of("mpiexec", open_mpi5().library), Dialect::openmpi5);
  EXPECT_EQ(dialect_of("mpirun", rsh().library), Dialect::hydra);
  EXPECT_EQ(dialect_of("instep", {}), Dialect::openmpi4);
}

TEST(MpirunRsh, TakesHostsThenVariablesThenTheProgram) {
  const Request request = rsh()("-np 3 n1 n2 n1 A=1 a : b");
  EXPECT_EQ(text_of(request.hosts), "n1:1 n2:1 n1:1 wraps");
  EXPECT_EQ(variables_of(request.segments.at(0)), "A=1");
  EXPECT_THAT(request.segments[0].argv, ElementsAre("a", ":", "b"));
  EXPECT_THAT(rsh()("-np 1 ./a x").segments[0].argv, ElementsAre("./a", "x"));
  const Request from_file = rsh().with("h", "n1:2:mlx5_0:1\nn2:mlx5_0")("-np 1 -hostfile h a x");
  EXPECT_EQ(text_of(from_file.hosts), "n1:2 n2:1 wraps");
  EXPECT_THAT(from_file.segments[0].argv, ElementsAre("a", "x"));
}

TEST(AppFile, IsTheSameAsSegments) {
  const Request typed = mpich()("-genv A 1 -n 1 a x : -n 2 -wdir d b http://x/y#z");
  const std::pair<const char*, const char*> files[] = {
      {"--app", "// c\n-n 1 a x // c\n\n-n 2 -wdir d b http://x/y#z # c"},
      {"-configfile", "\xef\xbb\xbf-n 1\ta 'x' :\r\n-n 2 \\\r\n -wdir d b http://x/y#z\r\n"},
      {"-config", "-n 1 : a x\n-n 2 -wdir d : b http://x/y#z\n"}};
  for (const auto& [option, text] : files) {
    EXPECT_EQ(mpich().with("f", text)("-genv A 1 " + std::string(option) + " f"), typed) << option;
  }
}

TEST(AppFile, LosesToTheCommandLineExceptForItsOwnPrograms) {
  const Request request =
      intel().with("f", "-ppn 4 -genv A 1\n-n 1 a\n-wdir own b")("-ppn 2 -wdir d -configfile f");
  EXPECT_EQ(request.mapping.per_node, 2);
  EXPECT_EQ(request.segments.at(0).directory, "d");
  EXPECT_EQ(request.segments.at(1).directory, "own");
  EXPECT_EQ(variables_of(request.segments[1]), "A=1");
}

TEST(AppFile, FaultsNameTheirLine) {
  const std::pair<std::string, const char*> cases[] = {
      {"-n 1 a\n\n-n x b", "f:3: -n x: "},
      {"a\r\n--wdri d b", "f:2: unknown option --wdri"},
      {"-n 2", "f:1: no program"},
      {"--app f", "f:1: one app file"},
      {"# nothing", "f names no program"},
      {std::string("\xff\xfe"
                   "a\0",
                   4),
       "UTF-16"}};
  for (const auto& [text, words] : cases) {
    EXPECT_THAT(mpich().with("f", text).refusal("--app f"), HasSubstr(words));
  }
  EXPECT_THAT(mpich().refusal("--app f"), HasSubstr("f does not exist"));
  EXPECT_THAT(mpich().with("f", "a").refusal("--app f b"), HasSubstr("both"));
}

TEST(Help, VersionNamesOneLibrary) {
  EXPECT_THAT(version_text("mpirun", open_mpi5().library), HasSubstr("mpirun (Open MPI) 5.0.8\n"));
  EXPECT_THAT(version_text("mpirun", open_mpi4().library), HasSubstr("(Open MPI) 4.1.4"));
  EXPECT_THAT(version_text("mpiexec", open_mpi4().library), HasSubstr("mpiexec (OpenRTE) 4.1.4"));
  EXPECT_THAT(version_text("mpiexec", open_mpi5().library), HasSubstr("(Open MPI)"));
  EXPECT_THAT(version_text("mpirun", intel().library), HasSubstr("Intel(R) MPI"));
  EXPECT_THAT(version_text("mpirun", mpich().library), testing::StartsWith("HYDRA build details:"));
  EXPECT_EQ(version_text("mpirun", {}), "instep " INSTEP_VERSION "\n");
  for (const Launcher& other : {mpich(), intel(), rsh()}) {
    EXPECT_THAT(version_text("mpirun", other.library), testing::Not(HasSubstr("Open")));
  }
}

TEST(Help, FitsTheScreen) {
  const std::string summary = help_text("");
  EXPECT_LT(std::count(summary.begin(), summary.end(), '\n'), 24);
  const std::string all = summary + help_text("all");
  for (const std::string_view line : split(all, "\n")) EXPECT_LE(line.size(), 80U) << line;
  EXPECT_THAT(help_text("-np"), HasSubstr("Start N ranks of the program"));
  EXPECT_THROW(help_text("nonsense"), Error);
}

}  // namespace
}  // namespace instep::cli
