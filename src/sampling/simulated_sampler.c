#include "sampling/simulated_sampler.h"

#include "simulate/callgrind_host.h"

#ifdef CAN_SIMULATE

#include "platform/clocks.h"
#include "platform/fork_guard.h"
#include "sampling/simulated_costs.h"
#include "sampling/stack_sampler.h"
#include "sampling/stacks.h"
#include "simulate/simulated_events.h"
#include "simulate/stepper.h"
#include "sources/simulated.h"
#include "symbols/frame_rules.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* Room that is never used is never paged in. */
enum { CAPACITY = 1 << 20, TABLE_ROOM = 32 << 20 };
/* The turns from one sample to the next grow by one with so many samples, and
 * so many distinct stacks, which take R long to read. */
enum { SAMPLE_ROUND = 8192, R_STACK_ROUND = 1024, NATIVE_STACK_ROUND = 2048 };
/* Short turns cost time, so all after these are whole ones. */
enum { SHORT_TURNS = 100000 };
/* A function's rate is probed at every 8th sample with one stack, and after
 * every 8 probes half as often. */
enum { PROBE_ROUND = 8, MOST_PROBES = 600 };
/* A rate leans towards that of the whole function, as if so much more had been
 * seen at that rate. */
static const double PRIOR_INSTRUCTIONS = 500, PRIOR_EVENTS = 2;
static const int64_t LEAST_OTHERS_NS = 50000;

/* Of one function, under one of R's stacks or (r = 0) under all. */
typedef struct {
  int samples, probes;
  int64_t count, instructions;
} rate;

static struct {
  const counter_set *set; /* NULL unless it is sampling */
  unsigned generation;
  const simulated_event *event;
  uint32_t r_object, own_object, stepper_function;
  int64_t start_ns, others_ns;

  place_sample *samples;
  int64_t n_turns;
  int n_samples, turns_left, load_in_short_turns;
  int first_whole_turn; /* among the samples; 0 until then */
  int wait_sample;      /* since the last turn ended, or 0 */
  int64_t instructions, instructions_in_short_turns;

  intern_table *cost_keys, *rate_keys, *r_stacks, *native_stacks;
  instruction_cost *costs; /* by the number of their key */
  rate *rates;
  int others_sample; /* to which the work of other threads goes */

  const place_sample *probed; /* the sample that began the probe */
  rate seen;
  bool probe_has_ended, probe_holds;
  int n_probes;
} self;

static native_frame place_at(uint64_t address) {
  const mapping *const in = loaded_find(stacks_writer()->code, address);
  if (in == NULL)
    return (native_frame){.object = NO_OBJECT};
  const uint32_t object = (uint32_t)in->object;
  const uint32_t offset = (uint32_t)(address - in->bias);
  const uint32_t function = find_frame_rule(in, address).function;
  return (native_frame){object,
                        object == self.r_object     ? NATIVE_in_r
                        : object == self.own_object ? NATIVE_ours
                                                    : 0,
                        offset, function != 0 ? function : offset, 0};
}

static rate *rate_of(int r, native_frame place) {
  const uint32_t key[] = {(uint32_t)r, place.object, place.function};
  return &self.rates[intern(self.rate_keys, key, sizeof key)];
}

static bool is_counting(void) {
  return self.generation == fork_generation() && counter_set_running(self.set);
}

/* A file that has been unloaded is known if a sample has met it. */
static int64_t find_unloaded(const char *path) {
  for (int object = loaded_count(stacks_writer()->code) - 1; object >= 0;
       object--)
    if (strcmp(loaded_object(stacks_writer()->code, object)->path, path) == 0)
      return NOT_LOADED - 1 - object;
  return NOT_LOADED;
}

