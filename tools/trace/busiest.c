#include "tools/trace/busiest.h"

#include "tools/predict/survey.h"

/* A dry run of our own source is quick, and shows every thread's work between any two barriers. */
static void mark_from_source(const timing_machine *machine, outcome subject, bool *marks) {
    dry_case c;
    if (dry_case_open(&c, machine, &subject)) {
        survey all;
        const bool surveyed = survey_case(&c, &all);
        for (int thread = 0; thread < c.threads; thread++) {
            marks[thread] = surveyed && survey_is_ever_busiest(&all, thread);
        }
        survey_free(&all);
    }
    dry_case_close(&c);
}

void trace_mark_busiest(const timing_machine *machine, const outcome *subject, bool *marks) {
    const int threads = subject->work->threads;
    if (threads > 1 && subject->who->provider == &llm_native_provider) {
        mark_from_source(machine, *subject, marks);
    }
    /* oneDNN gives what is left over to its first threads, and the tails to its last. */
    if (!memchr(marks, true, (size_t)threads)) {
        marks[0] = marks[threads / 2] = marks[threads - 1] = true;
    }
}
