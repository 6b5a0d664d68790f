// Makes and removes a launch's files in /dev/shm.
#include "os/shared_memory.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "os/descriptor.h"
#include "os/files.h"

namespace instep::os {

std::string make_private_directory(const std::string& prefix) {
  const char* temporary = std::getenv("TMPDIR");
  for (const char* parent : {"/dev/shm", temporary != nullptr ? temporary : "/tmp", "/tmp"}) {
    std::string path = std::string(parent) + "/" + prefix + "XXXXXX";
    if (mkdtemp(path.data()) != nullptr) return path;
  }
  throw system_error("make a directory in /dev/shm or /tmp");
}

void remove_shared_memory(const std::vector<std::string>& prefixes) {
  for (const std::string& name : list_directory("/dev/shm")) {
    const std::string path = "/dev/shm/" + name;
    for (const std::string& prefix : prefixes) {
      struct stat file {};
      std::error_code nobody_to_tell;
      if (name.starts_with(prefix) && lstat(path.c_str(), &file) == 0 && file.st_uid == geteuid()) {
        std::filesystem::remove_all(path, nobody_to_tell);
      }
    }
  }
}

}  // namespace instep::os
