#include "symbols/unwind.h"

#ifdef CAN_UNWIND

#include "platform/hash.h"
#include "platform/pages.h"
#include "platform/safe_read.h"
#include "symbols/frame_rules.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

enum { CACHE_SIZE = 1 << 13, MOST_STEPS = 1 << 15, MOST_RECENT = 8 };

/* All that a walk needs to know of an address. */
typedef union {
  struct {
    frame_rule rule;
    uint32_t flags;
  };
  uint64_t words[4];
} site;

/* Threads share the cache without a lock: an entry that two of them have
 * written at once fails its check. */
typedef struct {
  _Atomic uint64_t check;
  _Atomic uint64_t words[4];
} cached_site;

struct unwinder {
  unwind_spec spec;
  landmarks known;
  int r_object, own_object;
  const memory_source *memory;
  cached_site cache[CACHE_SIZE];
};

typedef struct {
  unwinder *with;
  const walk_start *from;
  uint64_t first_sp;
  uint64_t pc, sp, fp;
  uint64_t link;            /* arm64's register for the return address */
  const ucontext_t *signal; /* has the other registers, in the first frame */
  uint64_t plain_low;       /* from here up, R's stack can be read directly */
  const mapping *recent[MOST_RECENT];
  int n_recent;
  peephole memory;
} walk;

#ifdef __x86_64__

static uint64_t signal_register(const ucontext_t *signal, int number) {
  static const int places[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI,
                               REG_RDI, REG_RBP, REG_RSP, REG_R8,  REG_R9,
                               REG_R10, REG_R11, REG_R12, REG_R13, REG_R14,
                               REG_R15, REG_RIP};
  return number > RETURN_ADDRESS
             ? 0
             : (uint64_t)signal->uc_mcontext.gregs[places[number]];
}

static uint64_t signal_pc(const ucontext_t *signal) {
  return signal_register(signal, RETURN_ADDRESS);
}

#define READ_REGISTERS(at)                                                     \
  __asm__ volatile("lea 0(%%rip), %0\n mov %%rsp, %1\n mov %%rbp, %2"          \
                   : "=a"((at).pc), "=c"((at).sp), "=d"((at).fp))

/* Calls by name are e8, or ff 15 where they go through the table of imports. */
static bool is_pointer_call(const mapping *in, uint64_t end) {
  uint8_t code[6];
  return memory_read(in->memory, end - sizeof code, code, sizeof code) &&
         code[1] != 0xe8 && !(code[0] == 0xff && code[1] == 0x15);
}

static bool is_system_call(uint32_t last_four_bytes) {
  return last_four_bytes >> 16 == 0x050f;
}

#else

static uint64_t signal_register(const ucontext_t *signal, int number) {
  return number == STACK_POINTER ? signal->uc_mcontext.sp
                                 : signal->uc_mcontext.regs[number];
}

static uint64_t signal_pc(const ucontext_t *signal) {
  return signal->uc_mcontext.pc;
}

#define READ_REGISTERS(at)                                                     \
  __asm__ volatile("adr %0, .\n mov %1, sp\n mov %2, x29"                      \
                   : "=&r"((at).pc), "=&r"((at).sp), "=&r"((at).fp))

static bool is_pointer_call(const mapping *in, uint64_t end) {
  static const uint32_t BRANCH_WITH_LINK = 0x25;
  uint32_t code;
  return memory_read(in->memory, end - sizeof code, &code, sizeof code) &&
         code >> 26 != BRANCH_WITH_LINK;
}

static bool is_system_call(uint32_t last_four_bytes) {
  return last_four_bytes == 0xd4000001;
}

#endif

bool follows_system_call(const void *context) {
  uint32_t code;
  return safe_read(signal_pc(context) - sizeof code, &code, sizeof code) &&
         is_system_call(code);
}

uint64_t signal_stack_pointer(const void *context) {
  return signal_register(context, STACK_POINTER);
}

uint64_t signal_program_counter(const void *context) {
  return signal_pc(context);
}

