#include "sampling/holdings.h"

#ifdef __linux__

#include "platform/hash.h"
#include "platform/pages.h"
#include "rstack/own_heap.h"
#include "rstack/own_process.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

enum { N_SITES = 1 << 16, MOST_SITES = N_SITES / 4 * 3 };
enum { SCANNED_AT_ONCE = 512, MOST_PENDING = 1 << 16 };
static const double NOTABLE_NATIVE = 8e6;
static const double MANY_SYMBOLS = 1e7; /* bytes, which may be a leak */
enum { NO_VARIABLE = 0, NEWEST = -1 };

typedef struct {
  double stack, allocated, first, last;
  double large, sampled, timed, native; /* held by the present variable */
  bool is_changed, is_holding;
} site;

typedef struct {
  uint16_t numbers[N_SITES]; /* by the hash of the stack */
  uint16_t holding[MOST_SITES];
  site sites[MOST_SITES];
  address_range pending[MOST_PENDING]; /* native memory yet to be scanned */
} site_table;

static struct {
  site_table *table; /* the room of a census follows it */
  size_t size;
  int n_sites, n_holding;
  recording *out;
  r_heap *heap;
  double census, symbol_bytes;
  bool walks_native;
  heap_totals totals;
} self;

bool holdings_open(recording *out, double most_bytes) {
  holdings_close();
  const size_t size =
      sizeof(site_table) + ((size_t)(most_bytes / 80) / 4096 + 1024) * 4096;
  void *const room = pages_open(size);
  if (room == NULL)
    return false;
  self.table = room;
  self.size = size;
  self.n_sites = 1;
  self.out = out;
  return true;
}

void holdings_close(void) {
  pages_close(self.table, self.size);
  memset(&self, 0, sizeof self);
}

uint16_t holdings_site(double stack, double time, double bytes) {
  site *const sites = self.table->sites;
  uint16_t *const numbers = self.table->numbers;
  size_t at = hash_word(0, (uint64_t)stack) % N_SITES;
  while (numbers[at] != 0 && sites[numbers[at]].stack != stack)
    at = (at + 1) % N_SITES;
  if (numbers[at] == 0 && self.n_sites < MOST_SITES) {
    numbers[at] = (uint16_t)self.n_sites++;
    sites[numbers[at]] = (site){.stack = stack, .first = time};
  }
  site *const one = &sites[numbers[at]];
  one->allocated += bytes;
  one->last = time;
  one->is_changed = true;
  return numbers[at];
}

double absent_bytes(const heap_block *one) {
  unsigned char present[1024];
  const uint64_t page = (uint64_t)getpagesize();
  const uint64_t end = (one->address + one->size) / page;
  uint64_t n_absent = 0;
  for (uint64_t at = one->address / page + 1;
       one->size >= LARGE_BLOCK && at < end; at += sizeof present) {
    const uint64_t n = end - at < sizeof present ? end - at : sizeof present;
    if (mincore((void *)(at * page), n * page, present) != 0)
      break;
    for (uint64_t i = 0; i < n; i++)
      n_absent += !(present[i] & 1);
  }
  return (double)(n_absent * page);
}

/* The C library adds a heading to each block, and rounds it up. */
static double chunk_share(uint64_t size) {
  return fmax(32, (double)((size + 23) & ~UINT64_C(15))) / (double)size;
}

static double untouched_bytes(const heap_block *one) {
  const double bytes = absent_bytes(one);
  const address_range heap = own_process_heap();
  if (one->address >= heap.start && one->address < heap.end)
    self.totals.untouched_spare -= bytes;
  return bytes;
}

static void hold(heap_block *one) {
  site *const from = &self.table->sites[one->site];
  one->is_reached = true;
  if (!from->is_holding)
    self.table->holding[self.n_holding++] = one->site;
  from->is_holding = true;
  *(one->kind == BLOCK_NATIVE       ? &from->native
    : one->kind == BLOCK_TIMED_CELL ? &from->timed
    : one->size >= LARGE_BLOCK      ? &from->large
                                    : &from->sampled) += bytes_of(one);
  if (one->kind == BLOCK_NATIVE)
    self.totals.native +=
        bytes_of(one) * chunk_share(one->size) - untouched_bytes(one);
  else
    self.totals.live -= untouched_bytes(one);
}

static void record_holdings(double variable) {
  while (self.n_holding > 0) {
    site *const one = &self.table->sites[self.table->holding[--self.n_holding]];
    const double fields[] = {self.census,  variable,   one->stack, one->large,
                             one->sampled, one->timed, one->native};
    record(self.out, RECORD_holding, fields, sizeof fields / sizeof *fields);
    one->large = one->sampled = one->timed = one->native = 0;
    one->is_holding = false;
  }
}

static void record_sites(void) {
  for (site *one = self.table->sites; one < self.table->sites + self.n_sites;
       one++)
    if (one->is_changed) {
      const double fields[] = {one->stack, one->allocated, one->first,
                               one->last};
      record(self.out, RECORD_site, fields, sizeof fields / sizeof *fields);
      one->allocated = 0;
      one->is_changed = false;
    }
}

static void list_objects(void (*mark)(void *, r_address), void *census) {
  int n;
  double native = 0;
  heap_block *const all = blocks_all(&n);
  for (int i = 0; i < n; i++) {
    all[i].is_reached = false;
    if (all[i].kind == BLOCK_NATIVE)
      native += bytes_of(&all[i]);
    else
      mark(census, all[i].address);
  }
  self.walks_native = native >= NOTABLE_NATIVE;
}

