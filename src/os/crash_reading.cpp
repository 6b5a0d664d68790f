// Copies a crashing thread, and finds what its address was in.
#include "os/crash_reading.h"

#include <sys/stat.h>
#include <sys/uio.h>

#include <cstdio>

#include "model/crash_record.h"
#include "model/text.h"
#include "os/node_state.h"
#include "os/process_tree.h"
#include "os/stack_snapshot.h"

namespace instep::os {
namespace {

struct Mapping {
  bool is_writable = false;
  std::uint64_t offset = 0;  // of the address, in the file
  std::string file;
};

Mapping mapping_at(std::string_view maps, std::uint64_t address) {
  for (const std::string_view line : split(maps, "\n")) {
    char* rest = nullptr;
    const std::uint64_t start = std::strtoull(line.data(), &rest, 16);
    if (address < start || address >= std::strtoull(rest + 1, &rest, 16)) continue;
    // The rest is " rw-p OFFSET DEVICE INODE FILE".
    const std::string_view file = line.substr(std::min(line.find('/'), line.size()));
    return {rest[2] == 'w', std::strtoull(rest + 5, nullptr, 16) + address - start,
            std::string(file.substr(0, file.find(" (deleted)")))};
  }
  return {};
}

// A program may keep stacks of its own anywhere, so a low stack pointer alone shows nothing.
bool overflows_stack(const CrashRecord& record, std::string_view maps) {
  constexpr std::uint64_t slack = 1 << 17;
  const std::uint64_t end = record.stack_top - record.stack_bytes;
  const auto is_near = [&](std::uint64_t place) {
    return record.address - place + slack < 2 * slack;
  };
  return record.signal == SIGSEGV && record.code > 0 && record.stack_bytes > 0 &&
         record.stack_pointer < end + slack && record.address + slack > record.stack_pointer &&
         record.address < end + slack &&
         (is_near(end) || !mapping_at(maps, record.stack_pointer).is_writable);
}

}  // namespace

void read_crash(int pid, std::uint64_t record_address, Fault& fault, ProcessSnapshot& snapshot) {
  CrashRecord record;
  iovec local{&record, sizeof record};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's address.
  iovec remote{reinterpret_cast<void*>(record_address), sizeof record};
  if (process_vm_readv(pid, &local, 1, &remote, 1, 0) != sizeof record) return;
  const std::string maps = process_file(pid, "maps");
  fault = {record.signal, record.thread == pid};
  if (overflows_stack(record, maps))
    fault.overflowed_stack_bytes = static_cast<long long>(record.stack_bytes);
  if (const Mapping mapping = mapping_at(maps, record.address);
      record.signal == SIGBUS && record.code == BUS_ADRERR && !mapping.file.empty()) {
    struct stat status {};
    fault.mapped_file = mapping.file;
    fault.is_past_end_of_file = stat(mapping.file.c_str(), &status) == 0 &&
                                mapping.offset >= static_cast<std::uint64_t>(status.st_size);
    fault.file_system = use_of_file_system(mapping.file.substr(0, mapping.file.rfind('/')));
  }
  const auto count = std::min<std::size_t>(record.register_count, std::size(record.registers));
  snapshot = snapshot_of_waiting_thread(pid,
                                        {record.thread,
                                         record.program_counter,
                                         record.stack_pointer,
                                         {record.registers, record.registers + count}},
                                        fault.overflowed_stack_bytes > 0 ? record.stack_top : 0);
  record.was_read = 1;
  local.iov_len = remote.iov_len = sizeof record.was_read;
  process_vm_writev(pid, &local, 1, &remote, 1, 0);
}

}  // namespace instep::os
