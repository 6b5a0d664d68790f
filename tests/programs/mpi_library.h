/* MPI, as every test program needs it. */
#pragma once

#include <mpi.h>
#include <stddef.h>

#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION / 100000 == 400
/* MPICH 4.0 often hangs in MPI_Finalize across nodes, under its own launcher too: it waits for UCX
 * to flush connections to ranks that have stopped listening. This takes the flush out. */
void* ucp_disconnect_nb(void* endpoint) {
  (void)endpoint;
  return NULL;
}
#endif
