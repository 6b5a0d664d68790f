#include "os/installation.h"

#include <dlfcn.h>

#include <filesystem>

#include "model/error.h"
#include "os/own_process.h"

namespace instep::os {

std::string installation_prefix() {
  // Programs are in bin/ or lib/instep/.
  const auto directory = std::filesystem::path(own_executable()).parent_path();
  return directory.filename() == "bin" ? directory.parent_path()
                                       : directory.parent_path().parent_path();
}

std::string private_file(std::string_view name) {
  return installation_prefix().append("/lib/instep/").append(name);
}

void* load_from_module(std::string_view name, const char* symbol) {
  void* module = dlopen(private_file(name).c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* address = module != nullptr ? dlsym(module, symbol) : nullptr;
  if (address == nullptr) {
    throw Error(std::string("cannot load a part of instep: ") + dlerror(),
                "install the library that it names on this node, or install instep again");
  }
  return address;
}

}  // namespace instep::os
