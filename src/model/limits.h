#pragma once

#include <cstddef>

// Input past one of these is refused. Each is above any real machine, and the manual states them.
namespace instep::limits {

constexpr int ranks = 100'000'000;
constexpr int nodes = 1'000'000;
constexpr int cpus_per_node = 65'535;
constexpr int gpus_per_node = 1024;
constexpr int ranks_per_node = 65'535;  // PMIx and Slurm count a node's ranks in 16 bits
constexpr std::size_t programs = 1'000'000;
constexpr std::size_t list_items = 4'000'000;  // hosts and CPUs in all of a launch's lists
constexpr std::size_t copied_bytes = std::size_t{1} << 30;  // shared variables, times the programs
constexpr std::size_t host_name_bytes = 255;
constexpr std::size_t file_bytes = std::size_t{64} << 20;
constexpr std::size_t whole_line_bytes = std::size_t{2} << 20;

}  // namespace instep::limits
