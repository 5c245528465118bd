/* The interface of FG-MPI, for fine-grain ranks. A program needs none of it to run with mpiexec -nfg. */
#ifndef TUTTI_FGMPI_H
#define TUTTI_FGMPI_H

#include "mpi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A map gets these in place of a rank, before the first rank and after the last. What it returns is then ignored. */
#define MAP_INIT_ACTION (-1)
#define MAP_FINALIZE_ACTION (-2)

typedef int PROCESS;
/* The main function of a rank. */
typedef int (*FG_ProcessPtr_t)(int argc, char **argv);
/* Gives the function of a rank of MPI_COMM_WORLD. */
typedef FG_ProcessPtr_t (*FG_MapPtr_t)(int argc, char **argv, int rank);
/* Gives the map. The name is the value of the variable FGMAP, or empty. */
typedef FG_MapPtr_t (*LookupMapPtr_t)(int argc, char **argv, char *name);

/* Runs this process's ranks, which share the program's variables, and returns when the job's have all ended. */
int FGmpiexec(int *argc, char ***argv, LookupMapPtr_t lookup);

/* These two let the other ranks of the process run. */
void MPIX_Yield(void);
void MPIX_Usleep(unsigned long long microseconds);

/* How many ranks this process has, and the first of them. They follow each other in MPI_COMM_WORLD. */
int MPIX_Get_collocated_size(int *size);
int MPIX_Get_collocated_startrank(int *startrank);
/* How many processes the job has. */
int MPIX_Get_n_size(int *size);

#ifdef __cplusplus
}
#endif

#endif
