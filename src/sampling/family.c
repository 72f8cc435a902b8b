#include "sampling/family.h"

#include "platform/clocks.h"
#include "platform/hash.h"

#include <math.h>

static const int64_t LEAST_GAP_NS = 10000000, USAGE_GAP_NS = 200000000;
enum { REST_PER_LOOK = 100 };

static double process_id(const process_facts *facts) {
  return (double)as_record_id(
      hash_word(hash_word(1, facts->birth), (uint64_t)facts->id));
}

double record_process(const sample_writer *writer, const process_facts *facts,
                      process_role role) {
  const double fields[] = {
      process_id(facts),
      facts->id,
      facts->parent,
      role,
      (double)record_text(writer->out, facts->name, strlen(facts->name)),
      seconds_at(writer, clock_ns(CLOCK_MONOTONIC))};
  record(writer->out, RECORD_process, fields, sizeof fields / sizeof *fields);
  return fields[0];
}

process_usage usage_of(const sample_writer *writer,
                       const process_facts *facts) {
  const int64_t peak = facts->has_ended ? 0 : peak_resident(facts->id);
  return (process_usage){process_id(facts),
                         seconds_at(writer, clock_ns(CLOCK_MONOTONIC)),
                         (double)facts->cpu_ns,
                         NAN,
                         peak > 0 ? (double)peak : NAN,
                         NAN,
                         NAN,
                         NAN};
}

void record_usage(const sample_writer *writer, const process_usage *used) {
  record(writer->out, RECORD_usage, &used->process,
         sizeof *used / sizeof(double));
}

static void note_usage(struct relative *one, const sample_writer *writer,
                       int64_t now_ns) {
  const process_usage used = usage_of(writer, &one->facts);
  record_usage(writer, &used);
  one->recorded_ns = now_ns;
}

/* One that has become another program is recorded again, by its new name. A
 * long life has its usage recorded at growing intervals. */
static void meet(family *self, const sample_writer *writer,
                 const process_facts *facts, int64_t now_ns) {
  struct relative *one = self->members;
  while (one < self->members + self->n &&
         (one->facts.id != facts->id || one->facts.birth != facts->birth))
    one++;
  if (one == self->members + MOST_RELATIVES)
    return;
  const bool is_new = one == self->members + self->n;
  if (is_new || strcmp(one->facts.name, facts->name) != 0)
    (void)record_process(writer, facts,
                         self->has_looked ? ROLE_command : ROLE_earlier);
  self->n += is_new;
  one->facts = *facts;
  one->is_there = true;
  if (is_new || now_ns - one->recorded_ns >
                    USAGE_GAP_NS + (now_ns - writer->start_ns) / 200)
    note_usage(one, writer, now_ns);
}

void family_look(family *self, const sample_writer *writer) {
  const int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
  if (now_ns < self->next_ns)
    return;
  const int64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  int n = list_children(self->root, self->found, MOST_RELATIVES);
  for (int i = 0; i < n; i++) {
    process_facts facts;
    if (!read_process(self->found[i], &facts) || facts.has_ended)
      continue;
    meet(self, writer, &facts, now_ns);
    n += list_children(facts.id, self->found + n, MOST_RELATIVES - n);
  }
  for (int i = self->n - 1; i >= 0; i--) {
    struct relative *const one = &self->members[i];
    one->facts.has_ended = !one->is_there;
    one->is_there = false;
    if (one->facts.has_ended) {
      note_usage(one, writer, now_ns);
      *one = self->members[--self->n];
    }
  }
  self->has_looked = true;
  const int64_t rest_ns =
      REST_PER_LOOK * (clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns);
  self->next_ns = now_ns + (rest_ns > LEAST_GAP_NS ? rest_ns : LEAST_GAP_NS);
}
