#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "model/environment.h"
#include "os/descriptor.h"

namespace instep::os {

// A command that is run for what it prints, on either stream, while we do something else.
class Query {
 public:
  Query(const std::vector<std::string>& argv, const Environment& environment);
  Query(const Query&) = delete;
  Query& operator=(const Query&) = delete;
  ~Query();

  // Whether it has ended, after waiting that long at most.
  bool wait(std::chrono::milliseconds patience);

  const std::string& text() const { return text_; }
  bool succeeded() const { return succeeded_; }

 private:
  int pid_ = 0;
  Descriptor output_;
  std::string text_;
  bool succeeded_ = false;
};

}  // namespace instep::os
