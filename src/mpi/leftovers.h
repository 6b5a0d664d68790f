#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace instep::mpi {

// How the names start of the files in /dev/shm that a world's library removes only in MPI_Finalize.
// `store` is the name of the world's PMI store.
std::vector<std::string> shared_memory_prefixes(std::string_view store);

}  // namespace instep::mpi
