#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace instep::mpi {

// How the names start of the files in /dev/shm that a world's library removes only in MPI_Finalize.
// `store` is the name of the world's PMI store.
std::vector<std::string> shared_memory_prefixes(std::string_view store);

// The files in /dev/shm that MPICH has mapped and not yet unlinked, by a process's /proc/PID/maps.
// Their names are random, so nothing else tells whose they are.
std::vector<std::string> segments_being_set_up(std::string_view maps);

}  // namespace instep::mpi
