#include "sampling/simulated_costs.h"

#include "simulate/callgrind_host.h"

#ifdef CAN_SIMULATE

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const simulated_costs *given;
  /* The samples by object, address and time. A site is a run of them at one
   * address, and goes by the position of its first. */
  const place_sample **sorted;
  int n;
  int64_t *site_counts;
  double *sample_counts; /* by position in `given` */
  int64_t unplaced;
  profile_row *rows;
  size_t n_rows, capacity;
  bool failed;
} sharing;

static uint64_t order_of(native_frame place) {
  return (uint64_t)place.object << 32 | place.address;
}

static int by_place(const void *first, const void *second) {
  const place_sample *const a = *(const place_sample *const *)first;
  const place_sample *const b = *(const place_sample *const *)second;
  if (order_of(a->place) != order_of(b->place))
    return order_of(a->place) < order_of(b->place) ? -1 : 1;
  return (a > b) - (a < b);
}

/* How many samples lie before that place. */
static int position_of(const sharing *job, uint64_t order) {
  int low = 0;
  for (int high = job->n; low < high;) {
    const int middle = (low + high) / 2;
    if (order_of(job->sorted[middle]->place) < order)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static int end_of_site(const sharing *job, int site) {
  return position_of(job, order_of(job->sorted[site]->place) + 1);
}

static bool is_in_function(const sharing *job, int at, native_frame place) {
  if (at < 0 || at == job->n || job->sorted[at]->place.object != place.object)
    return false;
  const uint32_t function = job->sorted[at]->place.function;
  return place.function == 0 ? function <= place.address
                             : function == place.function;
}

/* -1 if the function was never sampled. */
static int site_of(const sharing *job, native_frame place) {
  const int after = position_of(job, order_of(place) + 1);
  const bool follows = is_in_function(job, after, place);
  if (is_in_function(job, after - 1, place) &&
      (!follows || job->sorted[after - 1]->place.function ==
                       job->sorted[after]->place.function))
    return position_of(job, order_of(job->sorted[after - 1]->place));
  return follows ? after : -1;
}

static void add_row(sharing *job, profile_row row) {
  if (job->n_rows == job->capacity) {
    const size_t capacity = 2 * job->capacity + 1024;
    profile_row *const rows = realloc(job->rows, capacity * sizeof *rows);
    job->failed |= rows == NULL;
    if (rows == NULL)
      return;
    job->rows = rows;
    job->capacity = capacity;
  }
  job->rows[job->n_rows++] = row;
}

/* The native stack `callers` with `leaf` in place of its innermost frame. */
static int stack_at(const sharing *job, int callers, native_frame leaf) {
  intern_table *const stacks = job->given->native_stacks;
  if (stacks == NULL || leaf.object == NO_OBJECT)
    return 0;
  native_frame frames[MOST_NATIVE_FRAMES];
  size_t size = sizeof *frames;
  if (callers != 0) {
    const void *const known = interned(stacks, callers, &size);
    memcpy(frames, known, size);
    leaf.function = frames[0].function;
  }
  if (leaf.function == 0)
    leaf.function = leaf.address;
  frames[0] = leaf;
  return intern(stacks, frames, size);
}

/* Whole parts that add up to the count, for weights that add up to `total`. */
typedef struct {
  double count, total, weight_so_far, given;
} portions;

static double take_portion(portions *of, double weight) {
  of->weight_so_far += weight;
  const double before = of->given;
  of->given = fmin(round(of->count * of->weight_so_far / of->total), of->count);
  return of->given - before;
}

static portions portions_at(const sharing *job, int site, int end,
                            int64_t count) {
  portions of = {.count = (double)count};
  for (int at = site; at < end; at++)
    of.total += job->sorted[at]->weight;
  return of;
}

static bool share_a_row(const place_sample *one, const place_sample *other) {
  return one->stretch == other->stretch && one->native == other->native;
}

/* The instruction has a line of its own, so it needs rows of its own. */
static void share_instruction(sharing *job, int site,
                              const instruction_cost *cost) {
  const int end = end_of_site(job, site);
  portions of = portions_at(job, site, end, cost->count);
  double count = 0;
  for (int at = site; at < end; at++) {
    const place_sample *const one = job->sorted[at];
    count += take_portion(&of, one->weight);
    if (count == 0 || (at + 1 < end && share_a_row(one, job->sorted[at + 1])))
      continue;
    add_row(job,
            (profile_row){1, one->r, stack_at(job, one->native, cost->place),
                          one->time, count});
    count = 0;
  }
}

static int common_stack(intern_table *stacks, int first, int second) {
  if (first == 0 || second == 0 || first == second)
    return second;
  size_t sizes[2];
  const double *const one = interned(stacks, first, &sizes[0]);
  const double *const other = interned(stacks, second, &sizes[1]);
  const size_t most = sizes[sizes[1] < sizes[0]] / sizeof *one;
  size_t n = 0;
  while (n < most && one[n] == other[n])
    n++;
  return intern(stacks, one, (n > 0 ? n : 1) * sizeof *one);
}

/* Of a function that was never sampled, all that is known is the calls that
 * the samples in its library have in common. */
static place_sample common_to(const sharing *job, uint32_t object) {
  const int first = position_of(job, (uint64_t)object << 32);
  if (first == job->n || job->sorted[first]->place.object != object)
    return job->given->samples[0];
  place_sample common = *job->sorted[first];
  for (int at = first; at < job->n && job->sorted[at]->place.object == object;
       at++)
    common.r = common_stack(job->given->r_stacks, common.r, job->sorted[at]->r);
  return common;
}

static void place_costs(sharing *job) {
  const simulated_costs *const given = job->given;
  place_sample common = {.place.object = NO_OBJECT};
  for (int i = 0; i < given->n_costs; i++) {
    const instruction_cost *const cost = &given->costs[i];
    if (cost->count <= 0)
      continue;
    const native_frame place = cost->place;
    const bool has_lines = place.flags == 0 && place.object != NO_OBJECT;
    const int site = cost->thread == 1 ? site_of(job, place) : -1;
    if (site >= 0 && has_lines && given->native_stacks != NULL) {
      share_instruction(job, site, cost);
    } else if (site >= 0) {
      job->site_counts[site] += cost->count;
    } else if (cost->thread != 1 || has_lines) {
      if (cost->thread == 1 && common.place.object != place.object) {
        common = common_to(job, place.object);
        common.place.object = place.object;
      }
      const place_sample *const at =
          cost->thread == 1 ? &common : &given->samples[cost->sample];
      add_row(job, (profile_row){cost->thread, at->r, stack_at(job, 0, place),
                                 at->time, (double)cost->count});
    } else {
      job->unplaced += cost->count;
    }
  }
}

/* What R's unsampled functions did goes where the rest has gone. */
static void share_sites(sharing *job) {
  const place_sample *const samples = job->given->samples;
  portions rest = {.count = (double)job->unplaced};
  for (int site = 0, end; site < job->n; site = end) {
    end = end_of_site(job, site);
    portions of = portions_at(job, site, end, job->site_counts[site]);
    for (int at = site; at < end; at++)
      job->sample_counts[job->sorted[at] - samples] =
          take_portion(&of, job->sorted[at]->weight);
  }
  for (int i = 0; i < job->given->n_samples; i++)
    rest.total += job->sample_counts[i];
  for (int i = 0; i < job->given->n_samples; i++) {
    const place_sample *const one = &samples[i];
    double count = job->sample_counts[i];
    const double more =
        rest.total == 0 ? (i == 0) * rest.count : take_portion(&rest, count);
    if (job->given->native_stacks == NULL)
      count += more;
    else if (more > 0)
      add_row(job, (profile_row){1, one->r, 0, one->time, more});
    if (count > 0)
      add_row(job, (profile_row){1, one->r, one->native, one->time, count});
  }
}

profile_row *share_costs(const simulated_costs *costs, size_t *n) {
  const size_t most = (size_t)costs->n_samples;
  sharing job = {.given = costs,
                 .sorted = calloc(most, sizeof(const place_sample *)),
                 .site_counts = calloc(most, sizeof(int64_t)),
                 .sample_counts = calloc(most, sizeof(double))};
  job.failed = !job.sorted || !job.site_counts || !job.sample_counts;
  if (!job.failed) {
    add_row(&job, (profile_row){.thread = 1});
    for (size_t i = 0; i < most; i++)
      if (costs->samples[i].weight > 0)
        job.sorted[job.n++] = &costs->samples[i];
    qsort((void *)job.sorted, (size_t)job.n, sizeof(const place_sample *),
          by_place);
    place_costs(&job);
    share_sites(&job);
  }
  free((void *)job.sorted);
  free(job.site_counts);
  free(job.sample_counts);
  if (job.failed)
    free(job.rows);
  *n = job.failed ? 0 : job.n_rows;
  return job.failed ? NULL : job.rows;
}

#endif
