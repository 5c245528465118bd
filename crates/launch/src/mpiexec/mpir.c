/* The MPIR process acquisition interface, by which a debugger finds a job's ranks. It is in C because debuggers take
 * the layout of these variables from C's debug information. */

typedef struct {
    char *host_name;
    char *executable_name;
    int pid;
} MPIR_PROCDESC;

enum { SPAWNED = 1 };

MPIR_PROCDESC *MPIR_proctable;
int MPIR_proctable_size;
volatile int MPIR_being_debugged;
volatile int MPIR_debug_state;
/* That these two exist says that the launcher is no rank, and that ranks run on even if nothing attaches to them. */
int MPIR_i_am_starter;
int MPIR_partial_attach_ok;

void MPIR_Breakpoint(void) {}

void tutti_show_ranks(MPIR_PROCDESC *table, int size) {
    MPIR_proctable = table;
    MPIR_proctable_size = size;
    MPIR_debug_state = SPAWNED;
    MPIR_Breakpoint();
}
