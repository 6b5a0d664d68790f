#include "mpirun/settings/settings.h"

#include <fstream>
#include <iterator>

#include "../cli/launcher.h"
#include "mpi/workarounds.h"

namespace instep::cli {
namespace {

using namespace instep::settings;

constexpr char site_file[] = "/etc/instep.conf";
constexpr char user_file[] = "/h/.config/instep/instep.conf";

std::string kept_file(const std::string& name) {
  std::ifstream file(INSTEP_TEST_DIRECTORY "/" + name);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string first_release_file() { return kept_file("every_key.conf"); }
std::string second_release_file() { return kept_file("second_release.conf"); }

TEST(Settings, TheFirstReleasesFileOpensWhole) {
  const Settings settings = mpich().with(site_file, first_release_file()).settings();
  EXPECT_EQ(settings.route.value, Route::srun);
  EXPECT_EQ(settings.route.origin, "/etc/instep.conf:2");
  EXPECT_EQ(settings.library.value, Family::mpich);
  EXPECT_EQ(settings.plugin.value, "pmi2");
  EXPECT_EQ(settings.plugin_for.size(), 4U);
  EXPECT_EQ(settings.plugin_for.at(Family::openmpi).value, "pmix_v4");
  EXPECT_EQ(settings.default_binding.value,
            (Binding{.bind_to = Parts{}, .overload_allowed = true}));
  EXPECT_EQ(settings.srun_arguments.at(1).value, "--comment=run #1");
  using Does = ExtraRule::Action;
  EXPECT_THAT(
      settings.environment_rules,
      ElementsAre(ExtraRule{Does::strip, "SITE_LOGIN_*", "", "/etc/instep.conf:12"},
                  ExtraRule{Does::strip, "DISPLAY", "", "/etc/instep.conf:12"},
                  ExtraRule{Does::keep, "SLURM_HINT", "", "/etc/instep.conf:13"},
                  ExtraRule{Does::set, "UCX_TLS", "rc,sm", "/etc/instep.conf:14"},
                  ExtraRule{Does::set_default, "GREETING", "good day", "/etc/instep.conf:15"}));
  EXPECT_EQ(settings.oversubscription.value, Oversubscription::refuse);
  EXPECT_EQ(settings.grace_seconds.value, 30);
  EXPECT_TRUE(settings.in_place.value && settings.syslog.value);
}

TEST(Settings, TheSecondReleasesFileOpensWhole) {
  const Launcher mpirun = mpich().with(site_file, second_release_file());
  EXPECT_EQ(mpirun.settings().stall_seconds.value, 1800);
  EXPECT_FALSE(mpirun.settings().stacks_at_time_limit.value ||
               mpirun.settings().crash_frames.value);
  EXPECT_TRUE(mpirun.settings().observes.value);
  EXPECT_THAT(mpirun.settings().launches_for,
              ElementsAre("user:ada", "account:physics", "partition:debug"));
  EXPECT_EQ(mpirun.settings().record_directory.value, "/shared/instep-record");
  EXPECT_EQ(mpirun.settings("--stall-timeout 0 a").stall_seconds.value, std::nullopt);
  EXPECT_EQ(mpirun.settings("--grace 15 a").grace_seconds.value, 15);
}

TEST(Settings, EveryKeyIsInAKeptFile) {
  for (const SettingKey& row : setting_keys()) {
    EXPECT_THAT(first_release_file() + second_release_file() + kept_file("third_release.conf"),
                HasSubstr("\n" + std::string(row.key) + " = "));
  }
}

TEST(Settings, EachSourceOverridesTheNext) {
  Launcher mpirun = mpich().setting("HOME", "/h").with(site_file, "route=srun\nsrun_arg=-a");
  EXPECT_EQ(mpirun.settings().route.value, Route::srun);
  mpirun.files[user_file] = "\xef\xbb\xbf\r\nROUTE\t=\tNative\r\nsrun-arg = -b\r\n";
  EXPECT_EQ(mpirun.settings().route.origin, std::string(user_file) + ":2");
  mpirun = mpirun.setting("INSTEP_ROUTE", "vendor").setting("INSTEP_SRUN_ARGS", "-c '-d e'");
  EXPECT_EQ(mpirun.settings().route.value, Route::vendor);
  const Settings settings = mpirun.settings("--route=auto --srun-arg=-f=g a");
  EXPECT_EQ(settings.route.value, std::nullopt);
  EXPECT_EQ(settings.route.origin, "--route");
  std::vector<std::string> arguments;
  for (const auto& argument : settings.srun_arguments) arguments.push_back(argument.value);
  EXPECT_THAT(arguments, ElementsAre("-a", "-b", "-c", "-d e", "-f=g"));
}

TEST(Settings, RulesTakeEffectInTheOrderWritten) {
  const Settings settings =
      mpich()
          .with(site_file, "env_keep = A\nenv_set = B=a#b # c\nENV-STRIP = A\ngrace=1\ngrace=2")
          .setting("INSTEP_ENV_KEEP", "C")
          .settings();
  using Does = ExtraRule::Action;
  EXPECT_THAT(settings.environment_rules,
              ElementsAre(ExtraRule{Does::keep, "A", "", "/etc/instep.conf:1"},
                          ExtraRule{Does::set, "B", "a#b", "/etc/instep.conf:2"},
                          ExtraRule{Does::strip, "A", "", "/etc/instep.conf:3"},
                          ExtraRule{Does::keep, "C", "", "INSTEP_ENV_KEEP"}));
  EXPECT_EQ(settings.grace_seconds.origin, "/etc/instep.conf:5");
}

TEST(Settings, DebiansNamesSayWhichLibrary) {
  EXPECT_EQ((Launcher{{}, "mpirun.openmpi"}).settings().library.value, Family::openmpi);
  EXPECT_EQ((Launcher{{}, "mpiexec.mpich"}).settings().library.value, Family::mpich);
  EXPECT_EQ((Launcher{{}, "mpiexec.hydra"}).settings().library.value, std::nullopt);
}

TEST(Settings, QueueIsAFlagThatCanBeTakenBack) {
  EXPECT_FALSE(mpich().settings("a").queue.value);
  EXPECT_TRUE(mpich().settings("--queue a").queue.value);
  EXPECT_TRUE(mpich().setting("INSTEP_QUEUE", "1").settings("a").queue.value);
  EXPECT_FALSE(mpich().setting("INSTEP_QUEUE", "1").settings("--queue=no a").queue.value);
}

TEST(Settings, AnUnknownKeyIsAWarningAndAFaultForTheDoctor) {
  const std::string text = "\nrout = srun\ngrace = 3\nworkaround_off = ring_fense\n";
  const Settings settings = mpich().with(site_file, text).settings();
  EXPECT_EQ(settings.grace_seconds.value, 3);
  EXPECT_THAT(settings.warnings,
              ElementsAre("/etc/instep.conf:2: unknown key rout is ignored; did you mean route?",
                          HasSubstr(":4: unknown workaround ring_fense")));
  EXPECT_EQ(read_site_file("f", text + "grace = x\nroute\n").warnings.size(), 4U);
  EXPECT_TRUE(read_site_file("f", first_release_file() + second_release_file()).warnings.empty());
}

TEST(Settings, TheLastWordOnAWorkaroundCounts) {
  const Settings settings = mpich().with(site_file, second_release_file()).settings();
  EXPECT_EQ(settings.workarounds.size(), 1U) << "the other is no longer there";
  EXPECT_FALSE(settings.workarounds.at("ring_fence").value);
}

TEST(Settings, NothingOfTheUsersTurnsTheRecordOff) {
  const auto keeps = [](const Launcher& mpirun) {
    return read_site_settings(mpirun.environment, "/opt/instep", mpirun.reader()).syslog.value;
  };
  const Launcher site =
      mpich().with(site_file, "grace = x\nsyslog = yes").with("no", "syslog = no");
  EXPECT_TRUE(keeps(site));
  EXPECT_TRUE(keeps(site.setting("INSTEP_SITE_CONFIG", "no")));
  EXPECT_TRUE(keeps(site.setting("INSTEP_SITE_CONFIG", "absent")));
  EXPECT_TRUE(keeps(mpich().with("yes", "syslog = yes").setting("INSTEP_SITE_CONFIG", "yes")));
  EXPECT_FALSE(keeps(mpich()));
}

TEST(Settings, NoFaultInTheSitesFileTurnsInstepOn) {
  const auto observes = [](const FileReader& read) {
    return read_site_settings({}, "/opt/instep", read).observes.value;
  };
  for (const char* text : {"mode observe", "mod = Observe # for now", "mode == observe"})
    EXPECT_TRUE(observes(mpich().with(site_file, text).reader())) << text;
  EXPECT_TRUE(observes(mpich().with(site_file, std::string(2, '\0')).reader()));
  EXPECT_TRUE(
      observes([](const std::string&) -> std::optional<std::string> { throw Error("no"); }));
  for (const char* text : {"grace = x", "# mode = observe", "env_set = A=observe"})
    EXPECT_FALSE(observes(mpich().with(site_file, text).reader())) << text;
  EXPECT_FALSE(observes(mpich().reader()));
}

TEST(Settings, FindsTheFiles) {
  const Launcher mpirun = mpich()
                              .with(site_file, "grace=1")
                              .with("/opt/instep/etc/instep.conf", "grace=2")
                              .with("/s", "grace=3")
                              .with("/x/instep/instep.conf", "grace=4")
                              .setting("INSTEP_OTHER", "x");
  EXPECT_EQ(mpirun.settings().grace_seconds.value, 2);
  EXPECT_EQ(mpirun.setting("INSTEP_SITE_CONFIG", "/s").settings().grace_seconds.value, 3);
  EXPECT_EQ(mpirun.setting("XDG_CONFIG_HOME", "/x").settings().grace_seconds.value, 4);
  EXPECT_THAT(mpirun.setting("INSTEP_SITE_CONFIG", "/t").settings().warnings,
              ElementsAre(HasSubstr("/t does not exist")));
}

TEST(Settings, ASlipInTheSitesFileCostsOnlyItsLine) {
  for (const char* slip : {"grace = soon", "grace", "grace =", "[instep]", "= 3"}) {
    const Settings settings =
        mpich()
            .with(site_file, "queue = yes\n" + std::string(slip) + "\nin_place = yes")
            .settings();
    EXPECT_TRUE(settings.queue.value && settings.in_place.value) << slip;
    EXPECT_EQ(settings.grace_seconds.value, Settings{}.grace_seconds.value) << slip;
    EXPECT_THAT(settings.warnings, ElementsAre(HasSubstr("/etc/instep.conf:2: "))) << slip;
  }
  EXPECT_THAT(mpich().with(site_file, std::string(2, '\0')).settings().warnings,
              ElementsAre(HasSubstr("UTF-16")));
}

TEST(Settings, FaultsNameTheirPlace) {
  const std::pair<const char*, const char*> cases[] = {
      {"route srun", "key = value"},          {"route =\u00a0srun", "<no-break space>srun"},
      {"route =", "route has no value"},      {"grace = -1", "instep.conf:1: -1 is not"},
      {"env_set = A", "not NAME=VALUE"},      {"env_strip = *", "not a variable's name"},
      {"syslog = no", "only the site's file"}};
  for (const auto& [text, words] : cases) {
    EXPECT_THAT(mpich().setting("HOME", "/h").with(user_file, text).refusal("a"), HasSubstr(words));
  }
  EXPECT_THAT(mpich().setting("INSTEP_ROUTE", "x").refusal("a"),
              HasSubstr("INSTEP_ROUTE: x is not"));
}

}  // namespace
}  // namespace instep::cli
