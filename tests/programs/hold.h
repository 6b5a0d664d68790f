/* Keeps a rank alive until its test lets it go, and shows the signals that it gets meanwhile. */
#pragma once

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Adds bytes to the file ticks.RANK until a file "release" exists. */
static void hold(int rank) {
  char name[32];
  snprintf(name, sizeof name, "ticks.%d", rank);
  FILE* ticks = fopen(name, "w");
  do {
    fputc('.', ticks);
    fflush(ticks);
    usleep(20000);
  } while (access("release", F_OK) != 0);
  fclose(ticks);
}

static char caught_lines[NSIG][32];

static void print_caught(int number) {
  if (write(STDOUT_FILENO, caught_lines[number], strlen(caught_lines[number])) < 0) _exit(99);
}

static void catch_signals(int rank) {
  const int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
    sprintf(caught_lines[numbers[i]], "caught=%d by=%d\n", numbers[i], rank);
    signal(numbers[i], print_caught);
  }
}
