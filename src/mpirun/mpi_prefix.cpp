#include <filesystem>

#include "mpirun/commands.h"
#include "os/files.h"
#include "os/installation.h"
#include "os/own_process.h"

namespace instep::mpirun {

namespace fs = std::filesystem;

int make_prefix(const std::vector<std::string>& arguments) {
  if (arguments.size() != 2)
    throw Error("--make-prefix takes two directories",
                "instep --make-prefix MPI_PREFIX NEW_DIRECTORY");
  const fs::path mpi = fs::absolute(arguments[0]);
  const fs::path prefix = arguments[1];
  const fs::path shims = os::installation_prefix() + "/libexec/instep";
  if (!fs::exists(mpi / "bin/mpirun") && !fs::exists(mpi / "bin/mpiexec"))
    throw Error(quote(mpi.string()) + " has no bin/mpirun",
                "give the directory in which the MPI is installed");
  if (fs::exists(prefix) && !fs::is_empty(prefix))
    throw Error(quote(prefix.string()) + " is not empty", "remove it, or name a new directory");
  try {
    fs::create_directories(prefix / "bin");
    for (const std::string& name : os::list_directory(mpi)) {
      if (name != "bin") fs::create_symlink(mpi / name, prefix / name);
    }
    for (const std::string& name : os::list_directory(mpi / "bin"))
      fs::create_symlink(fs::exists(shims / name) ? shims / name : mpi / "bin" / name,
                         prefix / "bin" / name);
    fs::create_symlink(os::own_executable(), prefix / "bin/instep");
  } catch (const fs::filesystem_error& error) {
    throw Error("cannot make " + quote(prefix.string()) + ": " + error.code().message());
  }
  return 0;
}

}  // namespace instep::mpirun
