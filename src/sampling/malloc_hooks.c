#include "sampling/malloc_hooks.h"

#ifdef __linux__

#include "platform/hash.h"
#include "platform/import_hook.h"
#include "rstack/own_heap.h"
#include "sources/allocations.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

static const malloc_listener *_Atomic listener;
static _Atomic int64_t period = LARGE_BLOCK;

/* Threads share these without a lock, as thread-local data would be allocated.
 * A lost update only moves a sample. Pages count apart, being few. */
static _Atomic int64_t countdowns[BLOCK_PAGE + 1];
static _Atomic uint64_t draws;

#define LOAD(variable) atomic_load_explicit(&(variable), memory_order_relaxed)
#define STORE(variable, value)                                                 \
  atomic_store_explicit(&(variable), value, memory_order_relaxed)

/* Marks lie at random gaps along all bytes allocated. A block stands for the
 * gaps that end in it. */
static double weigh(size_t size, block_kind kind) {
  int64_t left = LOAD(countdowns[kind]) - (int64_t)size;
  double weight = 0;
  while (left <= 0) {
    const int64_t mean = LOAD(period);
    left += mean - mean / 6 +
            (int64_t)(hash_word(1, draws++) % (uint64_t)(mean / 3));
    weight += (double)mean;
  }
  STORE(countdowns[kind], left);
  return weight;
}

static void *noted(void *memory, size_t size, block_kind kind) {
  const malloc_listener *const to = LOAD(listener);
  if (to == NULL || size == 0)
    return memory;
  const double weight =
      memory == NULL || size >= LARGE_BLOCK ? (double)size : weigh(size, kind);
  if (weight > 0)
    to->allocated((heap_block){.address = (uintptr_t)memory,
                               .size = size,
                               .weight = (float)weight,
                               .kind = (uint8_t)kind});
  return memory;
}

static heap_block freeing(void *memory) {
  const malloc_listener *const to = LOAD(listener);
  return to != NULL && memory != NULL && blocks_may_hold((uintptr_t)memory)
             ? to->freeing((uintptr_t)memory)
             : (heap_block){0};
}

static void r_allocated(void *memory, size_t size, bool is_vector) {
  (void)noted(memory, size,
              is_vector              ? BLOCK_VECTOR
              : size == R_PAGE_BYTES ? BLOCK_PAGE
                                     : BLOCK_NATIVE);
}

static void *hooked_malloc(size_t size) {
  return noted(malloc(size), size, BLOCK_NATIVE);
}

static void *hooked_calloc(size_t n, size_t size) {
  return noted(calloc(n, size), n * size, BLOCK_NATIVE);
}

static void *hooked_realloc(void *memory, size_t size) {
  const heap_block earlier = freeing(memory);
  void *const moved = realloc(memory, size);
  const malloc_listener *const to = listener;
  if (moved == NULL && size > 0 && earlier.address != 0 && to != NULL)
    to->not_freed(earlier);
  return noted(moved, size, BLOCK_NATIVE);
}

static void *hooked_aligned_alloc(size_t alignment, size_t size) {
  return noted(aligned_alloc(alignment, size), size, BLOCK_NATIVE);
}

static void *hooked_memalign(size_t alignment, size_t size) {
  return noted(memalign(alignment, size), size, BLOCK_NATIVE);
}

static int hooked_posix_memalign(void **memory, size_t alignment, size_t size) {
  const int error = posix_memalign(memory, alignment, size);
  if (error != EINVAL)
    (void)noted(error == 0 ? *memory : NULL, size, BLOCK_NATIVE);
  return error;
}

static void hooked_free(void *memory) {
  (void)freeing(memory);
  free(memory);
}

#define HOOK(function)                                                         \
  .name = #function, .own = (uintptr_t)(function),                             \
  .hook = (uintptr_t)(hooked_##function), .in_data = true

static void redirect(bool to_hooks) {
  const redirection all[] = {{HOOK(free)},          {HOOK(realloc)},
                             {HOOK(malloc)},        {HOOK(calloc)},
                             {HOOK(memalign)},      {HOOK(aligned_alloc)},
                             {HOOK(posix_memalign)}};
  imports_redirect(all, sizeof all / sizeof *all, to_hooks);
}

/* R's malloc() has its hook already, which tells vectors from the rest. */
bool malloc_hooks_install(const malloc_listener *wanted) {
  pin_own_code();
  if (!allocations_follow(r_allocated))
    return false;
  redirect(true);
  listener = wanted;
  return true;
}

void malloc_hooks_extend(void) {
  if (listener != NULL)
    redirect(true);
}

void malloc_hooks_remove(bool inherited) {
  if (atomic_exchange(&listener, NULL) == NULL || inherited)
    return;
  redirect(false);
  (void)allocations_follow(NULL);
}

void malloc_hooks_set_period(int64_t bytes) {
  const int64_t earlier = atomic_exchange(&period, bytes);
  for (int i = 0; i <= BLOCK_PAGE && earlier != bytes; i++)
    STORE(countdowns[i], LOAD(countdowns[i]) * bytes / earlier);
}

#endif
