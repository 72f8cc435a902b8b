/* The pieces of memory whose fate is being followed, by their addresses. Its
 * room is set aside at the start, so it works when memory has run out. */
#ifndef PBDPAPI_BLOCKS_H
#define PBDPAPI_BLOCKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
  BLOCK_VECTOR,
  BLOCK_NATIVE,
  BLOCK_PAGE,      /* stands for its first cell until that is known */
  BLOCK_CELL,      /* a small object, whose call was seen as it was made */
  BLOCK_TIMED_CELL /* one whose call was seen a few milliseconds later */
} block_kind;

typedef struct {
  uint64_t address, size;
  float weight;  /* the bytes that it stands for, if it is a sample */
  uint32_t next; /* in its bucket */
  uint16_t site;
  uint8_t kind;
  bool is_reached;
} heap_block;

/* Every block of this size is followed, and smaller ones are sampled. */
enum { LARGE_BLOCK = 1 << 20 };

static inline double bytes_of(const heap_block *one) {
  return one->size >= LARGE_BLOCK ? (double)one->size : one->weight;
}

/* Opening again empties the table, also in a forked child. */
bool blocks_open(void);
void blocks_close(void);

/* Needs no lock. False if no vector or native block has that address, and
 * nobody has the lock: the heap must not shrink under a census. */
bool blocks_may_hold(uint64_t address);

/* All that follows needs the lock. */
void blocks_lock(void);
void blocks_unlock(void);

/* Replaces any other at its address. False if there is no room. */
bool blocks_add(heap_block one);
heap_block *blocks_find(uint64_t address);
/* The last takes its place, so a loop that removes goes backwards. */
void blocks_remove(heap_block *one);
heap_block *blocks_all(int *n);

#endif
