#include "sampling/pacing.h"

#include "platform/hash.h"

#include <math.h>

enum { BATCH = 100, SHORT_BATCH = 10, ALLOCATION_BATCH = 16 };
static const int64_t SWAMPING_GAP_NS = 10000;
static const double SWAMPING_COST = 0.6;

static bool batch_is_too_fast(batch *one, int size, int64_t start_ns,
                              int64_t end_ns, int64_t least_gap_ns,
                              double most_cost) {
  if (one->n++ == 0)
    one->start_ns = start_ns;
  one->cost_ns += end_ns - start_ns;
  if (one->n < size)
    return false;
  const int64_t span_ns = end_ns - one->start_ns;
  const double cost = (double)one->cost_ns / (double)span_ns;
  *one = (batch){0};
  return span_ns < size * least_gap_ns || cost > most_cost;
}

/* Unless R is being swamped, a period lasts for a whole batch, so that it stays
 * a small part of the total. */
bool is_too_fast(signal_pace *self, const pace_limits *limits, int64_t start_ns,
                 int64_t end_ns, size_t n_samples, size_t n_frames) {
  const bool round_is_over =
      n_samples / limits->most_samples + n_frames / limits->most_frames >
      self->rounds;
  if (!round_is_over &&
      !batch_is_too_fast(&self->recent, SHORT_BATCH, start_ns, end_ns,
                         SWAMPING_GAP_NS, SWAMPING_COST) &&
      !batch_is_too_fast(&self->longer, BATCH, start_ns, end_ns,
                         limits->least_gap_ns, limits->most_cost))
    return false;
  *self = (signal_pace){.rounds = self->rounds + round_is_over};
  return true;
}

static void set_period(allocation_pace *self, double period, int64_t now_ns) {
  self->period = period > self->least_period ? period : self->least_period;
  self->batch_start_ns = now_ns;
}

/* A fixed threshold could keep step with a loop. */
static void draw_threshold(allocation_pace *self) {
  self->random = hash_word(self->random, self->n + 1);
  self->threshold = self->period * (0.5 + (double)(self->random % 1024) / 1024);
}

enum { PAUSE_IN_GAPS = 16, MOST_OUTSTANDING = 8, SETTLING_ROUND = 256 };

enum { USUAL_RUN = 128, UNTIMED_RUN = 256, UNUSUAL = 8 };

static void note_sizes(allocation_pace *self, double n, double mean_bytes) {
  self->usual_bytes += (mean_bytes - self->usual_bytes) * n / (n + USUAL_RUN);
}

/* If an ordinary allocation has ended the run, it is a sample of the others. */
void pool_untimed(allocation_pace *self, double bytes, double next_bytes) {
  if (bytes > 0) {
    const double mean = next_bytes < (double)untimed_limits(self).size
                            ? next_bytes
                            : self->usual_bytes;
    note_sizes(self, bytes / mean, mean);
  }
  self->pooled += bytes;
}

untold_limits untimed_limits(const allocation_pace *self) {
  const double room = self->threshold - self->pooled;
  const double run = UNTIMED_RUN * self->usual_bytes;
  const double size = fmax(self->least_period, UNUSUAL * self->usual_bytes);
  return (untold_limits){(int64_t)fmin(size, self->period),
                         (int64_t)fmin(room, run)};
}

/* After a burst the period is long, and would hide a single large vector. */
static bool stands_out(allocation_pace *self, double bytes, int64_t now_ns) {
  const bool large =
      bytes >= self->least_period && bytes > UNUSUAL * self->usual_bytes;
  note_sizes(self, 1, bytes);
  if (large &&
      now_ns - self->outstanding_ns > PAUSE_IN_GAPS * self->least_gap_ns) {
    self->outstanding_ns = now_ns;
    self->n_outstanding = 0;
  }
  return large && self->n_outstanding++ < MOST_OUTSTANDING;
}

double take_leftover(allocation_pace *self, int64_t now_ns) {
  if (self->emptied_ns == 0 || self->pooled < 4 * self->least_period ||
      now_ns - self->emptied_ns < PAUSE_IN_GAPS * self->least_gap_ns)
    return 0;
  const double leftover = self->pooled;
  self->pooled = 0;
  self->emptied_ns = 0;
  return leftover;
}

double weigh_allocation(allocation_pace *self, double bytes, int64_t now_ns,
                        size_t n_frames) {
  const int64_t batch_ns = ALLOCATION_BATCH * self->least_gap_ns;
  if (now_ns - self->batch_start_ns > 4 * batch_ns) {
    set_period(self, self->period / 2, now_ns);
    draw_threshold(self);
  }
  double weight = bytes;
  if (!stands_out(self, bytes, now_ns) && bytes < self->period) {
    self->pooled += bytes;
    if (self->pooled < self->threshold)
      return 0;
    weight = self->pooled;
    self->pooled = 0;
    self->emptied_ns = now_ns;
  }
  if (++self->n % ALLOCATION_BATCH == 0) {
    const bool too_fast = now_ns - self->batch_start_ns < batch_ns;
    set_period(self, too_fast ? 2 * self->period : self->period, now_ns);
  }
  const bool settled = self->least_gap_ns >= self->settled_gap_ns;
  const bool has_enough_frames = n_frames / self->most_frames > self->rounds;
  self->rounds += has_enough_frames;
  if (has_enough_frames ||
      self->n % (settled ? self->most_samples : SETTLING_ROUND) == 0)
    self->least_gap_ns *= 2;
  if (self->pooled == 0)
    draw_threshold(self);
  return weight;
}
