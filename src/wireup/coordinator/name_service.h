// What ranks publish for each other: MPI_Publish_name's ports, and the rendezvous through which
// Open MPI connects two worlds.
#pragma once

#include <functional>
#include <map>

#include "model/wireup.h"

namespace instep::wireup {

class NameService {
 public:
  using Answer = std::function<void(std::vector<PublishedName>)>;  // empty: not found

  // False, and nothing is published, if a key is taken.
  bool publish(const Publish& request);
  // False if there was nothing to remove.
  bool unpublish(const Unpublish& request);
  // Returns 0 if it has answered, and otherwise the number under which the lookup waits.
  int look_up(const Lookup& request, Answer answer);
  // Answers a lookup that still waits with what there is.
  void expire(int number);

 private:
  struct Entry {
    PublishedName name;
    bool read_once = false;
  };

  bool has_all(const Lookup& request) const;
  std::vector<PublishedName> take(const Lookup& request);

  std::map<std::string, Entry> entries_;
  std::map<int, std::pair<Lookup, Answer>> waiting_;
  int last_number_ = 0;
};

}  // namespace instep::wireup
