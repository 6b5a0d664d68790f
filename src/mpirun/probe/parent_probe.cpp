#include "mpirun/probe/parent_probe.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "model/text.h"
#include "mpirun/probe/linked_libraries.h"
#include "mpirun/probe/program_probe.h"
#include "os/descriptor.h"
#include "os/elf.h"
#include "os/files.h"

namespace instep::probe {
namespace {

// Apptainer's option, or its variable, puts processes of one parent in one container.
bool asks_for_sharens(std::string_view text) {
  return text.find("--sharens") != std::string_view::npos ||
         text.find("_SHARENS=") != std::string_view::npos;
}

// The start of a text file; empty for anything else.
std::string start_of_script(const std::string& path) {
  std::error_code unreadable;
  if (!std::filesystem::is_regular_file(path, unreadable)) return {};
  const os::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(1 << 16, '\0');
  text.resize(os::read_some(file.get(), text).value_or(0));
  return text.find('\0') == std::string::npos ? text : "";
}

// Empty if nothing in a program's line, its variables or its wrapper script asks for it.
std::string source_of_sharens(const Facts& facts, const Segment& segment,
                              const RankCommand& command) {
  for (const char* name : {"APPTAINER_SHARENS", "SINGULARITY_SHARENS"}) {
    const auto is_it = [&](const Variable& variable) { return variable.name == name; };
    if (facts.environment.contains(name) || std::ranges::any_of(segment.variables, is_it))
      return name;
  }
  if (std::ranges::any_of(segment.argv, asks_for_sharens)) return "the command line";
  // A script is the command itself, or follows its interpreter and an option.
  for (std::size_t i = 0; i < std::min<std::size_t>(command.argv.size(), 3); ++i) {
    const std::string path = i == 0 ? command.file : path_from(command.directory, command.argv[i]);
    if (asks_for_sharens(start_of_script(path))) return quote(path);
  }
  return {};
}

// prctl(PR_SET_PTRACER, getppid()) opens a process's memory to its parent's descendants alone.
bool may_trust_its_parent(const std::string& path) {
  const auto is_needed = [](std::string_view name) { return name == "prctl" || name == "getppid"; };
  const auto file = os::ElfFile::open(path);
  return file && file->symbols(os::ElfFile::Table::dynamic, is_needed).size() == 2;
}

}  // namespace

std::string find_need_of_common_parent(const Facts& facts) {
  const bool has_yama = os::try_read_file("/proc/sys/kernel/yama/ptrace_scope") == "1\n";
  const bool is_wrapped = !facts.library.in_program || facts.library.is_guess;
  std::vector<std::string> files{facts.library.path};
  const Segment* last = nullptr;
  for (const Segment& segment : facts.request.segments) {
    const bool is_repeated = last != nullptr && same_search(*last, segment);
    last = &segment;
    if (is_repeated || !(has_yama || is_wrapped)) continue;
    const RankCommand command = innermost_command(segment, facts.environment);
    const std::string source = is_wrapped ? source_of_sharens(facts, segment, command) : "";
    if (!source.empty()) return source + " asks Apptainer to share a container among siblings";
    files.push_back(command.file);
  }
  for (const std::string& file : files) {
    if (has_yama && may_trust_its_parent(file))
      return "under Yama, " + quote(file) + " may open a rank's memory only to its siblings";
  }
  return {};
}

}  // namespace instep::probe