static instruction_cost *cost_of(const instruction_record *record) {
  const int sample = record->thread == 1 ? 0 : self.others_sample;
  const int64_t key[] = {record->object, (int64_t)record->address,
                         (int64_t)record->thread << 32 | sample};
  const int number = intern(self.cost_keys, key, sizeof key);
  instruction_cost *const cost = &self.costs[number];
  if (cost->thread != 0)
    return cost;
  *cost =
      (instruction_cost){{.object = NO_OBJECT}, record->thread, sample, 0, 0};
  if (number != 0 && record->object >= 0)
    cost->place = place_at(record->address + (uint64_t)record->object);
  else if (number != 0 && record->object != NOT_LOADED)
    cost->place = (native_frame){(uint32_t)(NOT_LOADED - 1 - record->object), 0,
                                 (uint32_t)record->address, 0, 0};
  return cost;
}

static bool is_same_function(native_frame a, native_frame b) {
  return a.object == b.object && a.function == b.function;
}

static bool hear_instruction(const instruction_record *record,
                             const int64_t tallies[N_TALLIES]) {
  if (record->thread != 1 && !counter_set_all_threads(self.set))
    return true;
  instruction_cost *const cost = cost_of(record);
  if (cost->place.object == self.own_object &&
      cost->place.function == self.stepper_function)
    return false;
  if (!is_counting())
    return true;
  const int64_t count = event_total(self.event, tallies);
  const int64_t instructions = tallies[COST_INSTRUCTIONS];
  cost->count += count;
  cost->instructions += instructions;
  if (record->thread != 1)
    return true;
  self.instructions += instructions;
  if (self.probed && is_same_function(cost->place, self.probed->place)) {
    self.seen.count += count;
    self.seen.instructions += instructions;
  }
  return true;
}

static void just_read(void) {
  (void)simulated_collect();
}

static void begin_probe(void) {
  if (simulated_collect())
    self.probed = &self.samples[self.n_samples - 1];
}

static void end_probe(void) {
  self.probe_holds &= simulated_collect();
}

static void end_short_turns(void) {
  (void)simulated_collect();
  self.instructions_in_short_turns = self.instructions;
}

static void settle_probe(void) {
  if (self.probe_holds) {
    rate *const known = rate_of(self.probed->r, self.probed->place);
    known->count += self.seen.count;
    known->instructions += self.seen.instructions;
  }
  self.probed = NULL;
  self.seen = (rate){0};
}

static place_sample *take_sample(const step *now, int turns) {
  place_sample *const one = &self.samples[self.n_samples++];
  native_frame frames[MOST_NATIVE_FRAMES];
  int n = 0;
  const r_stack r = read_own_stacks(now->context, frames, &n);
  *one = (place_sample){
      .place = place_at(now->address),
      .r = intern(self.r_stacks, r.frames, (size_t)r.n * sizeof *r.frames),
      .native = n == 0 ? 0
                       : intern(self.native_stacks, frames,
                                (size_t)n * sizeof *frames),
      .time = 1e-9 * (double)(clock_ns(CLOCK_MONOTONIC) - self.start_ns),
      .weight = turns};
  if (self.n_samples > 1)
    one->stretch = one[-1].stretch + (one->r != one[-1].r);
  return one;
}

static bool others_have_run(void) {
  if (!counter_set_all_threads(self.set))
    return false;
  const int64_t own_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const int64_t others_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - own_ns;
  if (others_ns - self.others_ns < LEAST_OTHERS_NS)
    return false;
  self.others_ns = others_ns;
  return true;
}

static bool wants_probe(const place_sample *one) {
  if (strcmp(self.event->name, "PAPI_TOT_INS") == 0 ||
      self.n_probes == MOST_PROBES)
    return false;
  rate *const known = rate_of(one->r, one->place);
  if (++known->samples < PROBE_ROUND << (known->probes / PROBE_ROUND))
    return false;
  known->samples = 0;
  known->probes++;
  self.n_probes++;
  return true;
}

