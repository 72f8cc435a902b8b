/* An append-only file of typed records, which is valid after each of them. All
 * processes of a job write to the same one.
 *
 * A record has a heading, with its type, its size in bytes and a check, and
 * then that many bytes, padded to a multiple of 8. But for the text of a TEXT,
 * all fields are doubles. Whatever others refer to is known by a hash of its
 * content, so writers share no table, and a record that is repeated does no
 * harm.
 *
 * A killed run leaves such a file behind. So a new type, field or name of a
 * kind goes at the end of its list. */
#ifndef PBDPAPI_RECORDING_H
#define PBDPAPI_RECORDING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each list gives both the members of a type and the names that R reads. A
 * record has its `fields`, and then any number of its `items`. */
// clang-format off
#define RECORD_TYPES(X)                                                        \
  /* id; then its bytes */                                                     \
  X(text, "id", "")                                                            \
  /* A path that source() or knitr was reading */                              \
  X(path, "id", "")                                                            \
  /* Some of the lines that a srcfile keeps */                                 \
  X(lines, "id first", "text")                                                 \
  /* A function, a statement or other code, with its calls in preorder */      \
  X(unit, "id kind key package name file directory lines line statement chunk",\
    "key size")                                                                \
  /* The tokens of a function without source, in postfix order */              \
  X(code, "id", "token value")                                                 \
  /* A running function, and the `node` of a `unit` that it has reached */     \
  X(frame, "id kind name package unit node call", "")                          \
  /* Outermost first */                                                        \
  X(stack, "id", "frame")                                                      \
  /* Innermost first; see native_frame */                                      \
  X(native, "id first", "object flags address start inner")                    \
  /* A file of native code */                                                  \
  X(object, "id fingerprint path", "")                                         \
  /* See sampling/samples.h. The items belong to the events of the set */      \
  X(sample, "kind process thread time stack native count size faulting "       \
    "waiting starved resident", "advance")                                     \
  /* See sampling/family.h for these two */                                    \
  X(process, "id pid parent role name time", "")                               \
  X(usage, "process time cpu own_cpu peak sent received messages", "")         \
  /* How the recording was taken, as R has told: a text for each name */       \
  X(fact, "name", "text")                                                      \
  /* The counters at the end of a script's statement */                        \
  X(step, "key failed time", "count")                                       \
  /* See sampling/orders.h. They serve only while the job runs */              \
  X(orders, "", "")                                                            \
  /* See rstack/holders.h */                                                   \
  X(variable, "census name within package type length bytes via is_whole "    \
    "number lesser native depth", "")                                          \
  X(sharing, "census variable bytes", "")                                      \
  /* See sampling/holdings.c for these two, and memory_watch.c for the last */ \
  X(holding, "census variable stack large sampled timed native", "")           \
  X(site, "stack allocated first last", "")                                    \
  X(census, "id process time occasion stack request addresses resident files " \
    "private coming is_native pages spare live small code small_code garbage " \
    "native is_whole", "")                                                     \
  /* See rstack/operands.h */                                                  \
  X(operands, "unit node",                                                     \
    "role position name type class length rows distinct changed step")
// clang-format on

#define RECORD_MEMBER(name, fields, items) RECORD_##name,
typedef enum { RECORD_TYPES(RECORD_MEMBER) N_RECORD_TYPES } record_type;

/* A hash of 53 bits, which a double holds exactly. 0 stands for none. */
typedef uint64_t record_id;

static inline record_id as_record_id(uint64_t hash) {
  return hash >> 11 | 1;
}

typedef struct recording recording;

/* Without a path, a file that has no name, lives in memory, and goes when it is
 * closed. With one, that file, which must be empty or a recording. NULL, with
 * errno set, on failure. */
recording *recording_open(const char *path);
void recording_close(recording *self);
int recording_descriptor(const recording *self);

/* A sealed recording is finished, and its other writers are to leave it. */
void recording_seal(const recording *self);
bool recording_is_sealed(const recording *self);

/* The next five are safe in a signal handler, on any thread. With no recording
 * they only give ids. */

/* Is this id still to be recorded? It may be said to be more than once. */
bool recording_lacks(recording *self, record_type type, record_id id);
void record(recording *self, record_type type, const double *fields, size_t n);
/* For a type whose only field is its id. Gives 0 for no items. */
record_id record_items(recording *self, record_type type, const double *items,
                       size_t n);
record_id record_text(recording *self, const char *text, size_t size);

void record_bytes(recording *self, record_type type, const void *bytes,
                  size_t size);

/* What the calling thread records between these two is written at once, as a
 * write costs more than a stack does. Only for one thread at a time, which no
 * signal may interrupt. */
void recording_begin_batch(recording *self);
void recording_end_batch(recording *self);

/* Was a record refused, for want of memory or by a limit on file sizes? */
bool recording_is_cut(const recording *self);

/* Gives false to end the visit. */
typedef bool record_visitor(record_type type, const void *bytes, size_t size,
                            void *data);

/* Visits the whole records among the first `size` bytes of a file, in order,
 * and passes over any damage. False if they cannot be read. */
bool recording_visit(int file, int64_t size, record_visitor *visit, void *data);

#endif
