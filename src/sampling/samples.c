#include "sampling/samples.h"

#include "platform/hash.h"

enum { NATIVE_FIELDS = 5, NATIVES_AT_ONCE = 32 };

double seconds_at(const sample_writer *self, int64_t ns) {
  return 1e-9 * (double)(ns - self->start_ns);
}

double record_r_stack(const sample_writer *self, const double *frames, int n) {
  return (double)record_items(self->out, RECORD_stack, frames, (size_t)n);
}

/* Each process numbers its objects in its own way. */
static uint32_t object_id(const sample_writer *self, const native_frame *of) {
  if ((of->flags & NATIVE_gap) ||
      of->object >= (uint32_t)loaded_count(self->code))
    return 0;
  const object_file *const object = loaded_object(self->code, (int)of->object);
  if (recording_lacks(self->out, RECORD_object, object->id)) {
    const double fields[] = {
        object->id, (double)object->fingerprint,
        (double)record_text(self->out, object->path, strlen(object->path))};
    record(self->out, RECORD_object, fields, sizeof fields / sizeof *fields);
  }
  return object->id;
}

/* In parts, for the sake of threads with small stacks. */
double record_native_stack(const sample_writer *self,
                           const native_frame *frames, int n) {
  uint64_t hash = 0;
  for (int i = 0; i < n; i++) {
    native_frame one = frames[i];
    one.object = object_id(self, &one);
    hash = hash_word(hash, hash_bytes(&one, sizeof one));
  }
  const record_id id = n == 0 ? 0 : as_record_id(hash);
  if (n == 0 || !recording_lacks(self->out, RECORD_native, id))
    return (double)id;
  for (int first = 0; first < n; first += NATIVES_AT_ONCE) {
    double fields[2 + NATIVE_FIELDS * NATIVES_AT_ONCE] = {(double)id, first};
    size_t end = 2;
    for (int i = first; i < n && i < first + NATIVES_AT_ONCE; i++) {
      const native_frame *const one = &frames[i];
      const double items[NATIVE_FIELDS] = {object_id(self, one), one->flags,
                                           one->address, one->function,
                                           one->inner};
      memcpy(fields + end, items, sizeof items);
      end += NATIVE_FIELDS;
    }
    record(self->out, RECORD_native, fields, end);
  }
  return (double)id;
}

void record_sample(const sample_writer *self, sample *one, int n_advances) {
  one->process = self->process;
  record(self->out, RECORD_sample, &one->kind,
         offsetof(sample, advances) / sizeof(double) + (size_t)n_advances);
}
