// ITT is macros over a static library, so Julia reaches it through a shared one like this.
#include <ittnotify.h>

static __itt_domain* domain(void) { return __itt_domain_create("julia"); }

void begin_task(const char* name) {
  __itt_task_begin(domain(), __itt_null, __itt_null, __itt_string_handle_create(name));
}
void end_task(void) { __itt_task_end(domain()); }
void resume_collection(void) { __itt_resume(); }
void pause_collection(void) { __itt_pause(); }
