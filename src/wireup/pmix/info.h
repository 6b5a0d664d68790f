#pragma once

#include <pmix.h>
#include <pmix_server.h>

#include <boost/core/noncopyable.hpp>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <span>

#include "model/world.h"

// libpmix's keyed values, with owners.
namespace instep::pmix {

using Infos = std::span<const pmix_info_t>;

// A world's namespace is the launch's name, "@" and its number from 1, as Open MPI 5 expects.
pmix_proc_t process_of(const std::string& launch_name, RankId rank);

// A value as bytes that keep its type, for the way through the coordinator, and back. The caller
// destructs the unpacked one.
std::string pack(const pmix_value_t& value);
pmix_value_t unpack(std::string bytes);

const pmix_value_t* find(Infos infos, std::string_view key);
bool find_flag(Infos infos, std::string_view key);
std::optional<std::string> find_text(Infos infos, std::string_view key);
std::string_view find_bytes(Infos infos, std::string_view key);  // empty if there are none
std::optional<int> find_integer(Infos infos, std::string_view key);

// Builds an array of them. Each is copied as it is added.
class InfoList : boost::noncopyable {
 public:
  InfoList() = default;
  ~InfoList();

  void add(const char* key, const void* value, pmix_data_type_t type);
  void add_flag(const char* key, bool value = true) { add(key, &value, PMIX_BOOL); }
  void add_u16(const char* key, std::uint16_t value) { add(key, &value, PMIX_UINT16); }
  void add_u32(const char* key, std::uint32_t value) { add(key, &value, PMIX_UINT32); }
  void add_rank(const char* key, pmix_rank_t value) { add(key, &value, PMIX_PROC_RANK); }
  void add_text(const char* key, const std::string& value) { add(key, value.c_str(), PMIX_STRING); }
  void add_list(const char* key, InfoList& list) { add(key, &list.array(), PMIX_DATA_ARRAY); }

  // These end the adding.
  pmix_info_t* data() { return static_cast<pmix_info_t*>(array().array); }
  std::size_t size() { return array().size; }

 private:
  pmix_data_array_t& array();

  void* list_ = PMIx_Info_list_start();
  pmix_data_array_t array_{};
};

// Text that libpmix allocated.
struct FreeText {
  void operator()(char* text) const { std::free(text); }
};
using OwnedText = std::unique_ptr<char, FreeText>;

}  // namespace instep::pmix