static int load_of_samples(void) {
  return self.n_samples / SAMPLE_ROUND +
         intern_count(self.r_stacks) / R_STACK_ROUND +
         intern_count(self.native_stacks) / NATIVE_STACK_ROUND;
}

static int turns_between_samples(void) {
  return 1 + load_of_samples() - self.load_in_short_turns;
}

static step_plan look(const step *now) {
  step_plan plan = {.short_turn = self.first_whole_turn == 0};
  if (self.probed != NULL && self.probe_has_ended)
    settle_probe();
  self.probe_has_ended = self.probed != NULL;
  if (!is_counting() || callgrind_is_paused() || self.n_samples == CAPACITY) {
    self.probe_holds = false;
    return plan;
  }
  self.n_turns++;
  const int wait_sample = self.wait_sample;
  self.wait_sample = now->is_wait ? self.n_samples : 0;
  const bool others = others_have_run();
  const bool is_due = !now->is_wait &&
                      (plan.short_turn || !self.probe_has_ended) &&
                      --self.turns_left <= 0;
  if (!is_due && !others && !self.probe_has_ended && !now->is_wait)
    return plan;

  const int turns = turns_between_samples();
  const place_sample *const one = take_sample(now, is_due ? turns : 0);
  if (is_due)
    self.turns_left = turns;
  /* The code may end after a wait, with no step to see who ran meanwhile. */
  if (others || now->is_wait)
    self.others_sample =
        others && wait_sample != 0 ? wait_sample : self.n_samples - 1;
  if (others)
    plan.then = just_read;
  if (self.probe_has_ended) {
    self.probe_holds = one->r == self.probed->r;
    plan.then = end_probe;
  } else if (plan.short_turn && self.n_turns > SHORT_TURNS) {
    self.load_in_short_turns = load_of_samples();
    self.first_whole_turn = self.n_samples;
    self.turns_left = 1;
    plan = (step_plan){false, end_short_turns};
  } else if (is_due && wants_probe(one)) {
    plan = (step_plan){true, begin_probe};
  }
  return plan;
}

static status open_tables(bool unwound, failure *why) {
  self.samples = malloc(CAPACITY * sizeof *self.samples);
  self.costs = calloc(CAPACITY + 1, sizeof *self.costs);
  self.rates = calloc(CAPACITY + 1, sizeof *self.rates);
  self.cost_keys = intern_open(TABLE_ROOM);
  self.rate_keys = intern_open(TABLE_ROOM);
  self.r_stacks = intern_open(TABLE_ROOM);
  self.native_stacks = unwound ? intern_open(TABLE_ROOM) : NULL;
  if (!self.samples || !self.costs || !self.rates || !self.cost_keys ||
      !self.rate_keys || !self.r_stacks || (unwound && !self.native_stacks))
    return fail_out_of_memory(why);
  return STATUS_OK;
}

static uint32_t permanent_object(uint64_t address) {
  const mapping *const in =
      loaded_find_permanent(stacks_writer()->code, address);
  return in == NULL ? NO_OBJECT : (uint32_t)in->object;
}

status simulated_sampler_start(const counter_set *set, const char *event,
                               uint64_t r_code, failure *why) {
  static const instruction_listener listener = {find_unloaded,
                                                hear_instruction};
  simulated_sampler_close();
  const sampler_report base = sampler_findings();
  self.event = find_simulated_event(event);
  if (self.event == NULL || !callgrind_is_running())
    return fail(why, STATUS_UNAVAILABLE, 0, "it is not simulated");
  if (open_tables(base.unwound, why) != STATUS_OK) {
    simulated_sampler_close();
    return why->code;
  }
  self.set = set;
  self.generation = fork_generation();
  self.start_ns = base.start_ns;
  self.r_object = permanent_object(r_code);
  self.own_object = permanent_object(stepper_entry());
  self.stepper_function = place_at(stepper_entry()).function;
  (void)others_have_run();
  (void)take_sample(&(step){.address = stepper_entry()}, 0);
  simulated_listen(&listener);
  stepper_start(look, counter_set_all_threads(set) ? SIGSTKFLT : 0);
  return STATUS_OK;
}

