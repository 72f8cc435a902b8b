#include "sampling/stacks.h"

#include "platform/hash.h"
#include "platform/safe_read.h"
#include "rstack/own_process.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

static struct {
  bool is_open, with_operands;
  sample_writer writer;
  stack_reader *reader;
  unwinder *unwinding;
  atomic_bool is_reading;
  _Atomic size_t n_frames;
} self;

unwinder *own_unwinder(loaded_code *code, const stack_spec *spec) {
  unwind_spec wanted = {.code = code,
                        .r_code = own_r_code(),
                        .known = &spec->known,
                        .whole_stack = spec->whole_stack};
  own_stack(&wanted.stack_low, &wanted.stack_high);
  return unwind_open(&wanted);
}

status stacks_open(const char *path, const stack_spec *spec, failure *why) {
  stacks_close();
  self.is_open = true;
  self.with_operands = spec->with_operands;
  if (!safe_read_open() || own_process() == NULL)
    return fail(why, STATUS_UNAVAILABLE, NO_EVENT, "R's stack cannot be read");
  self.writer.out = recording_open(path);
  if (self.writer.out == NULL && (errno == EMFILE || errno == ENFILE))
    return fail_out_of_descriptors(why);
  self.reader = reader_open(own_process(), self.writer.out);
  self.writer.code = loaded_open(NULL);
  self.unwinding = spec->unwinds ? own_unwinder(self.writer.code, spec) : NULL;
  return self.writer.out == NULL || self.reader == NULL
             ? fail_out_of_memory(why)
             : STATUS_OK;
}

void stacks_close(void) {
  if (!self.is_open)
    return;
  unwind_close(self.unwinding);
  loaded_close(self.writer.code);
  reader_close(self.reader);
  recording_close(self.writer.out);
  safe_read_close();
  memset(&self, 0, sizeof self);
}

bool stacks_are_unwound(void) {
  return self.unwinding != NULL;
}

sample_writer *stacks_writer(void) {
  return &self.writer;
}

/* The thread that holds it is reading a stack, which takes microseconds. */
stack_reader *stacks_claim(void) {
  static const struct timespec moment = {0, 20000};
  while (atomic_exchange(&self.is_reading, true))
    (void)nanosleep(&moment, NULL);
  return self.reader;
}

void stacks_release(void) {
  own_process_end();
  self.is_reading = false;
}

void stacks_inherit(void) {
  self.n_frames = 0;
  (void)safe_read_open();
  safe_read_close();
  if (self.writer.code != NULL)
    loaded_unlock(self.writer.code);
}

void stacks_set_statement(uint64_t number) {
  reader_set_statement(stacks_claim(), number);
  stacks_release();
}

static r_stack read_stacks(const void *context,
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
  *n = natives != NULL ? unwind(self.unwinding, &from, natives) : 0;
  return r;
}

r_stack read_own_stacks(const void *context,
                        native_frame natives[MOST_NATIVE_FRAMES], int *n) {
  const r_stack r = read_stacks(context, natives, n);
  own_process_end();
  return r;
}

stacks take_own_stacks(const void *context, bool with_native) {
  native_frame natives[MOST_NATIVE_FRAMES];
  int n = 0;
  (void)stacks_claim();
  const r_stack r = read_stacks(context, with_native ? natives : NULL, &n);
  const stacks found = {record_r_stack(&self.writer, r.frames, r.n),
                        record_native_stack(&self.writer, natives, n)};
  if (recording_lacks(self.writer.out, RECORD_sample,
                      hash_bytes(&found, sizeof found)))
    self.n_frames += (size_t)(r.n + n);
  if (self.with_operands && r.n > 0)
    reader_operands(self.reader);
  stacks_release();
  return found;
}

size_t stacks_frames_taken(void) {
  return self.n_frames;
}

double take_native_stack(const void *context) {
  native_frame frames[MOST_NATIVE_FRAMES];
  return record_native_stack(
      &self.writer, frames,
      unwind(self.unwinding, &(walk_start){.context = context}, frames));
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
    const walk_start from = {.pc = pc,
                             .sp = sp,
                             .r_frames = r.on_stack,
                             .n_r_frames = r.n - collecting};
    native_frame natives[MOST_NATIVE_FRAMES];
    const int n = pc != 0 ? unwind(self.unwinding, &from, natives) : 0;
    found = (stacks){
        record_r_stack(&self.writer, r.frames, r.n),
        record_native_stack(&self.writer, natives, stood_still() ? n : 0)};
  }
  stacks_release();
  return found;
}
