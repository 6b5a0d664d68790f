#include "mpi/calls.h"

#include <gmock/gmock.h>

#include <vector>

#include "mpi/python_source.h"

namespace instep::mpi {
namespace {

Calls calls_of(const std::vector<Symbol>& symbols) { return calls_among(symbols, false); }

TEST(Calls, AreKnownInEveryLanguage) {
  for (const char* name : {"MPI_Comm_spawn", "mpi_comm_spawn_multiple_", "MPI_COMM_SPAWN"})
    EXPECT_EQ(calls_of({{name}}), Calls{.spawns = true}) << name;
  for (const char* name : {"MPI_Comm_accept", "mpi_comm_connect_f08_", "mpi_comm_join__",
                           "MPI_Open_port", "MPI_Publish_name", "mpi_lookup_name_"})
    EXPECT_EQ(calls_of({{name}}), Calls{.connects = true}) << name;
  EXPECT_EQ(calls_of({{"mpi_session_init_f08_"}}), Calls{.uses_sessions = true});
}

TEST(Calls, OfProfilersAndOfTheCxxHeaderDoNotCount) {
  EXPECT_EQ(calls_of({{"PMPI_Comm_spawn"}, {"MPI_Comm_spawn", true}, {"MPI_Comm_size"}}), Calls{});
  std::vector<Symbol> symbols{{"_ZNK3MPI9Intracomm6AcceptEPKcRKNS_4InfoEi", true},
                              {"MPI_Comm_accept"}};
  EXPECT_EQ(calls_of(symbols), Calls{});
  symbols.push_back({"MPI_Open_port"});
  EXPECT_TRUE(calls_of(symbols).connects);
}

TEST(PythonSource, ItsWordsNameTheCalls) {
  const auto calls = [](const std::string& text, bool futures_runner = false) {
    return read_python_source("from mpi4py import MPI\n" + text, futures_runner).calls;
  };
  EXPECT_EQ(calls("# Spawn nothing\nexcept ConnectionError"), Calls{});
  EXPECT_EQ(calls("MPI.COMM_SELF.Spawn_multiple("), Calls{.spawns = true});
  EXPECT_EQ(calls("with MPIPoolExecutor() as pool"), Calls{.spawns = true});
  EXPECT_EQ(calls("from mpi4py.futures import MPIPoolExecutor", true), Calls{});
  EXPECT_EQ(calls("world.Accept(port)"), Calls{.connects = true});
  EXPECT_EQ(calls("MPI.Session.Init()"), Calls{.uses_sessions = true});
}

TEST(PythonSource, IsWholeOnlyIfEveryImportIsKnown) {
  for (const char* text :
       {"", "\xef\xbb\xbfimport os.path, numpy as np  # arrays\r\n", "# import this\nimportant = 1",
        "import sys; from mpi4py.util import (dtlib,\n pkl5)", "try:import\tnumpy"})
    EXPECT_TRUE(read_python_source(text, false).is_whole) << text;
  for (const char* text :
       {"import os, solver", "if x: from . import a", "from .os import a", "import os as o, m",
        "import sys;import unittest", "exec(text)", "__import__('a')", "import os, \\\n a",
        "\xef\xbb\xbfimport a", "from a import*", "from a \\\n import b"})
    EXPECT_FALSE(read_python_source(text, false).is_whole) << text;
}

}  // namespace
}  // namespace instep::mpi