/* A sample's weight goes from its turns to its instructions. */
static void scale_turns(int first, int end, int64_t instructions) {
  double turns = 0;
  for (int i = first; i < end; i++)
    turns += self.samples[i].weight;
  for (int i = first; i < end && turns > 0; i++)
    self.samples[i].weight *= fmax((double)instructions, 1) / turns;
}

static void weigh_samples(int n_costs) {
  scale_turns(0, self.first_whole_turn, self.instructions_in_short_turns);
  scale_turns(self.first_whole_turn, self.n_samples,
              self.instructions - self.instructions_in_short_turns);
  for (int i = 0; i < n_costs; i++) {
    const instruction_cost *const cost = &self.costs[i];
    rate *const whole = rate_of(0, cost->place);
    whole->count += cost->count;
    whole->instructions += cost->instructions;
  }
  for (int i = 0; i < self.n_samples; i++) {
    place_sample *const one = &self.samples[i];
    const rate *const whole = rate_of(0, one->place);
    const rate *const own = rate_of(one->r, one->place);
    if (whole->count <= 0 || whole->instructions == 0 || own->count < 0)
      continue;
    const double usual = (double)whole->count / (double)whole->instructions;
    const double prior = fmax(PRIOR_INSTRUCTIONS, PRIOR_EVENTS / usual);
    one->weight *= ((double)own->count + prior * usual) /
                   ((double)own->instructions + prior);
  }
}

static bool stop_stepping(void) {
  if (self.set == NULL)
    return false;
  const bool inherited = self.generation != fork_generation();
  stepper_stop();
  /* An enclosing measurement is not to be charged for the last steps. */
  if (!inherited)
    (void)simulated_collect();
  simulated_listen(NULL);
  self.set = NULL;
  return !inherited;
}

static void record_row(const profile_row *row) {
  size_t size = 0;
  const double *const r =
      row->r == 0 ? NULL : interned(self.r_stacks, row->r, &size);
  sample one = {.kind = SAMPLE_running,
                .thread = row->thread,
                .time = row->time,
                .at.r =
                    record_r_stack(stacks_writer(), r, (int)(size / sizeof *r)),
                .count = row->count};
  if (row->native != 0) {
    const native_frame *const frames =
        interned(self.native_stacks, row->native, &size);
    one.at.native = record_native_stack(stacks_writer(), frames,
                                        (int)(size / sizeof *frames));
  }
  record_sample(stacks_writer(), &one, 0);
}

bool simulated_sampler_stop(void) {
  if (!stop_stepping())
    return true;
  simulated_rest();
  const int n_costs = intern_count(self.cost_keys) + 1;
  weigh_samples(n_costs);
  const simulated_costs costs = {self.samples,  self.n_samples,
                                 self.costs,    n_costs,
                                 self.r_stacks, self.native_stacks};
  size_t n = 0;
  profile_row *const rows = share_costs(&costs, &n);
  for (size_t i = 0; i < n; i++)
    record_row(&rows[i]);
  free(rows);
  return rows != NULL;
}

void simulated_sampler_close(void) {
  (void)stop_stepping();
  free(self.samples);
  free(self.costs);
  free(self.rates);
  intern_close(self.r_stacks);
  intern_close(self.cost_keys);
  intern_close(self.rate_keys);
  intern_close(self.native_stacks);
  memset(&self, 0, sizeof self);
}

#else

status simulated_sampler_start(const counter_set *set, const char *event,
                               uint64_t r_code, failure *why) {
  (void)set;
  (void)event;
  (void)r_code;
  return fail(why, STATUS_UNAVAILABLE, 0, "%s", callgrind_obstacle());
}

bool simulated_sampler_stop(void) {
  return true;
}

void simulated_sampler_close(void) {}

#endif
