#pragma once

#include "os/descriptor.h"

// /dev/shm/instep-UID, where a user's launches on one host leave things for each other. Nothing
// depends on it: where it cannot be used, nothing is stored and nothing is found.
namespace instep::probe {

// Ours, closed to others, and made if it is missing. If another user has its name, it is
// instep-UID.1 or the next that is free. None if /dev/shm cannot be written.
std::optional<std::string> store_directory();

// "job-4711-9f86d081884c7d65".
std::string name_in_store(std::string_view kind, std::string_view job_id,
                          std::string_view identity);

std::optional<std::string> read_from_store(const std::string& name);
// Readers see all of it or none. It also removes what jobs of earlier days have left.
void write_to_store(const std::string& name, std::string_view text);
void remove_from_store(const std::string& name);

// A process holds a FIFO open to show that it lives. Like a file lock it ends with its holder, but
// several can be polled at once. Not open if nobody holds it, with errno 0, or on a failure.
os::Descriptor watch_liveness_fifo(const std::string& path);

}  // namespace instep::probe
