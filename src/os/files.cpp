#include "os/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "model/limits.h"
#include "model/text.h"
#include "os/descriptor.h"

namespace instep::os {

std::optional<std::string> read_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return std::nullopt;
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) throw system_error("read " + quote(path));
  std::string text;
  std::array<char, 16384> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  // A pipe has no size, so the limit is checked as it is read too.
  while (std::max<std::size_t>(status.st_size, text.size()) <= limits::file_bytes) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count > 0) text.append(buffer.data(), count);
    if (count < 0 && errno != EINTR) throw system_error("read " + quote(path));
  }
  throw Error(
      quote(path) + " is over the limit of " + std::to_string(limits::file_bytes >> 20) + " MiB",
      "check that it is the file you meant");
}

std::optional<std::string> try_read_file(const std::string& path) {
  try {
    return read_file(path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::string first_line_of(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string start(256, '\0');
  start.resize(read_some(file.get(), start).value_or(0));
  return start.substr(0, start.find('\n'));
}

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  std::error_code failure;
  for (std::filesystem::directory_iterator entry(path, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    names.push_back(entry->path().filename());
  }
  return names;
}

std::vector<int> list_numbers(const std::string& path) {
  std::vector<int> numbers;
  for (const std::string& name : list_directory(path)) {
    if (to_integer(name)) numbers.push_back(to_int(name));
  }
  return numbers;
}

bool is_executable_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

std::vector<std::string> path_directories(const Environment& environment) {
  std::string_view rest = lookup(environment, "PATH").value_or("/usr/local/bin:/usr/bin:/bin");
  std::vector<std::string> directories;
  for (std::size_t end = 0; end != std::string_view::npos; rest.remove_prefix(end + 1)) {
    end = rest.find(':');
    directories.emplace_back(end == 0 || rest.empty() ? "." : rest.substr(0, end));
  }
  return directories;
}

std::optional<std::string> find_on_path(const std::string& name, const Environment& environment) {
  for (std::string& path : path_directories(environment)) {
    if (is_executable_file(path.append("/").append(name))) return path;
  }
  return std::nullopt;
}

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
