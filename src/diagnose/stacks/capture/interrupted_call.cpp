#include "diagnose/stacks/capture/interrupted_call.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>

#include "model/text.h"
#include "os/descriptor.h"
#include "os/process_tree.h"

namespace instep::stacks {

bool is_interrupted_by_stop(long call) {
  constexpr long calls[] = {SYS_write,       SYS_writev,     SYS_pwrite64,        SYS_pwritev,
                            SYS_sendto,      SYS_sendmsg,    SYS_sendfile,        SYS_splice,
                            SYS_fsync,       SYS_semtimedop, SYS_rt_sigtimedwait, SYS_io_getevents,
#ifdef SYS_epoll_wait
                            SYS_epoll_wait,
#endif
                            SYS_epoll_pwait, SYS_semop};
  return contains(calls, call);
}

#ifdef __x86_64__
namespace {

bool copy_from(int thread, unsigned long long address, void* to, std::size_t size) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's address.
  const iovec local{to, size}, remote{reinterpret_cast<void*>(address), size};
  return process_vm_readv(thread, &local, 1, &remote, 1, 0) == static_cast<ssize_t>(size);
}

// What a write had yet to write when it returned. Empty for any other call.
std::vector<iovec> unwritten_parts(int thread, const user_regs_struct& call) {
  msghdr message{};
  std::vector<iovec> parts;
  if (static_cast<long long>(call.rax) <= 0) return parts;
  if (call.orig_rax == SYS_write ||
      (call.orig_rax == SYS_sendto && (call.r10 & MSG_DONTWAIT) == 0)) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): as above.
    parts = {{reinterpret_cast<void*>(call.rsi), call.rdx}};
  } else if (call.orig_rax == SYS_writev) {
    parts.resize(call.rdx);
    copy_from(thread, call.rsi, parts.data(), parts.size() * sizeof(iovec));
  } else if (call.orig_rax == SYS_sendmsg && (call.rdx & MSG_DONTWAIT) == 0 &&
             copy_from(thread, call.rsi, &message, sizeof message)) {
    parts.resize(std::min<std::size_t>(message.msg_iovlen, IOV_MAX));
    copy_from(thread, reinterpret_cast<std::uintptr_t>(message.msg_iov), parts.data(),
              parts.size() * sizeof(iovec));
  }
  std::size_t written = call.rax;
  for (iovec& part : parts) {
    const std::size_t done = std::min(written, part.iov_len);
    part = {static_cast<char*>(part.iov_base) + done, part.iov_len - done};
    written -= done;
  }
  std::erase_if(parts, [](const iovec& part) { return part.iov_len == 0; });
  return parts;
}

// A signal ends a write early, so it must end ours too.
bool has_signal(int thread) {
  const std::string status = os::process_file(thread, "status");
  const auto mask = [&](const char* name) { return os::signal_mask(status, name); };
  const auto harmless =
      1UL << (SIGCHLD - 1) | 1UL << (SIGWINCH - 1) | 1UL << (SIGCONT - 1) | mask("SigIgn");
  return os::status_value(status, "State") != "t" ||
         ((mask("SigPnd") | mask("ShdPnd")) & ~mask("SigBlk") & (mask("SigCgt") | ~harmless)) != 0;
}

}  // namespace

bool restart_interrupted_call(int thread) {
  user_regs_struct call{};
  if (ptrace(PTRACE_GETREGS, thread, 0, &call) != 0 ||
      !is_interrupted_by_stop(static_cast<long>(call.orig_rax)))
    return false;
  if (static_cast<long long>(call.rax) != -EINTR) return !unwritten_parts(thread, call).empty();
  constexpr long long restart_unless_handled = 514;  // the kernel's ERESTARTNOHAND
  call.rax = -restart_unless_handled;
  ptrace(PTRACE_SETREGS, thread, 0, &call);
  return false;
}

void finish_write(int pid, int thread) {
  constexpr long pidfd_open = 434, pidfd_getfd = 438;  // older C libraries lack the names
  user_regs_struct call{};
  ptrace(PTRACE_GETREGS, thread, 0, &call);
  const os::Descriptor process(static_cast<int>(syscall(pidfd_open, pid, 0)));
  const os::Descriptor file(static_cast<int>(syscall(pidfd_getfd, process.get(), call.rdi, 0)));
  if (!file || (fcntl(file.get(), F_GETFL) & O_NONBLOCK) != 0) return;
  const auto write_part = [&](const iovec& part) {
    for (std::size_t done = 0; done < part.iov_len;) {
      pollfd room{file.get(), POLLOUT, 0};
      while (poll(&room, 1, 20) == 0) {
        if (has_signal(thread)) return false;
      }
      // So little does not block once there is room.
      char bytes[PIPE_BUF];
      const std::size_t size = std::min(sizeof bytes, part.iov_len - done);
      if (!copy_from(thread, reinterpret_cast<std::uintptr_t>(part.iov_base) + done, bytes, size))
        return false;
      const ssize_t count = write(file.get(), bytes, size);
      if (count <= 0) return false;
      done += count;
      call.rax += count;
    }
    return true;
  };
  for (const iovec& part : unwritten_parts(thread, call)) {
    if (!write_part(part)) break;
  }
  ptrace(PTRACE_SETREGS, thread, 0, &call);
}
#else
bool restart_interrupted_call(int /*thread*/) { return false; }
void finish_write(int /*pid*/, int /*thread*/) {}
#endif

}  // namespace instep::stacks
