#include "simulate/simulated_events.h"

#include <string.h>

#define FETCHES(w) [COST_INSTRUCTIONS] = (w)
#define DATA(w) [COST_READS] = (w), [COST_WRITES] = (w)
#define L1_FETCH(w) [COST_L1_FETCH_MISSES] = (w)
#define L1_DATA(w) [COST_L1_READ_MISSES] = (w), [COST_L1_WRITE_MISSES] = (w)
#define LL_FETCH(w) [COST_LL_FETCH_MISSES] = (w)
#define LL_DATA(w) [COST_LL_READ_MISSES] = (w), [COST_LL_WRITE_MISSES] = (w)
#define MISPREDICTED(w)                                                        \
  [COST_CONDITIONALS_MISSED] = (w), [COST_INDIRECTS_MISSED] = (w)

const simulated_event simulated_events[] = {
    {"PAPI_TOT_INS", {FETCHES(1)}},
    /* The cost model of docs/simulation.md. */
    {"PAPI_TOT_CYC",
     {FETCHES(1), L1_FETCH(10), L1_DATA(10), LL_FETCH(100), LL_DATA(100),
      MISPREDICTED(10)}},
    {"PAPI_LD_INS", {[COST_READS] = 1}},
    {"PAPI_SR_INS", {[COST_WRITES] = 1}},
    {"PAPI_LST_INS", {DATA(1)}},

    {"PAPI_L1_DCM", {L1_DATA(1)}},
    {"PAPI_L1_ICM", {L1_FETCH(1)}},
    {"PAPI_L1_TCM", {L1_DATA(1), L1_FETCH(1)}},
    {"PAPI_L1_LDM", {[COST_L1_READ_MISSES] = 1}},
    {"PAPI_L1_STM", {[COST_L1_WRITE_MISSES] = 1}},
    {"PAPI_L1_DCA", {DATA(1)}},
    {"PAPI_L1_ICA", {FETCHES(1)}},
    {"PAPI_L1_TCA", {DATA(1), FETCHES(1)}},
    {"PAPI_L1_DCH", {DATA(1), L1_DATA(-1)}},
    {"PAPI_L1_ICH", {FETCHES(1), L1_FETCH(-1)}},
    {"PAPI_L1_TCH", {DATA(1), FETCHES(1), L1_DATA(-1), L1_FETCH(-1)}},
    {"PAPI_L1_DCR", {[COST_READS] = 1}},
    {"PAPI_L1_ICR", {FETCHES(1)}},
    {"PAPI_L1_TCR", {[COST_READS] = 1, FETCHES(1)}},
    {"PAPI_L1_DCW", {[COST_WRITES] = 1}},
    {"PAPI_L1_TCW", {[COST_WRITES] = 1}},

    /* What misses the first level is an access to the last. */
    {"PAPI_L3_DCM", {LL_DATA(1)}},
    {"PAPI_L3_ICM", {LL_FETCH(1)}},
    {"PAPI_L3_TCM", {LL_DATA(1), LL_FETCH(1)}},
    {"PAPI_L3_LDM", {[COST_LL_READ_MISSES] = 1}},
    {"PAPI_L3_STM", {[COST_LL_WRITE_MISSES] = 1}},
    {"PAPI_L3_DCA", {L1_DATA(1)}},
    {"PAPI_L3_ICA", {L1_FETCH(1)}},
    {"PAPI_L3_TCA", {L1_DATA(1), L1_FETCH(1)}},
    {"PAPI_L3_DCH", {L1_DATA(1), LL_DATA(-1)}},
    {"PAPI_L3_ICH", {L1_FETCH(1), LL_FETCH(-1)}},
    {"PAPI_L3_TCH", {L1_DATA(1), L1_FETCH(1), LL_DATA(-1), LL_FETCH(-1)}},
    {"PAPI_L3_DCR", {[COST_L1_READ_MISSES] = 1}},
    {"PAPI_L3_ICR", {L1_FETCH(1)}},
    {"PAPI_L3_TCR", {[COST_L1_READ_MISSES] = 1, L1_FETCH(1)}},
    {"PAPI_L3_DCW", {[COST_L1_WRITE_MISSES] = 1}},
    {"PAPI_L3_TCW", {[COST_L1_WRITE_MISSES] = 1}},
    {"sim::WRITE_BACKS",
     {[COST_LL_DIRTY_FETCH_MISSES] = 1,
      [COST_LL_DIRTY_READ_MISSES] = 1,
      [COST_LL_DIRTY_WRITE_MISSES] = 1}},

    {"PAPI_BR_INS", {[COST_CONDITIONALS] = 1, [TALLY_UNCONDITIONALS] = 1}},
    {"PAPI_BR_CN", {[COST_CONDITIONALS] = 1}},
    {"PAPI_BR_UCN", {[TALLY_UNCONDITIONALS] = 1}},
    {"PAPI_BR_TKN", {[TALLY_TAKEN] = 1}},
    {"PAPI_BR_NTK", {[COST_CONDITIONALS] = 1, [TALLY_TAKEN] = -1}},
    /* PAPI defines these two over conditional branches. */
    {"PAPI_BR_MSP", {[COST_CONDITIONALS_MISSED] = 1}},
    {"PAPI_BR_PRC", {[COST_CONDITIONALS] = 1, [COST_CONDITIONALS_MISSED] = -1}},

    {"PAPI_FP_OPS",
     {[TALLY_SINGLE_OPERATIONS] = 1, [TALLY_DOUBLE_OPERATIONS] = 1}},
    {"PAPI_SP_OPS", {[TALLY_SINGLE_OPERATIONS] = 1}},
    {"PAPI_DP_OPS", {[TALLY_DOUBLE_OPERATIONS] = 1}},
    {"PAPI_FP_INS", {[TALLY_FLOAT_INSTRUCTIONS] = 1}},
    {"PAPI_FMA_INS", {[TALLY_FUSED_INSTRUCTIONS] = 1}},
    {"PAPI_VEC_INS", {[TALLY_SINGLE_VECTORS] = 1, [TALLY_DOUBLE_VECTORS] = 1}},
    {"PAPI_VEC_SP", {[TALLY_SINGLE_VECTORS] = 1}},
    {"PAPI_VEC_DP", {[TALLY_DOUBLE_VECTORS] = 1}},
    {"sim::VECTOR_FP_OPS", {[TALLY_VECTOR_OPERATIONS] = 1}},
    {NULL, {0}}};

