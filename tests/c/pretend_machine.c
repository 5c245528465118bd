// run: -n 6 TUTTI_MACHINE=2x4x2 PLACED=blocks
// run: -n 5 -bind-to socket TUTTI_MACHINE=2x4x2 PLACED=sockets
// run: -n 3 TUTTI_MACHINE=2x4x2:none PLACED=anywhere
// coarse: fine-grain ranks have the place of their process
/* Splits by hardware follow the machine that TUTTI_MACHINE describes. */
#include <stdlib.h>
#include <string.h>

#include "check.h"

enum { CORES = 8, CORES_PER_SOCKET = 4, SEVERAL = -1 };

/* The socket of one of a host's ranks. */
static int socket_of(int rank, int size) {
    const char *placed = getenv("PLACED");
    if (!strcmp(placed, "anywhere")) return SEVERAL;
    if (!strcmp(placed, "sockets")) return rank % 2;
    int first = rank * CORES / size, last = (rank + 1) * CORES / size - 1;
    return first / CORES_PER_SOCKET == last / CORES_PER_SOCKET ? first / CORES_PER_SOCKET : SEVERAL;
}

int main(void) {
    MPI_Comm host, socket;
    MPI_Info info;
    int rank, size, found, members = 0, expected = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &rank);
    MPI_Comm_size(host, &size);
    int mine = socket_of(rank, size);
    for (int other = 0; other < size; other++) expected += mine != SEVERAL && socket_of(other, size) == mine;

    char is_confined[8];
    MPI_Get_hw_resource_info(&info);
    MPI_Info_get_string(info, "hwloc://Package", &(int){sizeof is_confined}, is_confined, &found);
    CHECK(found && !strcmp(is_confined, mine == SEVERAL ? "false" : "true"));

    MPI_Info_set(info, "mpi_hw_resource_type", "Package");
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &socket);
    if (socket != MPI_COMM_NULL) {
        MPI_Comm_size(socket, &members);
        MPI_Comm_free(&socket);
    }
    CHECK_EQ(members, expected);
    MPI_Info_free(&info);
    MPI_Comm_free(&host);
    MPI_Finalize();
    return 0;
}
