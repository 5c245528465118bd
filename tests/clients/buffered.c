/* Buffers its output as its argument says, and then ends without flushing it. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    static char buffer[4096];
    if (!strcmp(argv[1], "none")) setvbuf(stdout, NULL, _IONBF, 0);
    if (!strcmp(argv[1], "full")) setvbuf(stdout, NULL, _IOFBF, 0);
    if (!strcmp(argv[1], "own")) setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    if (strcmp(argv[1], "full")) printf("a");
    MPI_Init(&argc, &argv);
    MPI_Finalize();
    printf("%s\n", "b");
    putchar('c');
    _exit(0);
}