unwinder *unwind_open(const unwind_spec *spec) {
  const mapping *const r =
      spec->code == NULL ? NULL
                         : loaded_find_part_of_r(spec->code, spec->r_code);
  unwinder *const self = r == NULL ? NULL : pages_open(sizeof *self);
  if (self == NULL)
    return NULL;
  self->spec = *spec;
  self->known = *spec->known;
  self->memory = r->memory;
  self->r_object = r->object;
  self->own_object = -1;
  if (self->memory == NULL) {
    const mapping *const own =
        loaded_find_part_of_r(spec->code, (uintptr_t)unwind_open);
    self->own_object = own == NULL ? -1 : own->object;
    (void)loaded_find_part_of_r(spec->code, (uintptr_t)getppid);
  }
  return self;
}

void unwind_close(unwinder *self) {
  pages_close(self, sizeof *self);
}

static site describe_site(const unwinder *self, const mapping *in,
                          uint64_t address, bool is_call) {
  site found = {.words = {0}};
  found.rule = find_frame_rule(in, address);
  found.flags = in->object == self->own_object ? NATIVE_ours : 0;
  if (in->object != self->r_object)
    return found;
  found.flags = NATIVE_in_r | self->known.common_flags;
  if (is_call && is_pointer_call(in, address + 1))
    found.flags |= NATIVE_calls_pointer;
  for (int i = 0; i < self->known.n; i++)
    if (self->known.starts[i] == found.rule.function)
      found.flags |= self->known.flags[i];
  return found;
}

static site site_at(unwinder *self, const mapping *in, uint64_t address,
                    bool is_call) {
  const uint64_t key = hash_word(
      hash_word(1, 2 * (uint64_t)in->object + is_call + 2), address - in->bias);
  cached_site *const entry = &self->cache[key % CACHE_SIZE];
  site found;
  uint64_t check = key;
  for (int i = 0; i < 4; i++) {
    found.words[i] =
        atomic_load_explicit(&entry->words[i], memory_order_relaxed);
    check = hash_word(check, found.words[i]);
  }
  if (check == atomic_load_explicit(&entry->check, memory_order_relaxed))
    return found;
  found = describe_site(self, in, address, is_call);
  check = key;
  for (int i = 0; i < 4; i++) {
    atomic_store_explicit(&entry->words[i], found.words[i],
                          memory_order_relaxed);
    check = hash_word(check, found.words[i]);
  }
  atomic_store_explicit(&entry->check, check, memory_order_relaxed);
  return found;
}

/* An object with a frame on this stack stays loaded during the walk. */
static const mapping *mapping_at(walk *at, uint64_t address) {
  for (int i = 0; i < at->n_recent && i < MOST_RECENT; i++)
    if (address >= at->recent[i]->start && address < at->recent[i]->end)
      return at->recent[i];
  const mapping *const found = loaded_find(at->with->spec.code, address);
  if (found != NULL)
    at->recent[at->n_recent++ % MOST_RECENT] = found;
  return found;
}

__attribute__((no_sanitize_address)) static uint64_t
stack_word(walk *at, uint64_t base, int32_t offset) {
  const uint64_t address = base + (uint64_t)offset;
  if (address - at->first_sp < at->from->copy_size && address % 8 == 0)
    return at->from->copy[(address - at->first_sp) / 8];
  if (address >= at->plain_low && address < at->with->spec.stack_high &&
      address % 8 == 0)
    return *(const uint64_t *)address; // NOLINT(performance-no-int-to-ptr)
  return peep(&at->memory, address, 8);
}

static uint64_t saved_register(walk *at, uint64_t frame, whereabouts where,
                               int32_t offset, uint64_t now) {
  switch (where) {
  case UNCHANGED:
    return now;
  case AT_FRAME_ADDRESS:
    return stack_word(at, frame, offset);
  case AT_FRAME_POINTER:
    return stack_word(at, at->fp, offset);
  default:
    return 0;
  }
}

