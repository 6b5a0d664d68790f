#pragma once

#include <boost/core/noncopyable.hpp>
#include <filesystem>

#include "agent/agent.h"
#include "model/request.h"
#include "mpi/workarounds.h"
#include "os/files.h"
#include "os/process_tree.h"

namespace instep::agent {

// The files in memory that a launch would leave on the node if its ranks are killed.
class Leftovers : boost::noncopyable {
 public:
  explicit Leftovers(const Assignment& assignment) : assignment_(assignment) {}

  ~Leftovers() {
    std::error_code nobody_to_tell;
    if (!directory_.empty()) std::filesystem::remove_all(directory_, nobody_to_tell);
    if (!prefixes_.empty() && is_on(assignment_.spec, Workaround::mpich_segments))
      os::remove_shared_memory(prefixes_);
  }

  // A private directory that goes with the launch.
  const std::string& directory() {
    if (directory_.empty()) {
      directory_ = os::make_private_directory(assignment_.contact.directory_prefix());
    }
    return directory_;
  }

  // Call it before `processes` are signalled to end.
  void note_segments_being_set_up(const std::vector<int>& processes) {
    if (!offers(assignment_.spec.protocol, Protocol::pmi)) return;
    for (const int pid : processes) {
      // MPICH gives these random names, so only a mapping tells whose they are.
      for (const os::Mapping& mapping : os::memory_map_of(pid)) {
        if (mapping.name.starts_with("/dev/shm/mpich_shar_tmp") && !mapping.is_deleted)
          prefixes_.emplace_back(base_name(mapping.name));
      }
    }
  }

  // A PMI store that the node's ranks use.
  void note_store(const std::string& name) { stores_.insert(name); }

  // Not all the ranks have reached MPI_Finalize, where the library removes a store's files. MPICH,
  // from version 5, names them by the store's 32-bit FNV-1a hash.
  void note_unfinalized_ranks() {
    for (const std::string& store : stores_) {
      std::uint32_t hash = 2166136261U;
      for (const char byte : store) hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619U;
      prefixes_.push_back(fmt::format("mpich_shm_{:x}_", hash));
      prefixes_.push_back(fmt::format("mpich_vci_{:x}_", hash));
    }
  }

 private:
  const Assignment& assignment_;
  std::string directory_;
  std::set<std::string> stores_;
  std::vector<std::string> prefixes_;
};

}  // namespace instep::agent