const simulated_event *find_simulated_event(const char *name) {
  for (const simulated_event *event = simulated_events; event->name; event++)
    if (strcmp(event->name, name) == 0)
      return event;
  return NULL;
}

static bool uses(const simulated_event *event, int first, int last) {
  for (int i = first; i <= last; i++)
    if (event->weights[i] != 0)
      return true;
  return false;
}

decoding decoding_needed(const simulated_event *event) {
  if (uses(event, TALLY_SINGLE_OPERATIONS, TALLY_FUSED_INSTRUCTIONS))
    return DECODE_FLOPS;
  return uses(event, TALLY_TAKEN, TALLY_UNCONDITIONALS) ? DECODE_BRANCHES
                                                        : DECODE_NOTHING;
}

int models_needed(const simulated_event *event) {
  int models = 0;
  if (uses(event, COST_READS, COST_LL_WRITE_MISSES))
    models |= MODEL_CACHES;
  if (uses(event, COST_LL_DIRTY_FETCH_MISSES, COST_LL_DIRTY_WRITE_MISSES))
    models |= MODEL_CACHES | MODEL_WRITE_BACKS;
  if (uses(event, COST_CONDITIONALS, COST_INDIRECTS_MISSED))
    models |= MODEL_PREDICTOR;
  if (event->weights[TALLY_TAKEN] != 0)
    models |= MODEL_JUMPS;
  if (decoding_needed(event) != DECODE_NOTHING)
    models |= MODEL_ADDRESSES;
  return models;
}

int64_t event_total(const simulated_event *event,
                    const int64_t totals[N_TALLIES]) {
  int64_t total = 0;
  for (int i = 0; i < N_TALLIES; i++)
    total += event->weights[i] * totals[i];
  return total;
}
