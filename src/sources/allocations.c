#include "sources/allocations.h"

#include "platform/fork_guard.h"
#include "platform/import_hook.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_ANCESTORS = 16 };

typedef struct {
  bool all_threads;
} allocation_group;

static import_hook hook;
static int n_running; /* in this process, or in those that forked it */
static _Atomic int64_t own_bytes;

/* A forked child adds its bytes to a page that it shares with each ancestor
 * that has counted its children. */
static struct {
  _Atomic int64_t *bytes;
  unsigned generation;
} families[MAX_ANCESTORS];
static int n_families;

static allocation_listener *listener;
static untold_limits most_untold;
static int64_t n_untold, untold_bytes;
static unsigned listener_generation;
static malloc_follower *_Atomic follower;

/* Only one thread at a time may allocate, so this needs no costly lock. */
static void add_own(size_t bytes) {
  atomic_store_explicit(&own_bytes, own_bytes + (int64_t)bytes,
                        memory_order_relaxed);
}

static bool stays_untold(size_t bytes) {
  const bool stays = (int64_t)bytes < most_untold.size &&
                     untold_bytes + (int64_t)bytes < most_untold.bytes;
  if (stays) {
    n_untold++;
    untold_bytes += (int64_t)bytes;
  }
  return stays;
}

static void count_allocation(size_t bytes) {
  const unsigned generation = fork_generation();
  add_own(bytes);
  for (int i = 0; i < n_families && families[i].generation != generation; i++)
    atomic_fetch_add_explicit(families[i].bytes, (int64_t)bytes,
                              memory_order_relaxed);
  if (listener != NULL && listener_generation == generation &&
      !stays_untold(bytes))
    most_untold = listener(bytes);
}

int64_t allocations_take_untold(int64_t *n) {
  const int64_t bytes = untold_bytes;
  *n = n_untold;
  n_untold = untold_bytes = 0;
  return bytes;
}

__attribute__((noinline)) static void *heard_malloc(size_t bytes,
                                                    bool is_vector) {
  void *const memory = malloc(bytes);
  if (memory != NULL && is_vector)
    count_allocation(bytes);
  malloc_follower *const follow = follower;
  if (follow != NULL)
    follow(memory, bytes, is_vector);
  return memory;
}

/* For most vectors this is a few additions and a jump. */
static void *counting_malloc(size_t bytes) {
  const uintptr_t caller = (uintptr_t)__builtin_return_address(0);
  const bool is_vector = caller > hook.caller_start && caller < hook.caller_end;
  if (!is_vector || n_families > 0 || follower != NULL || !stays_untold(bytes))
    return heard_malloc(bytes, is_vector);
  add_own(bytes);
  return malloc(bytes);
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
    const int64_t excess = own_bytes - expected;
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
  most_untold.size = untold_bytes = n_untold = 0;
}

bool allocations_follow(malloc_follower *new_follower) {
  if (follower == NULL && new_follower != NULL && !add_user())
    return false;
  if (follower != NULL && new_follower == NULL)
    remove_user();
  follower = new_follower;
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
  *out = (reading){.count = own_bytes + children};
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
