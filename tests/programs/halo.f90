! Rank 0 waits for ever in a module's procedure, and the others in the main program.
module mesh
  use mpi
contains
  subroutine exchange()
    integer :: cell, error
    call MPI_Recv(cell, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  end subroutine
end module

program halo
  use mesh
  integer :: rank, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  if (rank == 0) call exchange()
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program
