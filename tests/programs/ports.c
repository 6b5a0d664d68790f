/* Two ranks use MPI's ports and names, and each prints "MODE=ok size=2" if all went as it should.
 *
 *   ports publish   rank 1 looks up the name that rank 0 published
 *   ports absent    both look up a name that nobody published
 *   ports connect   rank 1 connects to the port at which rank 0 accepts
 *   ports join      they join over a socket
 */
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mpi_library.h"

static int rank;

static int publish(void) {
  char port[MPI_MAX_PORT_NAME] = "a-port", found[MPI_MAX_PORT_NAME] = "";
  if (rank == 0) MPI_Publish_name("service", MPI_INFO_NULL, port);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Lookup_name("service", MPI_INFO_NULL, found);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) MPI_Unpublish_name("service", MPI_INFO_NULL, port);
  return strcmp(found, port) == 0;
}

static int look_up_absent(void) {
  char found[MPI_MAX_PORT_NAME];
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  return MPI_Lookup_name("absent", MPI_INFO_NULL, found) != MPI_SUCCESS;
}

static int exchange(MPI_Comm other) {
  int peer = -1;
  MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &peer, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
  MPI_Comm_disconnect(&other);
  return peer == 1 - rank;
}

static int accept_or_connect(void) {
  char port[MPI_MAX_PORT_NAME] = "";
  MPI_Comm other;
  if (rank == 0) MPI_Open_port(MPI_INFO_NULL, port);
  MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
  (rank == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
  return exchange(other);
}

static int join(void) {
  struct sockaddr_in address = {.sin_family = AF_INET};
  socklen_t length = sizeof address;
  int end = socket(AF_INET, SOCK_STREAM, 0);
  if (rank == 0) {
    char host[256];
    gethostname(host, sizeof host);
    if (listen(end, 1) != 0 || getsockname(end, (struct sockaddr*)&address, &length) != 0) abort();
    memcpy(&address.sin_addr, gethostbyname(host)->h_addr, sizeof address.sin_addr);
  }
  MPI_Bcast(&address, sizeof address, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (rank == 0) end = accept(end, NULL, NULL);
  if (rank == 1 && connect(end, (struct sockaddr*)&address, length) != 0) abort();
  MPI_Comm other;
  MPI_Comm_join(end, &other);
  return exchange(other);
}

int main(int argc, char** argv) {
  int size, ok = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int i = 1; i < argc; i++) {
    if (strcmp(argv[i], "publish") == 0) ok = publish();
    if (strcmp(argv[i], "absent") == 0) ok = look_up_absent();
    if (strcmp(argv[i], "connect") == 0) ok = accept_or_connect();
    if (strcmp(argv[i], "join") == 0) ok = join();
    printf("%s=%s size=%d\n", argv[i], ok ? "ok" : "wrong", size);
    fflush(stdout);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
