// run: -n 2
// run: -n 4
/* A container forbids cross-memory copy in the middle of an epoch. Nothing is lost, repeated or reordered. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "check.h"

enum { INTS = 100000, ROUNDS = 6 };

static void deny(unsigned call) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
}

int main(void) {
    static int cells[INTS], ones[INTS], before[ROUNDS][INTS];
    int rank, size;
    MPI_Win win;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; i < INTS; i++) ones[i] = 1;
    MPI_Win_create(cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    for (int round = 0; round < ROUNDS; round++) {
        /* An odd rank is refused between the two halves of one accumulation. */
        if (round == 2) deny(rank % 2 ? SYS_process_vm_writev : SYS_process_vm_readv);
        MPI_Get_accumulate(ones, INTS, MPI_INT, before[round], INTS, MPI_INT, (rank + 1) % size, 0, INTS, MPI_INT,
                           MPI_SUM, win);
    }
    MPI_Win_fence(0, win);
    for (int i = 0; i < INTS; i++) {
        CHECK_EQ(cells[i], ROUNDS);
        for (int round = 0; round < ROUNDS; round++) CHECK_EQ(before[round][i], round);
    }
    MPI_Win_free(&win);
    return MPI_Finalize();
}
