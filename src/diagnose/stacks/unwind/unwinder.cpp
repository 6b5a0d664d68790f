#include "diagnose/stacks/unwind/unwinder.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/auxv.h>

#include <array>
#include <boost/container_hash/hash.hpp>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>

#include "diagnose/stacks/merge/folding.h"
#include "diagnose/stacks/merge/names.h"
#include "model/lists.h"
#include "model/text.h"
#include "os/descriptor.h"
#include "os/process_tree.h"

namespace instep::unwind {
namespace {

const char* text_attribute(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

Dwarf_Word number_attribute(Dwarf_Die* entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word number = 0;
  dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
  return number;
}

// libdw's own search needs .debug_aranges, which clang does not write.
Dwarf_Die* unit_holding(Dwfl_Module* module, Dwarf_Addr address, Dwarf_Addr& bias) {
  Dwarf_Die* unit = dwfl_module_addrdie(module, address, &bias);
  if (unit != nullptr && dwarf_haspc(unit, address - bias) == 1) return unit;
  for (unit = nullptr; (unit = dwfl_module_nextcu(module, unit, &bias)) != nullptr;) {
    if (dwarf_haspc(unit, address - bias) == 1) break;
  }
  return unit;
}

bool is_fortran(Dwarf_Die* unit) {
  constexpr int languages[] = {DW_LANG_Fortran77, DW_LANG_Fortran90, DW_LANG_Fortran95,
                               DW_LANG_Fortran03, DW_LANG_Fortran08};
  return contains(languages, dwarf_srclang(unit));
}

// The inlined calls that hold an address, the outermost first.
bool find_inlined(Dwarf_Die* parent, Dwarf_Addr address, std::vector<Dwarf_Die>& calls) {
  Dwarf_Die child;
  for (int end = dwarf_child(parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    const int tag = dwarf_tag(&child);
    if (dwarf_haspc(&child, address) == 1) {
      if (tag == DW_TAG_inlined_subroutine) calls.push_back(child);
      find_inlined(&child, address, calls);
      return true;
    }
    const bool may_hold_functions =
        tag == DW_TAG_module || tag == DW_TAG_namespace || tag == DW_TAG_subprogram;
    if (may_hold_functions && find_inlined(&child, address, calls)) return true;
  }
  return false;
}

void add_source(Dwarf_Die* unit, Dwarf_Addr address, std::vector<Frame>& frames) {
  std::vector<Dwarf_Die> calls;
  find_inlined(unit, address, calls);
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);
  for (Dwarf_Die& call : calls) {
    if (const char* file =
            dwarf_filesrc(files, number_attribute(&call, DW_AT_call_file), nullptr, nullptr)) {
      frames.back().file = file;
      frames.back().line = static_cast<int>(number_attribute(&call, DW_AT_call_line));
    }
    const char* name = text_attribute(&call, DW_AT_linkage_name);
    if (name == nullptr) name = text_attribute(&call, DW_AT_name);
    frames.push_back(
        {.function = stacks::readable_name(name ? name : "(inlined)", is_fortran(unit)),
         .module = frames.back().module});
  }
  Dwarf_Line* line = dwarf_getsrc_die(unit, address);
  if (const char* file = dwarf_linesrc(line, nullptr, nullptr)) {
    frames.back().file = file;
    dwarf_lineno(line, &frames.back().line);
  }
}

std::string module_name(std::string_view path) {
  return std::string(base_name(path.substr(0, path.rfind(" (deleted)"))));
}

// The function at an address, and after it those that were inlined there.
std::vector<Frame> frames_at(Dwfl_Module* module, Dwarf_Addr address) {
  Dwarf_Addr bias = 0;
  Frame frame{.module = module_name(dwfl_module_info(module, nullptr, &bias, nullptr, nullptr,
                                                     nullptr, nullptr, nullptr))};
  GElf_Off offset = 0;
  GElf_Sym symbol{};
  const char* name =
      dwfl_module_addrinfo(module, address, &offset, &symbol, nullptr, nullptr, nullptr);
  // In a stripped file libdw offers the nearest label without a size, which is another function's.
  if (name == nullptr || offset >= symbol.st_size) {
    dwfl_module_getelf(module, &bias);
    frame.offset = address - bias;
    return {frame};
  }
  const bool is_users = stacks::owner_of(frame.module) == stacks::Owner::user;
  Dwarf_Die* unit = is_users ? unit_holding(module, address, bias) : nullptr;
  frame.function = stacks::readable_name(name, unit != nullptr && is_fortran(unit));
  std::vector<Frame> frames{frame};
  if (unit != nullptr) add_source(unit, address - bias, frames);
  return frames;
}

using Session = std::unique_ptr<Dwfl, decltype(&dwfl_end)>;

constexpr std::size_t most_frames = 4096;

#ifdef __aarch64__
constexpr int stack_register = 31;
constexpr std::array callee_saved{19, 20, 21, 22, 23, 24, 25, 26, 27, 28};
#else
constexpr int stack_register = 7;
constexpr std::array callee_saved{3, 6, 12, 13, 14, 15};
#endif

// The file as the process sees it, which may be in a container, or a program since rebuilt.
int open_mapped_file(int pid, const std::string& name) {
  const std::string process = "/proc/" + std::to_string(pid);
  std::error_code unknown;
  const bool is_program = std::filesystem::read_symlink(process + "/exe", unknown) == name;
  for (const std::string& path : {is_program ? process + "/exe" : process + "/root" + name, name}) {
    if (std::filesystem::is_regular_file(path, unknown))
      return open(path.c_str(), O_RDONLY | O_CLOEXEC);
  }
  return -1;
}

int find_elf(Dwfl_Module*, void** pid, const char* name, Dwarf_Addr, char** file, Elf** elf) {
  if (!std::string_view(name).starts_with("[vdso")) {
    const int descriptor = open_mapped_file(*static_cast<const int*>(*pid), name);
    if (descriptor >= 0) *file = strdup(name);
    return descriptor;
  }
  // The kernel gives every process the same vDSO, so ours serves for a rank's that we may not read.
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number.
  if (const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR))) {
    const auto* bytes = reinterpret_cast<const char*>(header);
    static std::string image(bytes, header->e_shoff + header->e_shnum * header->e_shentsize);
    *elf = elf_memory(image.data(), image.size());
  }
  return -1;
}

// Frames inside MPI and the runtimes are folded away, and their debug information is large.
int find_debug_file(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base,
                    const char* file, const char* link, GElf_Word checksum, char** found) {
  if (stacks::owner_of(module_name(name)) != stacks::Owner::user) return -1;
  return dwfl_standard_find_debuginfo(module, data, name, base, file, link, checksum, found);
}

constexpr Dwfl_Callbacks process_callbacks{find_elf, find_debug_file};
constexpr Dwfl_Callbacks core_callbacks{dwfl_build_id_find_elf, find_debug_file};

const ThreadSnapshot& current_thread(void* argument) {
  return **static_cast<const ThreadSnapshot**>(argument);
}

constexpr Dwfl_Thread_Callbacks snapshot_callbacks{
    .next_thread = [](Dwfl*, void*, void**) { return 0; },
    .get_thread =
        [](Dwfl*, pid_t, void* argument, void** thread_argument) {
          *thread_argument = argument;
          return true;
        },
    .memory_read =
        [](Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* argument) {
          const ThreadSnapshot& thread = current_thread(argument);
          if (const Dwarf_Addr offset = address - thread.stack_pointer;
              offset < thread.top.size() && offset + sizeof *word <= thread.top.size()) {
            std::memcpy(word, &thread.top[offset], sizeof *word);
            return true;
          }
          const auto at = std::ranges::lower_bound(thread.addresses, address);
          if (at == thread.addresses.end() || *at != address) return false;
          *word = thread.words.at(at - thread.addresses.begin());
          return true;
        },
    .set_initial_registers =
        [](Dwfl_Thread* handle, void* argument) {
          const ThreadSnapshot& thread = current_thread(argument);
          dwfl_thread_state_register_pc(handle, thread.program_counter);
          return thread.registers.empty()
                     ? dwfl_thread_state_registers(handle, stack_register, 1, &thread.stack_pointer)
                     : dwfl_thread_state_registers(handle, 0, thread.registers.size(),
                                                   thread.registers.data());
        }};

// As it was just before it called a stub, such as those for which lld and mold write no rules.
ThreadSnapshot before_call(ThreadSnapshot thread) {
#ifdef __aarch64__
  constexpr int link_register = 30;
  thread.program_counter = thread.registers.at(link_register) - 1;
#else
  const auto top = std::ranges::find(thread.addresses, thread.stack_pointer);
  if (top == thread.addresses.end()) return thread;
  thread.program_counter = thread.registers.back() =
      thread.words[top - thread.addresses.begin()] - 1;
  thread.registers[stack_register] += sizeof(std::uint64_t);
#endif
  return thread;
}

struct Activation {
  Dwarf_Addr address = 0;
  Dwarf_Word stack_pointer = 0;
  std::array<Dwarf_Word, callee_saved.size()> registers{};
};

// Above the outermost frame lie a thread's own data, which the C library changes.
std::size_t hash_variables(const ThreadSnapshot& thread, const Activation& own,
                           const Activation& outermost) {
  constexpr Dwarf_Word most_bytes = 32 << 10;
  const std::string_view top = thread.top;
  const std::string_view frames =
      top.substr(std::min(own.stack_pointer - thread.stack_pointer, top.size()),
                 std::min(outermost.stack_pointer - own.stack_pointer, most_bytes));
  std::size_t hash = std::hash<std::string_view>()(frames);
  boost::hash_combine(hash, own.registers);
  return hash;
}

void report_modules(Dwfl* session, std::string maps, int& pid) {
  if (FILE* text = fmemopen(maps.data(), maps.size(), "r")) {
    dwfl_linux_proc_maps_report(session, text);
    std::fclose(text);
  }
  for (const os::Mapping& mapping : os::parse_memory_map(maps)) {
    if (mapping.name == "[vdso]") dwfl_report_module(session, "[vdso]", mapping.start, mapping.end);
  }
  dwfl_report_end(session, nullptr, nullptr);
  const auto note_owner = [](Dwfl_Module*, void** data, const char*, Dwarf_Addr, void* owner) {
    *data = owner;
    return static_cast<int>(DWARF_CB_OK);
  };
  dwfl_getmodules(session, note_owner, &pid, 0);
}

}  // namespace

