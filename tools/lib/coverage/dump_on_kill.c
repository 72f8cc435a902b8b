/* A simulated call ends by killing its own process, which would lose gcov's
 * counts. The linker's --wrap=kill sends it through here. */
#include <signal.h>
#include <unistd.h>

void gcov_dump(void) __asm__("__gcov_dump");
int real_kill(pid_t process, int number) __asm__("__real_kill");
int dump_and_kill(pid_t process, int number) __asm__("__wrap_kill");

int dump_and_kill(pid_t process, int number) {
  if (process == getpid() && number == SIGKILL)
    gcov_dump();
  return real_kill(process, number);
}
