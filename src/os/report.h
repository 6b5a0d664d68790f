#pragma once

#include <functional>
#include <string_view>

#include "model/error.h"

namespace instep::os {

// "instep: what happened", then the advice, indented.
std::string format_message(std::string_view what, std::string_view advice = {});

Error time_limit_error(int seconds);

// Writes to standard output. Throws Error if it cannot.
void print(std::string_view text);
// These two write to standard error.
void print_note(const std::string& note);
inline void print_warning(const std::string& warning) { print_note("warning: " + warning); }

// Returns the error's exit status.
int print_error(const Error& error);

// Runs a program's body in a known state, and turns what it throws into a message and a status.
int run_main(const std::function<int()>& body);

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
