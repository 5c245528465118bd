// run: -n 1
// coarse: it needs MPI_THREAD_MULTIPLE, and changes settings
#include <string.h>

#include "check.h"

enum { EAGER_LIMIT = 100, MESSAGES = 5 };

static MPI_T_pvar_session session;
static char data[2 * EAGER_LIMIT];

static MPI_T_cvar_handle control(const char *name, MPI_T_enum *items) {
    int index, count;
    MPI_T_cvar_handle handle;
    CHECK_EQ(MPI_T_cvar_get_index(name, &index), MPI_SUCCESS);
    MPI_T_cvar_get_info(index, NULL, NULL, NULL, NULL, items, NULL, NULL, NULL, NULL);
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &count);
    CHECK(count >= 1);
    return handle;
}

static MPI_T_pvar_handle watch(const char *name, int class) {
    int index, count;
    MPI_T_pvar_handle handle;
    CHECK_EQ(MPI_T_pvar_get_index(name, class, &index), MPI_SUCCESS);
    CHECK_EQ(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count), MPI_SUCCESS);
    return handle;
}

static unsigned long long value(MPI_T_pvar_handle handle) {
    unsigned long long number;
    CHECK_EQ(MPI_T_pvar_read(session, handle, &number), MPI_SUCCESS);
    return number;
}

static void choose_settings(void) {
    MPI_T_enum items;
    MPI_T_cvar_handle limit = control("TUTTI_EAGER_LIMIT", &items);
    CHECK(items == MPI_T_ENUM_NULL);
    CHECK_EQ(MPI_T_cvar_write(limit, &(unsigned long){EAGER_LIMIT}), MPI_SUCCESS);

    char text[MPI_MAX_INFO_VAL];
    MPI_T_cvar_write(control("TUTTI_IFACE", NULL), "lo");
    MPI_T_cvar_read(control("TUTTI_IFACE", NULL), text);
    CHECK(!strcmp(text, "lo"));

    char name[5];
    int item, count, length = sizeof name;
    MPI_T_cvar_handle barrier = control("TUTTI_BARRIER", &items);
    MPI_T_enum_get_info(items, &count, NULL, NULL);
    MPI_T_enum_get_item(items, 1, &item, name, &length);
    CHECK(!strcmp(name, "diss") && length == sizeof name);
    CHECK_EQ(MPI_T_cvar_write(barrier, &item), MPI_SUCCESS);
    CHECK_EQ(MPI_T_cvar_write(barrier, &count), MPI_T_ERR_INVALID);
    MPI_T_cvar_read(barrier, &count);
    CHECK_EQ(count, item);
    MPI_T_cvar_handle_free(&barrier);
    CHECK_EQ(MPI_T_cvar_read(barrier, &count), MPI_T_ERR_INVALID_HANDLE);
}

