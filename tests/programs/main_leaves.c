// The main thread leaves, and another then starts the device and leaks.
#include <pthread.h>
#include <unistd.h>

#include "support.h"

static void* work(void* main_thread) {
  pthread_join(*(pthread_t*)main_thread, NULL);
  const Rig rig = open_rig();
  for (int step = 0; step < 2000; ++step) {
    char* volatile block = malloc(1 << 19);  // @after-main
    memset(block, 1, 1 << 19);
    launch_and_wait(rig);
    usleep(1000);
  }
  exit(0);
}

int main(void) {
  static pthread_t threads[2];
  threads[0] = pthread_self();
  pthread_create(&threads[1], NULL, work, threads);
  pthread_exit(NULL);
}
