#include "rstack/own_heap.h"

#ifdef __linux__

#include "platform/hash.h"
#include "platform/safe_read.h"
#include "rstack/own_process.h"

#include <dlfcn.h>

enum { MARK_BIT = 1 << 24, CLASS_SHIFT = 29, NEXT = 16, PREVIOUS = 24 };
enum { SYMBOL_VALUE = 40, PAGE_HEADER = 8, MOST_OPERANDS = 1 << 14 };
enum { N_LISTS = N_CELL_SIZES + 2 }; /* the last are of larger vectors */
static const int CELL_BYTES[N_CELL_SIZES] = {56, 56, 64, 80, 112, 176};

typedef struct {
  uint64_t words[7];
} peg;

/* R has one of these for each size of cell. Cells before `free` in the ring of
 * `young` ones have been used since the latest collection. */
typedef struct {
  r_address old[2], young, free;
  peg old_pegs[2], young_peg;
  r_address remembered[2];
  peg remembered_pegs[2];
  int32_t n_old[2], n_cells, n_pages;
  r_address pages;
} cell_lists;

/* A value on the stack of the byte-code interpreter. */
typedef struct {
  int32_t tag, flags;
  uint64_t value;
} operand;
enum { BOXED = 0, RAW_MEMORY = 254 };

static struct {
  const volatile cell_lists *lists;
  heap_hints hints;
  r_address preserved, strings, symbols; /* variables of R's, or 0 */
  r_address operands, operands_top;
  void *(*scratch)(void);
  other_root roots[MOST_ROOTS];
  r_address temporaries[MOST_OPERANDS + 1];
} self;

static r_address word_at(r_address at) {
  return *(const volatile r_address *)at;
}

static bool are_lists(r_address at) {
  for (int i = 0; i < N_LISTS; i++) {
    const cell_lists *const one = (const cell_lists *)at + i;
    if (one->old[0] != (r_address)&one->old_pegs[0] ||
        one->young != (r_address)&one->young_peg ||
        one->remembered[1] != (r_address)&one->remembered_pegs[1])
      return false;
  }
  return true;
}

/* R hashes names as P. J. Weinberger did. */
static uint64_t bucket_of(const char *name) {
  uint32_t hash = 0;
  for (; *name != 0; name++) {
    hash = (hash << 4) + (uint32_t)*name;
    hash = (hash ^ (hash & 0xf0000000) >> 24) & 0x0fffffff;
  }
  return hash % N_SYMBOL_BUCKETS;
}

static bool is_symbol_table(r_heap *heap, r_address at) {
  heap->reads_left = 1000;
  r_object cell = r_fetch(heap, r_word(heap, at + 8 * bucket_of(".Options")));
  while (cell.type == R_PAIRLIST && cell.car != self.hints.options)
    cell = r_fetch(heap, cell.cdr);
  return cell.type == R_PAIRLIST;
}

static void recognise(r_heap *heap, r_address at, r_address operands_end) {
  static const uint64_t OPERANDS_STEP = 100000 * sizeof(operand);
  const r_address value = word_at(at);
  const uint64_t span = operands_end - value;
  if (span % OPERANDS_STEP == 0 && span / OPERANDS_STEP - 1 < 10)
    self.operands = value;
  heap->reads_left = 1;
  const r_object object = r_fetch(heap, value);
  if (object.type == R_PAIRLIST && object.car == self.hints.preserved)
    self.preserved = at;
  else if (object.type == R_LIST && object.length >= 1 << 16 &&
           (object.length & (object.length - 1)) == 0 && object.capacity > 0)
    self.strings = at;
  else if (self.symbols == 0 && value % 16 == 0 && is_symbol_table(heap, value))
    self.symbols = value;
}

bool own_heap_search(const heap_hints *hints) {
  static r_heap heap;
  if (self.lists != NULL || own_process() == NULL)
    return self.lists != NULL;
  self.hints = *hints;
  *(void **)&self.scratch = dlsym(RTLD_DEFAULT, "vmaxget");
  self.operands_top = (r_address)dlsym(RTLD_DEFAULT, "R_BCNodeStackTop");
  const r_address *const end = dlsym(RTLD_DEFAULT, "R_BCNodeStackEnd");
  heap.process = *own_process();
  (void)safe_read_open();
  own_process_begin((uintptr_t)__builtin_frame_address(0));
  const address_range data = own_process_data();
  const size_t size = N_LISTS * sizeof(cell_lists);
  for (r_address at = data.start; at + size <= data.end && self.lists == NULL;
       at += 8)
    if (are_lists(at))
      self.lists = (const cell_lists *)at;
  for (r_address at = data.start; at + 8 <= data.end; at += 8) {
    const r_address value = word_at(at);
    /* Most words are small numbers, text, or addresses within R. Those of the
     * lists lead to any object. */
    if (at - (r_address)self.lists >= size && value >> 20 != 0 &&
        value >> 48 == 0 && value % 8 == 0 &&
        (value < own_r_code() - (1 << 22) || value >= data.end))
      recognise(&heap, at, end == NULL ? 0 : *end);
  }
  own_process_end();
  safe_read_close();
  return self.lists != NULL;
}