static void categories_hold_everything(void) {
    int categories, left[3], index;
    MPI_T_category_get_num(&categories);
    MPI_T_cvar_get_num(&left[0]);
    MPI_T_pvar_get_num(&left[1]);
    MPI_T_event_get_num(&left[2]);
    for (int category = 0; category < categories; category++) {
        char name[64];
        int held[3];
        MPI_T_category_get_info(category, name, &(int){sizeof name}, NULL, NULL, &held[0], &held[1], NULL);
        MPI_T_category_get_num_events(category, &held[2]);
        for (int kind = 0; kind < 3; kind++) left[kind] -= held[kind];
        MPI_T_category_get_index(name, &index);
        CHECK_EQ(index, category);
    }
    CHECK(!left[0] && !left[1] && !left[2]);
    CHECK_EQ(MPI_T_category_get_num_events(categories, &index), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQ(MPI_T_category_get_index("nothing", &index), MPI_T_ERR_INVALID_NAME);
    CHECK_EQ(MPI_T_category_get_num(NULL), MPI_T_ERR_INVALID);
}

/* Leaves messages of 1 to MESSAGES bytes unexpected, with the same tags. */
static void send_early(void) {
    for (int n = 1; n <= MESSAGES; n++) MPI_Send(data, n, MPI_CHAR, 0, n, MPI_COMM_SELF);
    MPI_Probe(0, MESSAGES, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void receive_late(void) {
    for (int n = 1; n <= MESSAGES; n++) MPI_Recv(data, n, MPI_CHAR, 0, n, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static void variables(void) {
    MPI_T_pvar_handle held = watch("unexpected_bytes", MPI_T_PVAR_CLASS_LEVEL),
                      posted = watch("posted_receives", MPI_T_PVAR_CLASS_LEVEL),
                      peak = watch("unexpected_messages_peak", MPI_T_PVAR_CLASS_HIGHWATERMARK),
                      other_peak = watch("unexpected_messages_peak", MPI_T_PVAR_CLASS_HIGHWATERMARK),
                      sent = watch("shared_memory_messages", MPI_T_PVAR_CLASS_COUNTER),
                      far = watch("network_messages", MPI_T_PVAR_CLASS_COUNTER),
                      offered = watch("rendezvous_bytes", MPI_T_PVAR_CLASS_AGGREGATE),
                      making = watch("window_creation_time", MPI_T_PVAR_CLASS_TIMER);
    CHECK_EQ(MPI_T_pvar_start(session, held), MPI_T_ERR_PVAR_NO_STARTSTOP);
    CHECK_EQ(MPI_T_pvar_reset(session, held), MPI_T_ERR_PVAR_NO_WRITE);
    CHECK_EQ(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES), MPI_SUCCESS);
    send_early();
    CHECK_EQ(value(held), MESSAGES * (MESSAGES + 1) / 2);
    receive_late();
    MPI_T_pvar_reset(session, other_peak);
    CHECK(value(held) == 0 && value(peak) == MESSAGES && value(other_peak) == 0);
    CHECK(value(sent) == MESSAGES && value(far) == 0 && value(offered) == 0);

    MPI_Request request;
    MPI_T_pvar_stop(session, sent);
    MPI_Irecv(data, sizeof data, MPI_CHAR, 0, 0, MPI_COMM_SELF, &request);
    CHECK_EQ(value(posted), 1);
    MPI_Send((char[sizeof data]){0}, sizeof data, MPI_CHAR, 0, 0, MPI_COMM_SELF);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    unsigned long long number;
    MPI_T_pvar_readreset(session, offered, &number);
    CHECK(number == sizeof data && value(offered) == 0 && value(sent) == MESSAGES);
    MPI_T_pvar_write(session, offered, &number);
    CHECK_EQ(value(offered), number);

    MPI_Win window;
    double seconds;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &window);
    MPI_Win_free(&window);
    MPI_T_pvar_read(session, making, &seconds);
    CHECK(seconds > 0);
    MPI_T_pvar_handle stale = making;
    MPI_T_pvar_handle_free(session, &making);
    CHECK_EQ(MPI_T_pvar_read(session, stale, &seconds), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQ(MPI_T_pvar_read(MPI_T_PVAR_SESSION_NULL, sent, &number), MPI_T_ERR_INVALID_SESSION);
}

static void on_event(MPI_T_event_instance event, MPI_T_event_registration from, MPI_T_cb_safety safety, void *seen) {
    MPI_Count values[3], bytes, then, now;
    int source, n = ++*(int *)seen;
    CHECK(from && safety == MPI_T_CB_REQUIRE_NONE);
    MPI_T_event_copy(event, values);
    MPI_T_event_read(event, 2, &bytes);
    CHECK(values[0] == 0 && values[1] == n && values[2] == n && bytes == n);
    CHECK_EQ(MPI_T_event_read(event, 3, &bytes), MPI_T_ERR_INVALID_INDEX);
    MPI_T_event_get_source(event, &source);
    MPI_T_event_get_timestamp(event, &then);
    MPI_T_source_get_timestamp(source, &now);
    CHECK(0 < then && then <= now);
}

static void on_free(MPI_T_event_registration from, MPI_T_cb_safety safety, void *seen) {
    CHECK(from && safety == MPI_T_CB_REQUIRE_NONE);
    *(int *)seen = -1;
}

int main(void) {
    int provided, index, seen = 0, elements = 3;
    CHECK_EQ(MPI_T_cvar_get_num(&index), MPI_T_ERR_NOT_INITIALIZED);
    MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQ(provided, MPI_THREAD_MULTIPLE);
    choose_settings();
    categories_hold_everything();
    MPI_T_pvar_session_create(&session);

    MPI_T_event_registration registration;
    MPI_Datatype types[3];
    MPI_Aint places[3];
    MPI_T_event_get_index("unexpected_message", &index);
    MPI_T_event_get_info(index, NULL, NULL, NULL, types, places, &elements, NULL, NULL, NULL, NULL, NULL);
    CHECK(elements == 3 && types[2] == MPI_COUNT && places[2] == 2 * sizeof(MPI_Count));
    MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registration);
    MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, &seen, on_event);

    MPI_Init(NULL, NULL);
    CHECK_EQ(MPI_T_cvar_write(control("TUTTI_EAGER_LIMIT", NULL), &(unsigned long){1}), MPI_T_ERR_CVAR_SET_NEVER);
    send_early();
    receive_late();
    CHECK_EQ(seen, MESSAGES);
    MPI_T_event_handle_free(registration, &seen, on_free);
    variables();
    CHECK_EQ(seen, -1);
    MPI_Finalize();

    MPI_T_pvar_session_free(&session);
    CHECK_EQ(MPI_T_finalize(), MPI_SUCCESS);
    CHECK_EQ(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    return 0;
}
