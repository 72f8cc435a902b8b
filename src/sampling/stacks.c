#include "sampling/stacks.h"

#include "platform/hash.h"
#include "platform/safe_read.h"
#include "rstack/own_process.h"

#include <errno.h>
#include <stdatomic.h>
#include <time.h>

enum { NATIVE_FIELDS = 5, NATIVES_AT_ONCE = 32 };

static struct {
  bool is_open, unwound;
  recording *out;
  stack_reader *reader;
  atomic_bool is_reading;
} self;

status stacks_open(const unwind_spec *unwinding, failure *why) {
  stacks_close();
  self.is_open = true;
  if (!safe_read_open() || own_process() == NULL)
    return fail(why, STATUS_UNAVAILABLE, NO_EVENT, "R's stack cannot be read");
  self.out = recording_open();
  if (self.out == NULL && (errno == EMFILE || errno == ENFILE))
    return fail_out_of_descriptors(why);
  self.reader = reader_open(own_process(), self.out);
  self.unwound = unwinding != NULL && unwind_open(unwinding);
  return self.out == NULL || self.reader == NULL ? fail_out_of_memory(why)
                                                 : STATUS_OK;
}

void stacks_close(void) {
  if (!self.is_open)
    return;
  unwind_close();
  reader_close(self.reader);
  recording_close(self.out);
  safe_read_close();
  memset(&self, 0, sizeof self);
}

bool stacks_are_unwound(void) {
  return self.unwound;
}

const recording *stacks_recording(void) {
  return self.out;
}

/* The thread that holds it is reading a stack, which takes microseconds. */
static void claim_reader(void) {
  static const struct timespec moment = {0, 20000};
  while (atomic_exchange(&self.is_reading, true))
    (void)nanosleep(&moment, NULL);
}

void stacks_set_statement(uint64_t number) {
  claim_reader();
  reader_set_statement(self.reader, number);
  self.is_reading = false;
}

double record_r_stack(const double *frames, int n) {
  return (double)record_items(self.out, RECORD_stack, frames, (size_t)n);
}

/* In parts, for the sake of threads with small stacks. */
double record_native_stack(const native_frame *frames, int n) {
  const record_id id =
      n == 0 ? 0 : as_record_id(hash_bytes(frames, (size_t)n * sizeof *frames));
  if (n == 0 || !recording_lacks(self.out, RECORD_native, id))
    return (double)id;
  for (int first = 0; first < n; first += NATIVES_AT_ONCE) {
    double fields[2 + NATIVE_FIELDS * NATIVES_AT_ONCE] = {(double)id, first};
    size_t end = 2;
    for (int i = first; i < n && i < first + NATIVES_AT_ONCE; i++) {
      const native_frame *const one = &frames[i];
      const double items[NATIVE_FIELDS] = {(double)one->object + 1, one->flags,
                                           one->address, one->function,
                                           one->inner};
      memcpy(fields + end, items, sizeof items);
      end += NATIVE_FIELDS;
    }
    record(self.out, RECORD_native, fields, end);
  }
  return (double)id;
}

void record_sample(const sample *one, int n_advances) {
  record(self.out, RECORD_sample, &one->kind,
         offsetof(sample, advances) / sizeof(double) + (size_t)n_advances);
}

r_stack read_own_stacks(const void *context,
                        native_frame natives[MOST_NATIVE_FRAMES], int *n) {
  const uint64_t interrupted =
      context == NULL ? 0 : signal_stack_pointer(context);
  own_process_begin(interrupted != 0 ? interrupted
                                     : (uintptr_t)__builtin_frame_address(0));
  reader_look(self.reader);
  const bool collecting = own_process_is_collecting();
  const r_stack r = reader_frames(self.reader, collecting);
  const walk_start from = {.context = context,
                           .r_frames = r.on_stack,
                           .n_r_frames = r.n - collecting};
  *n = natives != NULL && self.unwound ? unwind(&from, natives) : 0;
  return r;
}

stacks take_own_stacks(const void *context, bool with_native) {
  native_frame natives[MOST_NATIVE_FRAMES];
  int n = 0;
  claim_reader();
  const r_stack r = read_own_stacks(context, with_native ? natives : NULL, &n);
  const stacks found = {record_r_stack(r.frames, r.n),
                        record_native_stack(natives, n)};
  self.is_reading = false;
  return found;
}

double take_native_stack(const void *context) {
  native_frame frames[MOST_NATIVE_FRAMES];
  return record_native_stack(
      frames,
      self.unwound ? unwind(&(walk_start){.context = context}, frames) : 0);
}

stacks take_sleeping_stacks(uint64_t pc, uint64_t sp,
                            bool (*stood_still)(void)) {
  stacks found = {0};
  if (atomic_exchange(&self.is_reading, true))
    return found;
  own_process_begin(0);
  reader_look(self.reader);
  const bool collecting = own_process_is_collecting();
  if (stood_still()) {
    const r_stack r = reader_frames(self.reader, collecting);
    const walk_start from = {NULL, pc, sp, r.on_stack, r.n - collecting};
    native_frame natives[MOST_NATIVE_FRAMES];
    const int n = self.unwound && pc != 0 ? unwind(&from, natives) : 0;
    found = (stacks){record_r_stack(r.frames, r.n),
                     record_native_stack(natives, stood_still() ? n : 0)};
  }
  self.is_reading = false;
  return found;
}
