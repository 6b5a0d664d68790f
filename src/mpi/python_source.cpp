#include "mpi/python_source.h"

#include <algorithm>

#include "model/text.h"

namespace instep::mpi {
namespace {

// Not here, because they load what their caller names: ctypes, importlib, runpy, unittest, doctest.
constexpr std::string_view modules_without_mpi =
    " __future__ abc argparse array ast asyncio atexit base64 binascii bisect builtins bz2 calendar"
    " cmath codecs collections concurrent configparser contextlib copy csv dataclasses datetime"
    " decimal difflib enum errno faulthandler fcntl filecmp fileinput fnmatch fractions functools"
    " gc getopt getpass glob grp gzip hashlib heapq hmac inspect io itertools json locale logging"
    " lzma math mmap multiprocessing numbers operator optparse os pathlib pickle platform pprint"
    " pty pwd queue random re resource secrets select selectors shlex shutil signal socket sqlite3"
    " stat statistics string struct subprocess sys sysconfig tarfile tempfile termios textwrap"
    " threading time timeit traceback tty types typing unicodedata uuid warnings weakref xml"
    " zipfile zlib"
    " mpi4py numpy scipy pandas matplotlib sympy numba sklearn psutil tqdm yaml ";
constexpr std::string_view loading_words = " exec eval __import__ ";
constexpr std::string_view starting_words =
    " subprocess pty system popen execl execle execlp execlpe execv execve execvp execvpe"
    " posix_spawn posix_spawnp spawnl spawnlp spawnv spawnvp create_subprocess_exec"
    " create_subprocess_shell ";
constexpr std::string_view connecting_words =
    " Accept Connect Join Open_port Publish_name Lookup_name ";

bool is_known_module(std::string_view name) {
  return is_among(name.substr(0, name.find('.')), modules_without_mpi);
}

// Prose that has the word "import" counts as an unknown module, which errs on the safe side.
bool imports_only_known(std::string_view statement) {
  if (statement.find("import") == std::string_view::npos) return true;
  const auto words = split(statement.substr(0, statement.find(" #")), " \t,()*");
  auto word = std::find(words.begin(), words.end(), "import");
  if (word == words.end()) return statement.find(".import ") == std::string_view::npos;
  if (word - words.begin() >= 2 && word[-2] == "from") return is_known_module(word[-1]);
  for (++word; word != words.end(); ++word) {
    if (*word != "as" && word[-1] != "as" && !is_known_module(*word)) return false;
  }
  return true;
}

}  // namespace

PythonSource read_python_source(std::string_view text, bool futures_runner) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  PythonSource source{.is_whole = true};
  for (const std::string_view line : split(text, "\r\n")) {
    const auto first = line.find_first_not_of(" \t");
    if (first == std::string_view::npos || line[first] == '#') continue;
    for (const std::string_view statement : split(line, ";:"))
      source.is_whole &= imports_only_known(statement);
    source.calls.spawns |= !futures_runner && line.find("mpi4py.futures") != std::string_view::npos;
    for (const std::string_view word : split(line, " \t.,:;=()[]{}<>+-*/%&|^~!@#\\'\"")) {
      source.names_mpi4py |= word == "mpi4py";
      source.is_whole &= !is_among(word, loading_words);
      source.starts_programs |= is_among(word, starting_words);
      source.calls |= {word.starts_with("Spawn") || (!futures_runner && word == "MPIPoolExecutor"),
                       is_among(word, connecting_words), word == "Session"};
    }
  }
  // Other packages have sessions and connections too.
  if (!source.names_mpi4py) source.calls = {.spawns = source.calls.spawns};
  return source;
}

}  // namespace instep::mpi
