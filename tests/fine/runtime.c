/* Each rank uses the C library's state in its own way, and waits for the others between any two steps. What it prints
 * must not depend on whether the ranks are processes. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <getopt.h>
#include <locale.h>
#include <mpi.h>
#include <pwd.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

static int rank;

#define SAY(format, ...) printf("%d " format "\n", rank, __VA_ARGS__)
#define THEN MPI_Barrier(MPI_COMM_WORLD);

static void draw(void) {
    static char array[64];
    SAY("unseeded %d %ld", rand(), lrand48());
    srand(rank), srand48(rank);
    THEN SAY("seeded %d %f", rand(), drand48());
    char *first = initstate(rank + 7, array, sizeof array);
    THEN SAY("own array %ld", random());
    THEN SAY("switched %d", setstate(first) == array);
    THEN SAY("first array %ld", random());
    unsigned short seed[7] = {1, 2, 3, 4, 5, 6, 7 + rank}, *previous = seed48(seed);
    THEN SAY("previous %d %d", previous[0], previous[2]);
    lcong48(seed);
    THEN SAY("own addend %ld", mrand48());
    THEN SAY("own seed %ld", nrand48(seed));
}

static void parse(void) {
    char text[20], *words[] = {"name", "file", rank % 2 ? "-ab?" : "-cba", "--long=7", "more", "-c", NULL};
    sprintf(text, "a,%d,%d", rank, 2 * rank);
    for (char *token = strtok(text, ","); token; token = strtok(NULL, ",")) {
        THEN SAY("token %s", token);
    }
    const struct option options[] = {{"long", required_argument, NULL, 'l'}, {0}};
    opterr = 0;
    for (int letter; (letter = getopt_long(6, words, "abc", options, NULL)) != -1;) {
        THEN SAY("option %c %d %s", letter, optind, optarg ? optarg : "-");
    }
    SAY("operands %s %s", words[optind], words[optind + 1]);
}

static void look_up(void) {
    time_t then = rank * 40000000L;
    struct tm *parts = gmtime(&then);
    char *date = asctime(parts), *address = inet_ntoa((struct in_addr){rank}), *digits = l64a(rank + 100);
    struct passwd *user = getpwuid(rank % 2);
    THEN SAY("buffers %d %.24s %s %s %s", parts->tm_year, date, address, digits, user ? user->pw_name : "-");
    SAY("table %d", hcreate(10));
    hsearch((ENTRY){"key", (void *)(long)rank}, ENTER);
    THEN SAY("found %ld", (long)hsearch((ENTRY){"key", NULL}, FIND)->data);
    hdestroy();
}

static void configure(void) {
    static char entry[20];
    sprintf(entry, "PUT=%d", rank);
    if (rank % 2) setenv("SET", entry, 1), unsetenv("HOME");
    if (rank % 3) putenv(entry), setenv("TZ", rank % 3 == 1 ? "AAA3" : "BBB-5", 1), tzset();
    if (rank % 2) setlocale(LC_ALL, "C.UTF-8"), umask(rank);
    if (rank == 2) uselocale(newlocale(LC_ALL_MASK, "C.UTF-8", NULL));
    const char *names[] = {"SET", "PUT", "HOME"};
    for (int i = 0; i < 3; i++) {
        THEN SAY("%s is %s", names[i], getenv(names[i]) ? getenv(names[i]) : "unset");
    }
    struct tm parts;
    SAY("hour %d", localtime_r(&(time_t){0}, &parts)->tm_hour);
    SAY("locale %s %zu umask %o", setlocale(LC_ALL, NULL), MB_CUR_MAX, umask(022));
    errno = rank + 1;
    usleep(100);
    SAY("errno %d", errno);
}

static void compute(void) {
    volatile double one = 1, zero = 0;
    volatile long double long_one = 1;
    fesetround(rank % 2 ? FE_UPWARD : FE_DOWNWARD);
    feclearexcept(FE_ALL_EXCEPT);
    if (rank == 1) zero = one / zero;
    if (rank == 2) long_one = long_one / zero, long_one = 1;
    if (rank == 3) feenableexcept(FE_DIVBYZERO);
    THEN SAY("floats %a %La %d %d", one / 3, long_one / 3, fetestexcept(FE_DIVBYZERO), fegetexcept());
}

static void write_lines(void) {
    printf("%d buffered,", rank), fprintf(stderr, "%d unbuffered,", rank);
    THEN printf(" flushed,"), fflush(stdout);
    THEN if (write(1, " written,", 9) != 9) exit(1);
    THEN puts(" ended"), fputs(" ended\n", stderr);
}

static void redirect(void) {
    static char buffer[BUFSIZ];
    char name[20], line[40] = "nothing";
    /* The first rank reads last. */
    for (int turn = 0; turn < 2; turn++) {
        if (turn == !rank) SAY("input %d", scanf("%39s", line));
        THEN
    }
    SAY("read %s", line);
    sprintf(name, "own%d", rank);
    FILE *file = fopen(name, "w");
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
    fprintf(file, "word%d\n", rank);
    THEN fflush(NULL);
    THEN if (!freopen(name, "r", stdin)) exit(1);
    THEN SAY("letter %c", getchar());
    THEN SAY("rest %s", scanf("%39s", line) == 1 ? line : "missing");

    int saved = dup(1);
    sprintf(name, "log%d", rank);
    if (rank == 1 && !freopen(name, "w", stdout)) exit(1);
    if (rank == 2) close(1), open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (rank == 3) dup2(open("/dev/null", O_WRONLY), fileno(stdout));
    if (rank == 4) stdout = fopen(name, "w");
    if (rank == 5) fclose(stdout), fclose(stderr);
    THEN if (rank != 5) SAY("%s", "redirected");
    if (rank == 3) fflush(stdout), dup2(saved, 1);
    THEN if (rank != 5) SAY("%s", "still or no longer");
}

static void on_leaving(int status, void *word) { SAY("leaves with %d and %s", status, (char *)word); }

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    draw(), parse(), look_up(), configure(), compute(), write_lines(), redirect();
    if (rank != 5) on_exit(on_leaving, "a word");
    MPI_Finalize();
    if (rank == 0) _exit(0);
    return 0;
}