bool own_heap_is_known(void) {
  return self.lists != NULL;
}

uint64_t own_heap_epoch(void) {
  uint64_t epoch = 0;
  for (int i = 0; i < N_LISTS; i++)
    epoch = hash_word(epoch, (uint64_t)self.lists[i].n_old[0] << 32 |
                                 (uint32_t)self.lists[i].n_old[1]);
  return epoch;
}

double own_heap_page_bytes(void) {
  double pages = 0;
  for (int i = 0; i < N_CELL_SIZES; i++)
    pages += self.lists[i].n_pages;
  return pages * R_PAGE_BYTES;
}

r_address own_heap_strings(void) {
  return self.strings == 0 ? 0 : word_at(self.strings);
}

/* The operands of byte code, and the memory of R_alloc(). */
static int64_t gather_temporaries(void) {
  int64_t n = 0;
  if (self.scratch != NULL)
    self.temporaries[n++] = (r_address)self.scratch();
  if (self.operands == 0 || self.operands_top == 0)
    return n;
  const operand *const top = (const operand *)word_at(self.operands_top);
  for (const operand *one = (const operand *)self.operands;
       one < top && n < MOST_OPERANDS; one++)
    if (one->tag == BOXED)
      self.temporaries[n++] = one->value;
    else if (one->tag == RAW_MEMORY)
      one += (uint32_t)one->value;
  return n;
}

void own_heap_roots(r_heap *heap, census_request *wanted) {
  const r_process *const r = &heap->process;
  int32_t n_protections = 0;
  (void)r_read(heap, r->n_protections, &n_protections, sizeof n_protections);
  int n = 0;
  self.roots[n++] =
      (other_root){"<options>", self.hints.options + SYMBOL_VALUE, 1};
  self.roots[n++] =
      (other_root){"<temporary>", r_word(heap, r->protections), n_protections};
  self.roots[n++] = (other_root){"<temporary>", (r_address)self.temporaries,
                                 gather_temporaries()};
  self.roots[n++] = (other_root){"<preserved>", self.preserved, 1};
  self.roots[n++] =
      (other_root){".Last.value", self.hints.last_value + SYMBOL_VALUE, 1};
  wanted->roots = self.roots;
  wanted->n_roots = n;
  wanted->symbol_table = self.symbols;
}

r_address first_cell_of(r_heap *heap, r_address page) {
  const uint64_t size = r_word(heap, page + PAGE_HEADER) >> CLASS_SHIFT & 7;
  if (size >= N_CELL_SIZES)
    return 0;
  const int bytes = CELL_BYTES[size];
  return page + PAGE_HEADER +
         (uint64_t)(((R_PAGE_BYTES - PAGE_HEADER) / bytes - 1) * bytes);
}

bool is_large_vector(uint64_t first) {
  const uint64_t type = first & 31;
  return (first >> CLASS_SHIFT & 7) == N_LISTS - 1 && type >= R_CHARS &&
         type <= R_RAW && first >> 32 < 1024;
}

bool has_survived(r_heap *heap, r_address cell) {
  return (r_word(heap, cell) & MARK_BIT) != 0;
}

cell_cursor own_heap_cursor(r_heap *heap) {
  cell_cursor now = {.epoch = own_heap_epoch()};
  for (int i = 0; i < N_CELL_SIZES; i++)
    now.latest[i] = r_word(heap, self.lists[i].free + PREVIOUS);
  return now;
}

bool each_cell_since(r_heap *heap, const cell_cursor *then,
                     void (*visit)(r_address cell, int bytes)) {
  if (then->epoch != own_heap_epoch())
    return false;
  const address_range direct = own_process_heap();
  for (int i = 0; i < N_CELL_SIZES; i++) {
    const r_address free = self.lists[i].free;
    const r_address ring = self.lists[i].young;
    r_address cell = r_word(heap, then->latest[i] + NEXT);
    for (int64_t left = self.lists[i].n_cells;
         cell != free && cell != ring && cell != 0 && left > 0; left--) {
      visit(cell, CELL_BYTES[i]);
      cell = cell >= direct.start && cell < direct.end - sizeof(peg) &&
                     direct.end != 0
                 ? word_at(cell + NEXT)
                 : r_word(heap, cell + NEXT);
    }
    if (cell != free)
      return false;
  }
  return true;
}

#else

bool own_heap_search(const heap_hints *hints) {
  (void)hints;
  return false;
}

bool own_heap_is_known(void) {
  return false;
}

#endif