/* Moves to the caller's frame, which must lie further out. */
static bool step(walk *at, const frame_rule *rule) {
  /* On arm64 the top bits of a return address may hold its signature. */
  static const uint64_t ADDRESS_BITS = (UINT64_C(1) << 48) - 1;
  if (!rule->understood)
    return false;
  uint64_t base = rule->base == STACK_POINTER ? at->sp : at->fp;
  if (rule->base != STACK_POINTER && rule->base != FRAME_POINTER)
    base = at->signal == NULL ? 0 : signal_register(at->signal, rule->base);
  const uint64_t frame = rule->base_points ? stack_word(at, base, rule->offset)
                                           : base + (uint64_t)rule->offset;
  if (base == 0 || frame < at->sp + (at->signal == NULL))
    return false;
  at->pc = ADDRESS_BITS & saved_register(at, frame, rule->return_address,
                                         rule->return_offset, at->link);
  at->fp = saved_register(at, frame, rule->frame_pointer, rule->pointer_offset,
                          at->fp);
  at->sp = frame;
  at->link = 0;
  at->signal = NULL;
  return !at->memory.failed && at->pc != 0;
}

/* Where the evaluator stood is of no interest, and would set apart stacks that
 * are alike. Likewise a recursion of R's own needs only one frame. */
static int keep_frame(native_frame frames[], int n, native_frame one) {
  if (one.flags & NATIVE_in_r) {
    if (n > 0 && (frames[n - 1].flags & NATIVE_evaluates))
      return n;
    one.address = one.function;
    if (n > 0 && memcmp(&frames[n - 1], &one, sizeof one) == 0)
      return n;
  }
  frames[n] = one;
  return n + 1;
}

static int walk_out(walk *at, const walk_start *from, native_frame frames[]) {
  const unwind_spec *const spec = &at->with->spec;
  const bool on_r_stack =
      at->sp >= spec->stack_low && at->sp < spec->stack_high;
  at->plain_low =
      on_r_stack && at->with->memory == NULL ? at->sp : spec->stack_high;
  at->first_sp = at->sp;
  int n = 0;
  int outer = from->n_r_frames;
  for (int steps = 0; steps < MOST_STEPS && n < MOST_NATIVE_FRAMES - 1;
       steps++) {
    const uint64_t address = at->pc - (steps > 0);
    const mapping *const in = mapping_at(at, address);
    if (in == NULL)
      break;
    const site here = site_at(at->with, in, address, steps > 0);
    const uint32_t offset = (uint32_t)(address - in->bias);
    while (on_r_stack && outer > 0 && from->r_frames[outer - 1] < at->sp)
      outer--;
    const int inner =
        here.flags & NATIVE_evaluates ? 0 : from->n_r_frames - outer;
    n = keep_frame(
        frames, n,
        (native_frame){(uint32_t)in->object, here.flags, offset,
                       here.rule.function != 0 ? here.rule.function : offset,
                       (uint32_t)inner});
    if (here.rule.return_address == UNDEFINED ||
        (!spec->whole_stack && (here.flags & NATIVE_evaluates)))
      return n;
    if (!step(at, &here.rule))
      break;
  }
  frames[n] = (native_frame){.flags = NATIVE_gap};
  return n + 1;
}

__attribute__((noinline)) int unwind(unwinder *self, const walk_start *from,
                                     native_frame frames[MOST_NATIVE_FRAMES]) {
  if (self == NULL)
    return 0;
  const void *const context = from->context;
  walk at = {.with = self,
             .from = from,
             .memory.from = self->memory,
             .signal = context,
             .pc = from->pc,
             .sp = from->sp};
  if (context == NULL && from->pc == 0) {
    READ_REGISTERS(at);
  } else if (context != NULL) {
    at.pc = signal_pc(context);
    at.sp = signal_register(context, STACK_POINTER);
    at.fp = signal_register(context, FRAME_POINTER);
#ifndef __x86_64__
    at.link = signal_register(context, RETURN_ADDRESS);
#endif
  }
  return walk_out(&at, from, frames);
}

#else

unwinder *unwind_open(const unwind_spec *spec) {
  (void)spec;
  return NULL;
}

void unwind_close(unwinder *self) {
  (void)self;
}

int unwind(unwinder *self, const walk_start *from,
           native_frame frames[MOST_NATIVE_FRAMES]) {
  (void)self;
  (void)from;
  (void)frames;
  return 0;
}

uint64_t signal_stack_pointer(const void *context) {
  (void)context;
  return 0;
}

uint64_t signal_program_counter(const void *context) {
  (void)context;
  return 0;
}

bool follows_system_call(const void *context) {
  (void)context;
  return false;
}

#endif
