// Built several ways, into programs and libraries with the symbols and dependencies of real ones.
#ifdef OPENMPI
const char ompi_version_string[] = OPENMPI;
int ompi_mpi_init(void) { return 0; }
#endif

#ifdef MPICH
const char MPII_Version_string[] = MPICH;
int MPIR_Err_create_code(void) { return 0; }
#endif

#if defined(OPENMPI) || defined(MPICH)
int MPI_Init(void) { return 0; }
int MPI_Comm_spawn(void) { return 0; }
#endif

#ifdef SPAWNS
int MPI_Comm_spawn(void);
int spawn_workers(void) { return MPI_Comm_spawn(); }
#endif

#ifdef OPENS
const char* library_to_open(void) { return OPENS; }
#endif

int main(void) { return 0; }
