// Each rank uses the standard streams and the locale of C++ in its own way.
#include <mpi.h>

#include <fstream>
#include <iomanip>
#include <iostream>
#include <sstream>

struct Comma : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
};

static int total(int value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return value;
}

int main(int argc, char **argv) {
    bool was_synchronized = std::ios::sync_with_stdio(false);
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    std::ofstream log;
    auto *usual = std::cout.rdbuf();
    if (rank == 1) std::cout << std::hex, std::locale::global(std::locale(std::locale(), new Comma));
    if (rank == 2) std::cout.setstate(std::ios::failbit);
    if (rank == 3) log.open("log3"), std::cout.rdbuf(log.rdbuf());
    if (rank == 4) std::cerr.rdbuf(nullptr);
    std::cout << std::setprecision(rank + 1) << rank << " total " << std::flush << total(rank) << " " << 1. / 3 << std::endl;
    std::cerr << rank << " complains " << total(1) << " times\n";
    std::string word;
    std::ostringstream text;
    std::cin >> word;
    text << 0.5;
    total(0);
    std::cout << rank << " " << text.str() << " " << word << " " << std::cin.fail() << was_synchronized << std::endl;
    std::cout.rdbuf(usual);
    return MPI_Finalize();
}
