#include "mpirun/probe/store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "model/text.h"
#include "os/files.h"

namespace instep::probe {
namespace {

namespace fs = std::filesystem;

// A launch may run for longer than a day, and its job's ledger then stays.
bool is_in_use(const fs::path& entry) {
  return std::ranges::any_of(os::list_directory(entry), [&](const std::string& name) {
    return static_cast<bool>(watch_liveness_fifo(entry / name));
  });
}

void remove_old_entries(const fs::path& directory) {
  const auto yesterday = fs::file_time_type::clock::now() - std::chrono::hours(24);
  for (const std::string& name : os::list_directory(directory)) {
    const fs::path entry = directory / name;
    std::error_code failure;
    const bool is_known = starts_with_any(name, "job- config- ledger-");
    if (is_known && fs::last_write_time(entry, failure) < yesterday && !failure &&
        !is_in_use(entry)) {
      fs::remove_all(entry, failure);
    }
  }
}

bool is_our_own(const std::string& path) {
  struct stat status {};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

}  // namespace

// Anybody can take a name there. All our launches try the same ones in the same order, and keep to
// a later one even if an earlier comes free.
std::optional<std::string> store_directory() {
  const std::string root = "/dev/shm/";
  const std::string usual = "instep-" + std::to_string(geteuid());
  if (is_our_own(root + usual)) return root + usual;
  std::vector<std::string> names = os::list_directory(root);
  std::ranges::sort(names);
  for (const std::string& name : names) {
    if (name.starts_with(usual + ".") && is_our_own(root + name)) return root + name;
  }
  for (int taken = 0;; ++taken) {
    const std::string path = root + usual + (taken > 0 ? "." + std::to_string(taken) : "");
    const bool is_made = mkdir(path.c_str(), S_IRWXU) == 0;
    if (!is_made && errno != EEXIST) return std::nullopt;
    // The caller's umask must not take our own rights away.
    if (is_made) chmod(path.c_str(), S_IRWXU);
    if (is_our_own(path)) return path;
    if (is_made) return std::nullopt;
  }
}

std::string name_in_store(std::string_view kind, std::string_view job_id,
                          std::string_view identity) {
  return fmt::format("{}-{}-{:x}", kind, job_id, std::hash<std::string_view>{}(identity));
}

std::optional<std::string> read_from_store(const std::string& name) {
  const auto directory = store_directory();
  return directory ? os::try_read_file(*directory + "/" + name) : std::nullopt;
}

void write_to_store(const std::string& name, std::string_view text) {
  const auto directory = store_directory();
  if (!directory) return;
  remove_old_entries(*directory);
  const std::string path = *directory + "/" + name;
  std::string draft = path + ".XXXXXX";
  const os::Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  if (file && (!os::write_all(file.get(), text) || rename(draft.c_str(), path.c_str()) != 0)) {
    unlink(draft.c_str());
  }
}

void remove_from_store(const std::string& name) {
  if (const auto directory = store_directory()) unlink((*directory + "/" + name).c_str());
}

os::Descriptor watch_liveness_fifo(const std::string& path) {
  os::Descriptor fifo(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  char byte = 0;
  // With no writer, a read finds the end of the stream.
  if (!fifo || (read(fifo.get(), &byte, 1) < 0 && errno == EAGAIN)) return fifo;
  fifo.close();
  errno = 0;
  return {};
}

}  // namespace instep::probe
