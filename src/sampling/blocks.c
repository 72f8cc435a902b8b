#include "sampling/blocks.h"

#ifdef __linux__

#include "platform/pages.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>

enum { MOST_BLOCKS = 1 << 17, BUCKET_BITS = 15, FILTER_BITS = 17 };

/* Blocks are numbered from 1. */
typedef struct {
  uint32_t buckets[1 << BUCKET_BITS];
  heap_block blocks[MOST_BLOCKS + 1];
} table;

static table *self;
static uint32_t n_blocks;
static atomic_bool is_locked;
/* How many blocks have each hash. Threads read it after the table has gone. */
static _Atomic uint8_t filter[1 << FILTER_BITS];

static uint64_t hash_of(uint64_t address, int bits) {
  return address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

bool blocks_open(void) {
  is_locked = false;
  blocks_close();
  self = pages_open(sizeof *self);
  return self != NULL;
}

void blocks_close(void) {
  pages_close(self, sizeof *self);
  self = NULL;
  n_blocks = 0;
  memset((void *)filter, 0, sizeof filter);
}

bool blocks_may_hold(uint64_t address) {
  return atomic_load_explicit(&filter[hash_of(address, FILTER_BITS)],
                              memory_order_relaxed) != 0 ||
         atomic_load_explicit(&is_locked, memory_order_relaxed);
}

void blocks_lock(void) {
  while (atomic_exchange(&is_locked, true))
    (void)sched_yield();
}

void blocks_unlock(void) {
  is_locked = false;
}

static void count_in_filter(const heap_block *one, int change) {
  _Atomic uint8_t *const count = &filter[hash_of(one->address, FILTER_BITS)];
  if (one->kind <= BLOCK_NATIVE && *count < UINT8_MAX)
    *count += (uint8_t)change;
}

static uint32_t *link_to(uint64_t address) {
  uint32_t *link = &self->buckets[hash_of(address, BUCKET_BITS)];
  while (*link != 0 && self->blocks[*link].address != address)
    link = &self->blocks[*link].next;
  return link;
}

heap_block *blocks_find(uint64_t address) {
  const uint32_t number = self == NULL ? 0 : *link_to(address);
  return number == 0 ? NULL : &self->blocks[number];
}

void blocks_remove(heap_block *one) {
  count_in_filter(one, -1);
  *link_to(one->address) = one->next;
  const heap_block *const last = &self->blocks[n_blocks--];
  if (last != one) {
    *link_to(last->address) = (uint32_t)(one - self->blocks);
    *one = *last;
  }
}

bool blocks_add(heap_block one) {
  heap_block *const earlier = blocks_find(one.address);
  if (earlier != NULL)
    blocks_remove(earlier);
  if (self == NULL || n_blocks == MOST_BLOCKS)
    return false;
  one.next = 0;
  *link_to(one.address) = ++n_blocks;
  self->blocks[n_blocks] = one;
  count_in_filter(&one, 1);
  return true;
}

heap_block *blocks_all(int *n) {
  *n = (int)n_blocks;
  return self == NULL ? NULL : self->blocks + 1;
}

#endif
