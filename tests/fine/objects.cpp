// Each rank has its own static objects, and its own exceptions while it waits in a handler.
#include <mpi.h>

#include <iostream>
#include <string>

static struct Witness {
    std::string story = "born";
    ~Witness() { std::cout << story + "\n"; }
} witness;

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    try {
        try {
            throw rank;
        } catch (int) {
            MPI_Barrier(MPI_COMM_WORLD);
            throw;
        }
    } catch (int thrown) {
        witness.story += ":" + std::to_string(rank) + "=" + std::to_string(thrown);
    }
    return MPI_Finalize();
}