ThreadStack Unwinder::walk(Dwfl* session, const ThreadSnapshot& thread, bool without_handlers) {
  struct Walk {
    std::vector<Activation> calls;
    std::ptrdiff_t in_handlers = 0;
  } walk;
  const auto note = [](Dwfl_Frame* frame, void* argument) -> int {
    auto& [calls, in_handlers] = *static_cast<Walk*>(argument);
    // A register that the callee did not save has kept its value.
    Activation call = calls.empty() ? Activation{} : calls.back();
    bool is_exact = false;
    if (!dwfl_frame_pc(frame, &call.address, &is_exact)) return DWARF_CB_ABORT;
    // Only a frame that was interrupted has one. A return address is that of the next instruction.
    if (is_exact) in_handlers = std::ssize(calls);
    call.address -= is_exact ? 0 : 1;
    dwfl_frame_reg(frame, stack_register, &call.stack_pointer);
    for (std::size_t i = 0; i < callee_saved.size(); ++i)
      dwfl_frame_reg(frame, callee_saved[i], &call.registers[i]);
    calls.push_back(call);
    return calls.size() < most_frames ? DWARF_CB_OK : DWARF_CB_ABORT;
  };
  dwfl_getthread_frames(session, thread.id, note, &walk);
  auto& calls = walk.calls;
  if (without_handlers) calls.erase(calls.begin(), calls.begin() + walk.in_handlers);
  std::vector<Frame> frames;
  std::vector<const Activation*> owners;  // of each frame, since inlined ones share one
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    append(frames, frames_named(session, call->address));
    owners.resize(frames.size(), &*call);
  }
  const std::size_t own = stacks::count_own_frames(frames);
  return {std::move(frames), own == 0 ? 0 : hash_variables(thread, *owners[own - 1], calls.back())};
}

