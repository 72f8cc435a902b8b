#include "sampling/orders.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

void orders_write(recording *out, const orders *given) {
  record_bytes(out, RECORD_orders, given, sizeof *given);
}

static bool look_for_orders(record_type type, const void *bytes, size_t size,
                            void *data) {
  orders *const wanted = data;
  orders found;
  if (type != RECORD_orders || size != sizeof found)
    return true;
  memcpy(&found, bytes, size);
  if (found.token != wanted->token)
    return true;
  *wanted = found;
  return false;
}

bool orders_read(const char *path, double token, orders *found) {
  *found = (orders){.token = token};
  recording *const in = recording_open(path);
  if (in == NULL)
    return false;
  const int file = recording_descriptor(in);
  (void)recording_visit(file, lseek(file, 0, SEEK_END), look_for_orders, found);
  const bool holds = found->owner != 0 && !orders_have_ended(found, in);
  recording_close(in);
  return holds;
}

bool orders_have_ended(const orders *given, const recording *out) {
  return recording_is_sealed(out) || recording_is_cut(out) ||
         (kill(given->owner, 0) != 0 && errno == ESRCH);
}
