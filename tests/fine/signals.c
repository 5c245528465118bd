/* Each rank has its own handlers, mask and alarm, and a signal from outside reaches every rank of its process. */
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

static volatile sig_atomic_t odd, even, alarms, outside;

static void count_odd(int signal) { odd += signal == SIGUSR1; }
static void count_even(int signal) { even += signal == SIGUSR1; }
static void count_alarm(int signal) { alarms += signal == SIGALRM; }
static void count_outside(int signal) { outside += signal == SIGUSR2; }

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    CHECK(signal(SIGUSR1, rank % 2 ? count_odd : count_even) == SIG_DFL);
    signal(SIGALRM, count_alarm), signal(SIGUSR2, count_outside);
    sigset_t set;
    sigemptyset(&set), sigaddset(&set, SIGHUP);
    if (rank == 1) sigprocmask(SIG_BLOCK, &set, NULL);
    CHECK_EQ(alarm(100 + 10 * rank), 0);
    MPI_Barrier(MPI_COMM_WORLD);

    raise(SIGUSR1);
    CHECK(odd == rank % 2 && even == 1 - rank % 2);
    sigprocmask(SIG_BLOCK, NULL, &set);
    CHECK_EQ(sigismember(&set, SIGHUP), rank == 1);
    CHECK_EQ((alarm(0) + 9) / 10, 10 + rank);

    /* The alarm comes while the rank spins, sleeps, or waits in MPI for a rank that has no alarm. */
    if (rank < 3) setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200000}, NULL);
    if (rank == 0) while (!alarms) continue;
    if (rank == 1) CHECK(alarms || sleep(1000) > 0);
    if (rank == 3) nanosleep(&(struct timespec){.tv_nsec = 500000000}, NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    while (rank == 2 && !alarms) usleep(1000);
    CHECK_EQ(alarms, rank < 3);

    if (rank == 0) {
        if (fork() == 0) _exit(kill(getppid(), SIGUSR2));
        wait(NULL);
    }
    while (!outside) usleep(1000);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQ(outside, 1);
    MPI_Finalize();
    /* A rank that has no handler dies of the signal, whatever the others have. */
    if (rank == 3 && argc > 1) signal(SIGUSR1, SIG_DFL), raise(SIGUSR1);
    return 0;
}