const std::vector<Frame>& Unwinder::frames_named(Dwfl* session, std::uint64_t address) {
  static const std::vector<Frame> nowhere{{.function = "(in no file)"}};
  Dwfl_Module* module = dwfl_addrmodule(session, address);
  if (module == nullptr) return nowhere;
  Dwarf_Addr start = 0;
  const char* path =
      dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr);
  std::vector<Frame>& frames = named_[{path, address - start}];
  if (frames.empty()) frames = frames_at(module, address);
  return frames;
}

std::vector<ThreadStack> Unwinder::unwind(const ProcessSnapshot& process) {
  std::vector<ThreadStack> stacks;
  const Session session(dwfl_begin(&process_callbacks), dwfl_end);
  if (!session || process.threads.empty()) return stacks;
  int pid = process.pid;
  report_modules(session.get(), process.maps, pid);
  const ThreadSnapshot* current = nullptr;
  if (!dwfl_attach_state(session.get(), nullptr, process.pid, &snapshot_callbacks,
                         static_cast<void*>(&current))) {
    return stacks;
  }
  for (const ThreadSnapshot& thread : process.threads) {
    current = &thread;
    stacks.push_back(walk(session.get(), thread, false));
    if (stacks.back().frames.size() > 1 || thread.registers.empty()) continue;
    const ThreadSnapshot caller = before_call(thread);
    current = &caller;
    if (ThreadStack stack = walk(session.get(), caller, false); stack.frames.size() > 1)
      stacks.back() = std::move(stack);
  }
  return stacks;
}

std::optional<std::vector<Frame>> Unwinder::unwind_core(const std::string& path, int pid) {
  elf_version(EV_CURRENT);
  const os::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const std::unique_ptr<Elf, decltype(&elf_end)> core(
      elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), elf_end);
  const Session session(dwfl_begin(&core_callbacks), dwfl_end);
  if (!core || !session || dwfl_core_file_report(session.get(), core.get(), nullptr) < 0 ||
      dwfl_report_end(session.get(), nullptr, nullptr) != 0 ||
      dwfl_core_file_attach(session.get(), core.get()) != pid) {
    return std::nullopt;
  }
  // The kernel writes the thread that crashed first.
  int crashed = pid;
  const auto take_first = [](Dwfl_Thread* thread, void* id) -> int {
    *static_cast<int*>(id) = dwfl_thread_tid(thread);
    return DWARF_CB_ABORT;
  };
  dwfl_getthreads(session.get(), take_first, &crashed);
  // MPI libraries catch the signal, print, and raise it again.
  return walk(session.get(), {.id = crashed}, true).frames;
}

}  // namespace instep::unwind
