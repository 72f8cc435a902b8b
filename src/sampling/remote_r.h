/* Finds R in the memory of another process. */
#ifndef PBDPAPI_REMOTE_R_H
#define PBDPAPI_REMOTE_R_H

#include "sampling/orders.h"

enum { LINE_SIZE = 1024, N_LINES = 512 };

typedef struct {
  memory_source memory;
  loaded_code *code;
  r_process process;
  uint64_t r_code, data_start, data_end;
  bool is_charted;
  char folder[LINE_SIZE]; /* of its temporary files */
  landmarks known;
  /* What has been read since the process last moved. */
  uint64_t epoch;
  struct {
    uint64_t address, epoch;
    uint8_t bytes[LINE_SIZE];
  } lines[N_LINES];
} remote_r;

typedef enum { R_FOUND, R_FORBIDDEN, R_ABSENT } r_search;

/* `self` must be all zero, and needs closing in any case. */
r_search remote_r_open(remote_r *self, pid_t process, const orders *given);
void remote_r_close(remote_r *self);
/* Forgets what has been read. */
void remote_r_refresh(remote_r *self);

/* Of a build that is not charted: looks for the variables that tell which byte
 * code is running, which succeeds only while some is. R must stand still. */
void remote_r_search(const remote_r *self, r_heap *heap);

#endif
