// Samples what each of the program's threads is doing. docs/host.md has the method.
//
// A thread that runs samples itself, on a signal from a timer of its own processor time, which
// never comes while it is blocked. Blocked threads are sampled by one more thread, the watcher.
// That is started only where the program has threads or a GPU runtime anyway, since some system
// calls fail, and Python warns, in a process that has more than one.
#pragma once

#include <pthread.h>

namespace gpuwhy::collect::host {

using CreateThread = int(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);

// On the main thread, once the recording is open. `create` is libc's own.
void start_sampling(CreateThread* create);
// As pthread_create, for a thread that is to be sampled.
int create_sampled_thread(CreateThread* create, pthread_t* thread, const pthread_attr_t* attributes,
                          void* (*start)(void*), void* argument);
void note_gpu_use();
// The thread is about to take a signal stack of that size.
void note_signal_stack(size_t bytes);
// For a moment at which the program must find itself with no thread but its own.
void stop_watcher_if_alone();
// In a forked child, once its recording is open; and again when the other handlers have run too.
void restart_sampling_after_fork();
void watch_forked_child();

}  // namespace gpuwhy::collect::host