/* Code stays for good, and not every census looks at it. */
static void object_reached(r_address address, bool is_code) {
  heap_block *const one = blocks_find(address);
  if (one != NULL && is_code)
    blocks_remove(one);
  else if (one != NULL && one->kind != BLOCK_NATIVE)
    hold(one);
}

static void adopt(r_address address, double bytes) {
  heap_block one = {
      .address = address, .size = (uint64_t)bytes, .kind = BLOCK_VECTOR};
  hold(&one);
  (void)blocks_add(one);
}

/* The size of what looks like a block of the C library's heap that is in use,
 * and is no vector of R's. */
static uint64_t chunk_size(uint64_t address) {
  const address_range heap = own_process_heap();
  if (address <= heap.start || address + SCANNED_AT_ONCE >= heap.end)
    return 0;
  const uint64_t *const words = (const uint64_t *)address;
  const uint64_t size = words[-1] & ~UINT64_C(1);
  return size % 16 == 0 && size >= 32 && size < LARGE_BLOCK &&
                 address + size < heap.end && (words[size / 8 - 1] & 1) &&
                 size != R_PAGE_BYTES + sizeof *words &&
                 !is_large_vector(words[0])
             ? size - 8
             : 0;
}

typedef struct {
  bool (*is_new)(void *census, r_address at);
  void *census;
  int n;
  double bytes;
} native_walk;

static void meet(native_walk *walk, uint64_t address) {
  if (address % 16 != 0 || address >> 20 == 0 || address >> 48 != 0)
    return;
  /* R may have given back the page of a cell that is still listed. */
  heap_block *const listed = blocks_find(address);
  heap_block *const one =
      listed != NULL && listed->kind == BLOCK_NATIVE ? listed : NULL;
  const uint64_t size = one != NULL ? one->size : chunk_size(address);
  if (size == 0 || !walk->is_new(walk->census, address))
    return;
  if (one != NULL) {
    hold(one);
    walk->bytes += bytes_of(one);
  }
  if (walk->n < MOST_PENDING)
    self.table->pending[walk->n++] = (address_range){address, address + size};
}

/* Takes the followed blocks that an external pointer leads to. Any word may be
 * a pointer, but a stretch without one is taken for the start of data. */
static double points_to(uint64_t address, bool (*is_new)(void *, r_address),
                        void *census) {
  native_walk walk = {is_new, census, 0, 0};
  if (self.walks_native)
    meet(&walk, address);
  while (walk.n > 0) {
    uint64_t words[SCANNED_AT_ONCE / 8];
    const address_range next = self.table->pending[--walk.n];
    const size_t n =
        (next.end - next.start < sizeof words ? next.end - next.start
                                              : sizeof words) /
        8;
    if (n == 0 || !r_read(self.heap, next.start, words, 8 * n))
      continue;
    const bool has_rest = next.end - next.start > sizeof words;
    self.table->pending[walk.n].start += sizeof words;
    const int before = walk.n += has_rest;
    for (size_t i = 0; i < n; i++)
      meet(&walk, words[i]);
    walk.n -= has_rest && walk.n == before;
  }
  return walk.bytes;
}

static void settle_unreached(void) {
  int n;
  heap_block *const all = blocks_all(&n);
  for (heap_block *one = all; one < all + n; one++)
    if (one->kind == BLOCK_NATIVE && !one->is_reached)
      hold(one);
    else if (one->kind == BLOCK_VECTOR && !one->is_reached)
      self.totals.garbage += bytes_of(one) - untouched_bytes(one);
  record_holdings(NO_VARIABLE);
}

heap_totals holdings_record(stack_reader *reader, const stocktaking *asked) {
  const census_listener listener = {list_objects, object_reached,
                                    asked->adopts ? adopt : NULL, points_to,
                                    record_holdings};
  const bool with_code = asked->with_code;
  self.heap = reader_heap(reader);
  self.census = asked->census;
  const address_range heap = own_process_heap();
  self.totals =
      (heap_totals){.untouched_spare = absent_bytes(&(heap_block){
                        .address = heap.start, .size = heap.end - heap.start})};
  census_request wanted = {.number = asked->census,
                           .least_bytes = asked->least_bytes,
                           .large_bytes = LARGE_BLOCK,
                           .with_code = with_code,
                           .most_reads = INT64_MAX,
                           .direct = heap,
                           .room = self.table + 1,
                           .room_size = self.size - sizeof *self.table,
                           .listener = &listener};
  own_heap_roots(self.heap, &wanted);
  if (!with_code && self.symbol_bytes < MANY_SYMBOLS)
    wanted.symbol_table = 0;
  object_reached(own_heap_strings(), true);
  const census_result found = reader_census(reader, &wanted);
  settle_unreached();
  if (asked->newest != NULL) {
    heap_block copy = *asked->newest;
    hold(&copy);
    self.totals.live += copy.kind == BLOCK_VECTOR ? bytes_of(&copy) : 0;
    record_holdings(NEWEST);
  }
  record_sites();
  if (wanted.symbol_table != 0)
    self.symbol_bytes = found.symbol_bytes;
  const double unseen = self.symbol_bytes - found.symbol_bytes;
  self.totals.live += found.bytes + unseen;
  self.totals.small = found.small_bytes + unseen;
  self.totals.small_code = with_code ? found.small_code_bytes : NAN;
  self.totals.code =
      with_code ? found.code_bytes +
                      8 * (double)r_fetch(self.heap, own_heap_strings()).length
                : NAN;
  self.totals.is_whole = found.is_whole;
  return self.totals;
}

#endif
