// The timed lines that --verbose and INSTEP_DEBUG ask for, from every process of a launch.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace instep::os {

constexpr const char* trace_variable = "INSTEP_DEBUG";
constexpr std::string_view trace_mark = "instep[";

// Ask first where the text costs something to make.
bool is_tracing();
void start_tracing();

// "instep[12:00:01.234 n1 instep-agent 4711]: TEXT". Never give it a secret or a variable's value.
void trace(std::string_view text);

// Where whole lines go in place of standard error. An empty function puts them back there.
void redirect_trace(std::function<void(const std::string&)> sink);

}  // namespace instep::os
