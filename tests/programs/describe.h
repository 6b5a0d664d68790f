/* The part of a rank's report that needs no MPI: NAME=VALUE words, percent-encoded. */
#pragma once

#define _GNU_SOURCE
#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void print_field(const char* name, size_t name_length, const char* value) {
  printf(" %.*s=", (int)name_length, name);
  for (const unsigned char* c = (const unsigned char*)value; *c; c++) {
    printf(isgraph(*c) && *c != '%' ? "%c" : "%%%02X", *c);
  }
}

static void print_cpus(void) {
  cpu_set_t cpus;
  const char* separator = "";
  sched_getaffinity(0, sizeof cpus, &cpus);
  printf(" cpus=");
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (!CPU_ISSET(cpu, &cpus)) continue;
    printf("%s%d", separator, cpu);
    separator = ",";
  }
}

static void print_limits(void) {
  static const char* const names[] = {
      [RLIMIT_AS] = "as",       [RLIMIT_CORE] = "core",   [RLIMIT_CPU] = "cpu",
      [RLIMIT_DATA] = "data",   [RLIMIT_FSIZE] = "fsize", [RLIMIT_NOFILE] = "nofile",
      [RLIMIT_NPROC] = "nproc", [RLIMIT_RSS] = "rss",     [RLIMIT_STACK] = "stack"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    struct rlimit limit;
    if (!names[i] || getrlimit(i, &limit) != 0) continue;
    printf(" limit_%s=%lld", names[i], (long long)limit.rlim_cur);
  }
  const mode_t mask = umask(0);
  umask(mask);
  printf(" umask=%03o nice=%d", mask, getpriority(PRIO_PROCESS, 0));
}

/* Ends the line that the caller began. It holds the variables named TEST_*, and those that the
 * variable SHOW lists between spaces. With SHOW=*, it holds every variable and limit. */
static inline void describe_process(void) {
  char text[4096];
  struct rlimit memlock;
  const char* step = getenv("SLURM_STEP_ID");
  const int everything = getenv("SHOW") && strcmp(getenv("SHOW"), "*") == 0;

  gethostname(text, sizeof text);
  getrlimit(RLIMIT_MEMLOCK, &memlock);
  printf(" host=%s pid=%d step=%s memlock=%lld", text, getpid(), step ? step : "-",
         (long long)memlock.rlim_cur);
  print_cpus();
  if (getcwd(text, sizeof text)) print_field("cwd", 3, text);
  for (char** entry = environ; *entry; entry++) {
    size_t length = strcspn(*entry, "=");
    if (!everything && strncmp(*entry, "TEST_", 5) != 0) continue;
    print_field(*entry, length, *entry + length + 1);
  }
  if (everything) print_limits();
  snprintf(text, sizeof text, "%s", getenv("SHOW") ? getenv("SHOW") : "");
  for (char* name = strtok(text, " "); name; name = strtok(NULL, " ")) {
    if (getenv(name)) print_field(name, strlen(name), getenv(name));
  }
  printf("\n");
  fflush(stdout);
}

/* Under a terminal, too, a report is one write, so that no launcher tears it. */
static inline void buffer_whole_reports(void) {
  static char buffer[1 << 16];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
}
