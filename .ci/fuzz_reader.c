/* Runs the reader of R's stack on this R's own memory, which it damages as it
 * is read, and on memory that is random throughout. See legs/sanitizers. */
#include "platform/hash.h"
#include "platform/safe_read.h"
#include "rstack/own_process.h"
#include "rstack/reader.h"

#include <Rinternals.h>
#include <Rversion.h>

SEXP fuzz_search(SEXP uncompiled);
SEXP fuzz_search_on(void);
SEXP fuzz_reader(SEXP seed, SEXP rounds);

enum { N_SEEN = 256, ALWAYS = 1 };

typedef struct {
  uint64_t state, odds;
  int64_t reads_left;
  uint64_t seen[N_SEEN]; /* words that were read, many of them pointers */
} damage;

SEXP fuzz_search(SEXP uncompiled) {
  if (!safe_read_open() || !own_process_search(R_VERSION >= R_Version(4, 4, 0)))
    return Rf_ScalarLogical(FALSE);
  return Rf_eval(uncompiled, R_BaseEnv);
}

SEXP fuzz_search_on(void) {
  return Rf_ScalarLogical(own_process_search_uncompiled());
}

static uint64_t draw(damage *self) {
  return self->state = hash_word(self->state, 1);
}

/* Pointers to other objects make circles; small numbers make types. */
static uint64_t damaged(damage *self, uint64_t word) {
  const uint64_t any = draw(self);
  const uint64_t choices[] = {
      any,      self->seen[any % N_SEEN],       self->seen[any % N_SEEN],
      any % 32, word ^ UINT64_C(1) << any % 64, UINT64_MAX - any % 2,
      0};
  return choices[draw(self) % (sizeof choices / sizeof *choices)];
}

static bool read_damaged(void *memory, r_address at, void *copy, size_t size) {
  damage *const self = memory;
  if (self->reads_left-- < 0 ||
      (self->odds != ALWAYS && !safe_read(at, copy, size)))
    return false;
  if (self->odds == ALWAYS)
    memset(copy, (int)draw(self), size);
  for (size_t i = 0; i + 8 <= size; i += 8) {
    uint64_t word;
    memcpy(&word, (char *)copy + i, 8);
    self->seen[draw(self) % N_SEEN] = word;
    if (draw(self) % self->odds == 0)
      word = damaged(self, word);
    memcpy((char *)copy + i, &word, 8);
  }
  return true;
}

/* Gives the frames that each round has read. The first is without damage. */
SEXP fuzz_reader(SEXP seed, SEXP rounds) {
  static const uint64_t odds[] = {UINT64_MAX, 30000, 3000, 300, 30, ALWAYS};
  damage memory = {.state = (uint64_t)Rf_asInteger(seed)};
  r_process process = *own_process();
  process.read = read_damaged;
  process.memory = &memory;
  SEXP depths = Rf_allocVector(INTSXP, Rf_asInteger(rounds));
  recording *const out = recording_open(NULL);
  stack_reader *const reader = reader_open(&process, out);
  for (int round = 0; round < LENGTH(depths); round++) {
    memory.odds = odds[(size_t)round % (sizeof odds / sizeof *odds)];
    /* The reader's own way out of a circle takes long, so few rounds wait. */
    memory.reads_left =
        round == 0 || draw(&memory) % 500 == 0 ? INT64_MAX : 8000;
    if (draw(&memory) % 2 == 0)
      reader_set_statement(reader, (uint64_t)round);
    reader_look(reader);
    INTEGER(depths)[round] = reader_frames(reader, round % 2).n;
    reader_operands(reader);
  }
  reader_close(reader);
  recording_close(out);
  return depths;
}
