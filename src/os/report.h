#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "model/error.h"

namespace instep::os {

// "instep: what happened", then the advice, indented.
std::string format_message(std::string_view what, std::string_view advice = {});

Error time_limit_error(int seconds);

// Writes to standard output. Throws Error if it cannot.
void print(std::string_view text);
void print_warning(std::string_view warning);

// Returns the error's exit status.
int print_error(const Error& error);

// Runs a program's body in a known state, and turns what it throws into a message and a status.
int run_main(const std::function<int()>& body);

}  // namespace instep::os
