/* Loads plugins as an interpreter does, and calls each. A word is a plugin's file, "deep" to load the next one with
 * RTLD_DEEPBIND, or "close" to unload the last one. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

#include "check.h"

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    void *plugin = NULL;
    for (int at = 1; at < argc; at++) {
        if (!strcmp(argv[at], "close")) {
            CHECK(dlclose(plugin) == 0);
            continue;
        }
        int is_deep = !strcmp(argv[at], "deep");
        at += is_deep;
        plugin = dlopen(argv[at], RTLD_LAZY | RTLD_LOCAL | (is_deep ? RTLD_DEEPBIND : 0));
        CHECK(plugin);
        ((void (*)(void))dlsym(plugin, "use_sentinels"))();
    }
    /* Only the common blocks have become global, so a plugin with procedures of these names keeps its own. */
    CHECK(!dlsym(RTLD_DEFAULT, "use_sentinels") && !dlsym(RTLD_DEFAULT, "mpi_init_"));
    return MPI_Finalize();
}
