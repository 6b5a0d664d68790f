// Drops the open files, the terminal, the directory and the ids, in that order.
#include "os/become_user.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "model/text.h"
#include "os/descriptor.h"
#include "os/files.h"

namespace instep::os {

void become_user(unsigned user, unsigned group) {
  for (const std::string& name : list_directory("/proc/self/fd")) {
    const auto number = static_cast<int>(to_integer(name).value_or(0));
    if (number > STDERR_FILENO) fcntl(number, F_SETFD, FD_CLOEXEC);
  }
  if (const Descriptor terminal{open("/dev/tty", O_RDWR | O_CLOEXEC)}) {
    // A session's leader hangs itself up by leaving.
    const auto handler = signal(SIGHUP, SIG_IGN);
    ioctl(terminal.get(), TIOCNOTTY);
    signal(SIGHUP, handler);
  }
  // instep or Slurm may be installed for one of the user's other groups.
  const passwd* entry = getpwuid(user);
  const int grouped = entry != nullptr ? initgroups(entry->pw_name, group) : setgroups(0, nullptr);
  if (chdir("/") != 0 || grouped != 0 || setgid(group) != 0 || setuid(user) != 0 ||
      prctl(PR_SET_DUMPABLE, 0) != 0) {
    throw system_error("become user " + std::to_string(user));
  }
}

}  // namespace instep::os
