#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "pmi/pmix/info.h"

namespace instep::pmix {

// What ranks publish for each other: MPI_Publish_name's ports, and the rendezvous through which
// Open MPI connects two worlds.
class NameService {
 public:
  struct Entry {
    std::string key;
    std::shared_ptr<pmix_value_t> value;
    pmix_proc_t owner{};
    bool read_once = false;
  };

  struct Lookup {
    std::vector<std::string> keys;
    bool wait = false;                                      // until all the keys are there
    std::function<void(const std::vector<Entry>&)> answer;  // empty: not found
  };

  // False, and nothing is published, if a key is taken.
  bool publish(const std::vector<Entry>& entries);
  // No keys: all of the owner's. False if there was none to remove.
  bool unpublish(const pmix_proc_t& owner, const std::vector<std::string>& keys);
  // False if the lookup was left waiting.
  bool look_up(int ticket, Lookup lookup);
  // Answers a lookup that still waits with what there is.
  void expire(int ticket);

 private:
  bool has_all(const Lookup& lookup) const;
  void answer(const Lookup& lookup);

  std::map<std::string, Entry> entries_;
  std::map<int, Lookup> waiting_;
};

}  // namespace instep::pmix
