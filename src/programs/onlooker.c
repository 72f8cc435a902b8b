/* Usage: onlooker RECORDING TOKEN PID...
 *
 * Samples workers that were running before a job began, until it ends. It is a
 * program apart, as a tracer gets signals and children that the job must not
 * see. It prints those that it may read, and goes on in the background. */
#include "sampling/outside.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const int64_t GAP_NS = 8000000, SPAN_NS = 20000000;
enum { FIRST_PID = 3, SPANS_PER_GAP = 4096 };

int main(int count, char *words[]) {
  static orders given;
  if (count <= FIRST_PID ||
      !orders_read(words[1], strtod(words[2], NULL), &given))
    return EXIT_FAILURE;
  recording *const out = recording_open(words[1]);
  target **const targets = calloc((size_t)count, sizeof(target *));
  int n = 0;
  for (int i = FIRST_PID; i < count && targets != NULL && out != NULL; i++) {
    refusal why;
    targets[n] = target_open((pid_t)strtol(words[i], NULL, 10), ROLE_watched,
                             &given, out, &why);
    if (targets[n] != NULL && ++n)
      (void)puts(words[i]);
  }
  (void)fclose(stdout);
  if (n > 0 && fork() == 0) {
    (void)setsid();
    for (int64_t spans = 0; !orders_have_ended(&given, out); spans++) {
      const int64_t thinning = 1 + spans / SPANS_PER_GAP;
      if (targets_watch(targets, n, GAP_NS * thinning, SPAN_NS * thinning) == 0)
        break;
    }
  }
  _exit(EXIT_SUCCESS);
}
