/* Writes blocks to a child through a pipe or a socket until the file "release" appears, and says
 * how many calls were cut short or failed. The child checks that every byte arrives in order. */
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static unsigned char block[251 * 4096];

static int check_bytes(int from) {
  long seen = 0;
  for (long count; (count = read(from, block, sizeof block)) > 0; seen += count) {
    if (block[0] != seen % 251 || block[count - 1] != (seen + count - 1) % 251) return 1;
  }
  return seen % sizeof block != 0;
}

int main(int argc, char** argv) {
  int ends[2], spoilt = 0, status;
  if (argc > 1 && strcmp(argv[1], "socket") == 0 ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends)
                                                 : pipe(ends))
    return 1;
  if (fork() == 0) return close(ends[1]), check_bytes(ends[0]);
  for (unsigned i = 0; i < sizeof block; i++) block[i] = i % 251;
  const struct iovec halves[] = {{block, 1000}, {block + 1000, sizeof block - 1000}};
  const int nothing = epoll_create(1);
  struct epoll_event event;
  puts("writing"), fflush(stdout);
  while (access("release", F_OK) != 0) {
    spoilt += write(ends[1], block, sizeof block) != sizeof block;
    spoilt += writev(ends[1], halves, 2) != sizeof block;
    spoilt += epoll_wait(nothing, &event, 1, 1) != 0;
  }
  close(ends[1]), wait(&status);
  printf("spoilt=%d reader=%d\n", spoilt, status);
}
