#include "sources/allocations.h"

#include "platform/fork_guard.h"
#include "platform/import_hook.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* A request that fails is not to be counted. */
enum { MAX_ANCESTORS = 16, SURELY_GRANTED = 1 << 12 };

typedef struct {
  bool all_threads;
} allocation_group;

static import_hook hook;
static int n_running; /* in this process, or in those that forked it */

/* For most vectors there is no more to do than to add to `own_bytes`: for those
 * below `size`, until it reaches `end`. Each further store on that path would
 * cost a loop of small vectors half a percent. */
static struct {
  _Atomic int64_t own_bytes, size;
  int64_t end;
  void *(*allocate)(size_t); /* spares the jump through the linker's table */
} quick = {.allocate = malloc};

/* A forked child adds its bytes to a page that it shares with each ancestor
 * that has counted its children. */
static struct {
  _Atomic int64_t *bytes;
  unsigned generation;
} families[MAX_ANCESTORS];
static int n_families;

static allocation_listener *listener;
static untold_limits most_untold;
static int64_t told_bytes; /* of `own_bytes` */
static unsigned listener_generation;
static malloc_follower *_Atomic follower;

static void count_allocation(int64_t bytes) {
  const unsigned generation = fork_generation();
  /* Only one thread at a time may allocate, so this needs no costly lock. */
  const int64_t total = quick.own_bytes + bytes;
  atomic_store_explicit(&quick.own_bytes, total, memory_order_relaxed);
  for (int i = 0; i < n_families && families[i].generation != generation; i++)
    atomic_fetch_add_explicit(families[i].bytes, bytes, memory_order_relaxed);
  if (listener == NULL || listener_generation != generation) {
    most_untold.size = SURELY_GRANTED;
    quick.end = INT64_MAX;
  } else if (bytes >= most_untold.size || total >= quick.end) {
    const int64_t untold = total - bytes - told_bytes;
    told_bytes = total;
    most_untold = listener((size_t)bytes, untold);
    quick.end = total + most_untold.bytes;
  }
  atomic_store_explicit(
      &quick.size, n_families > 0 || follower != NULL ? 0 : most_untold.size,
      memory_order_relaxed);
}

int64_t allocations_take_untold(void) {
  const int64_t untold = listener == NULL ? 0 : quick.own_bytes - told_bytes;
  told_bytes += untold;
  return untold;
}

__attribute__((noinline)) static void *heard_malloc(size_t bytes,
                                                    bool is_vector) {
  void *const memory = malloc(bytes);
  if (memory != NULL && is_vector)
    count_allocation((int64_t)bytes);
  malloc_follower *const follow = follower;
  if (follow != NULL)
    follow(memory, bytes, is_vector);
  return memory;
}

static void *counting_malloc(size_t bytes) {
  const uintptr_t caller = (uintptr_t)__builtin_return_address(0);
  const bool is_vector = caller > hook.caller_start && caller < hook.caller_end;
  if (!is_vector || (int64_t)bytes >= quick.size ||
      quick.own_bytes + (int64_t)bytes >= quick.end)
    return heard_malloc(bytes, is_vector);
  atomic_store_explicit(&quick.own_bytes, quick.own_bytes + (int64_t)bytes,
                        memory_order_relaxed);
  return quick.allocate(bytes);
}

static bool has_own_family(void) {
  return n_families > 0 &&
         families[n_families - 1].generation == fork_generation();
}

static bool found_family(void) {
  if (has_own_family())
    return true;
  void *const page = n_families == MAX_ANCESTORS
                         ? MAP_FAILED
                         : mmap(NULL, sizeof(int64_t), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED)
    return false;
  quick.size = 0;
  families[n_families].bytes = page;
  families[n_families++].generation = fork_generation();
  return true;
}

static const char *obstacle = "R's allocations have not been tried";

void allocations_try(size_t (*allocate)(void)) {
  static const int64_t HEADERS_BYTES = 512;
  static bool tried;
  if (tried)
    return;
  /* If memory is short, this raises R's error while nothing is redirected. */
  (void)allocate();
  tried = true;
  if (!import_hook_find(&hook, "Rf_allocVector3", "malloc")) {
    obstacle = "R's allocations are followed only on Linux with glibc, on "
               "x86-64 and arm64";
  } else if (!import_hook_point(&hook, (uintptr_t)counting_malloc)) {
    obstacle = "this system does not let R's allocations be followed";
  } else {
    const int64_t expected = (int64_t)allocate();
    const int64_t excess = quick.own_bytes - expected;
    (void)import_hook_point(&hook, hook.original);
    obstacle = excess >= 0 && excess <= HEADERS_BYTES
                   ? NULL
                   : "this build of R allocates vectors in a way that is not "
                     "known, and a trial was miscounted";
  }
}

static bool add_user(void) {
  const bool hooked =
      n_running > 0 || (obstacle == NULL &&
                        import_hook_point(&hook, (uintptr_t)counting_malloc));
  n_running += hooked;
  return hooked;
}

static void remove_user(void) {
  if (--n_running == 0)
    (void)import_hook_point(&hook, hook.original);
}

void allocations_listen(allocation_listener *new_listener) {
  if (listener == NULL && new_listener != NULL && !add_user())
    return;
  if (listener != NULL && new_listener == NULL)
    remove_user();
  listener_generation = fork_generation();
  listener = new_listener;
  quick.size = most_untold.size = 0;
  told_bytes = quick.own_bytes;
}

bool allocations_follow(malloc_follower *new_follower) {
  if (follower == NULL && new_follower != NULL && !add_user())
    return false;
  if (follower != NULL && new_follower == NULL)
    remove_user();
  follower = new_follower;
  quick.size = 0;
  return true;
}

static status allocations_open(const request *wanted, void **opened,
                               failure *why) {
  if (wanted->n != 1 || strcmp(wanted->events[0], "bytes-allocated") != 0)
    return fail(why, STATUS_UNKNOWN, 0, "R keeps no such count");
  if (obstacle != NULL)
    return fail(why, STATUS_UNAVAILABLE, 0, "%s", obstacle);
  if (wanted->all_threads && !found_family())
    return fail_out_of_memory(why);
  allocation_group *const group = malloc(sizeof *group);
  if (group == NULL)
    return fail_out_of_memory(why);
  group->all_threads = wanted->all_threads;
  *opened = group;
  return STATUS_OK;
}

static void allocations_read(void *opened, edge side, reading *out) {
  (void)side;
  const allocation_group *const group = opened;
  const int64_t children =
      group->all_threads ? *families[n_families - 1].bytes : 0;
  *out = (reading){.count = quick.own_bytes + children};
}

static status allocations_start(void *opened, reading *out, failure *why) {
  if (!add_user())
    return fail(why, STATUS_UNAVAILABLE, 0,
                "this system does not let R's allocations be followed");
  allocations_read(opened, EDGE_OPENING, out);
  return STATUS_OK;
}

static void allocations_stop(void *opened, reading *out) {
  allocations_read(opened, EDGE_CLOSING, out);
  remove_user();
}

static void allocations_close(void *opened, bool inherited) {
  (void)inherited;
  free(opened);
}

/* A forked child may unload the library while its parent counts. */
__attribute__((destructor)) static void unhook(void) {
  if (n_running > 0)
    (void)import_hook_point(&hook, hook.original);
}

const source allocations_source = {.name = "r",
                                   .only_on_request = true,
                                   .misses_children = true,
                                   .open = allocations_open,
                                   .start = allocations_start,
                                   .read = allocations_read,
                                   .stop = allocations_stop,
                                   .close = allocations_close};
