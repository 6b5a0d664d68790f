// Notes those files as the launch goes, and removes them at its end.
#include "agent/leftovers.h"

#include <filesystem>

#include "mpi/leftovers.h"
#include "os/files.h"
#include "os/shared_memory.h"
#include "quirks/quirks.h"

namespace instep::agent {

Leftovers::~Leftovers() {
  std::error_code nobody_to_tell;
  if (!directory_.empty()) std::filesystem::remove_all(directory_, nobody_to_tell);
  if (!prefixes_.empty() && is_on(assignment_.spec, Quirk::mpich_segments))
    os::remove_shared_memory(prefixes_);
}

const std::string& Leftovers::directory() {
  if (directory_.empty()) {
    directory_ = os::make_private_directory(assignment_.contact.directory_prefix());
  }
  return directory_;
}

void Leftovers::note_segments_being_set_up(const std::vector<int>& processes) {
  if (!offers(assignment_.spec.protocol, Protocol::pmi)) return;
  for (const int pid : processes) {
    const auto maps = os::try_read_file("/proc/" + std::to_string(pid) + "/maps");
    for (std::string& name : mpi::segments_being_set_up(maps.value_or(""))) {
      prefixes_.push_back(std::move(name));
    }
  }
}

void Leftovers::note_unfinalized_ranks() {
  for (const std::string& store : stores_) {
    for (std::string& prefix : mpi::shared_memory_prefixes(store))
      prefixes_.push_back(std::move(prefix));
  }
}

}  // namespace instep::agent
