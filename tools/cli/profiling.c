#include "tools/cli/profiling.h"

#include "tools/cli/providers.h"

#include <math.h>
#include <stdlib.h>

void profiling_use_counters(session *now) {
    if (!now->run.counters && !now->emulated && !now->doing->predicts) {
        now->run.counters = counters_open(NULL, &now->asked.events);
    }
}

static bool open_iterations(session *now, fault *why) {
    static const flag rivals[] = {FLAG_COUNTERS, FLAG_REHEARSE, FLAG_FULL};
    request *asked = &now->asked;
    for (size_t i = 0; i < COUNT_OF(rivals); i++) {
        if (asked->word[rivals[i]]) {
            return refuse(why, "--iterations runs one case and nothing else; leave out %s",
                          flag_info_of(rivals[i])->name);
        }
    }
    now->run.mode = RUN_PROFILED;
    now->run.iterations = (size_t)request_value(asked, FLAG_ITERATIONS, 1);
    request_default(asked, FLAG_FORMAT, llm_format_at(0)->name);
    request_default(asked, FLAG_PROVIDER, provider_at(0)->name);
    request_default(asked, FLAG_KERNEL, "default");
    if (now->doing->flags & FLAG_BIT(FLAG_TASK)) {
        request_default(asked, FLAG_LAYER, "task");
    }
    return true;
}

bool profiling_open(session *now, fault *why) {
    now->run.keeps_benchdnn = (now->doing->flags & FLAG_BIT(FLAG_BENCHDNN)) != 0;
    if (now->asked.word[FLAG_ITERATIONS]) {
        return open_iterations(now, why);
    }
    if (now->asked.word[FLAG_COUNTERS]) {
        profiling_use_counters(now);
    }
    return true;
}

bool profiling_accepts(const session *now, const grid *all, fault *why) {
    const request *asked = &now->asked;
    if (now->run.mode != RUN_PROFILED) {
        return true;
    }
    if (all->cases == 1) {
        return !job_is_sum(all->jobs, *all->jobs->stages) ||
               refuse(why, "--iterations runs one case, and below the task layer a block is the "
                           "sum of six; name one of its tasks, or give --layer task");
    }
    text lists = {0};
    for (flag which = 0; which < FLAG_COUNT; which++) {
        if (asked->list[which].count > 1) {
            text_item(&lists, ", ", "%s", flag_info_of(which)->name);
        }
    }
    for (size_t i = 0; i < asked->setting_count; i++) {
        if (asked->settings[i].values.count > 1) {
            text_item(&lists, ", ", "--set %s", asked->settings[i].name);
        }
    }
    fault_set(why, "--iterations runs one case, and these flags give %zu; give one value for %s",
              all->cases, text_of(&lists));
    text_free(&lists);
    return false;
}

void profiling_set_context(record *out, const session *now) {
    const counters *set = now->run.counters;
    const bool emulated = now->emulated && now->asked.word[FLAG_COUNTERS];
    record_set_text(out, "counters_reason",
                    set        ? counters_missing(set)
                    : emulated ? "no counters: an emulated run is never counted"
                               : NULL);
    record_set_size(out, "iterations", now->run.iterations);
    record_set_flag(out, "show_benchdnn", now->asked.word[FLAG_BENCHDNN] != NULL);
}

static text benchdnn_command(const session *now, const outcome *result) {
    text line = {0};
    char *cpus = NULL;
    must(hwloc_bitmap_list_asprintf(&cpus, now->machine.obtained) < 0 ? NULL : cpus);
    if (result->benchdnn.isa_cap) {
        text_add(&line, "ONEDNN_MAX_CPU_ISA=%s ", result->benchdnn.isa_cap);
    }
    text_add(&line, "OMP_NUM_THREADS=%d OMP_PROC_BIND=close taskset -c %s ", result->work->threads,
             cpus);
    text_add(&line, "benchdnn --matmul --mode=P %s", text_of(&result->benchdnn.problems));
    free(cpus);
    return line;
}

void profiling_set_result(record *out, const session *now, const outcome *result) {
    if (now->run.counters) {
        const bool kept = now->run.mode == RUN_TIMED && result->status == CASE_OK;
        const counter_reading reading = kept ? result->counted : counters_unread(now->run.counters);
        counters_record(&reading, out);
    }
    if (!now->run.keeps_benchdnn) {
        return;
    }
    const bool has_command = result->benchdnn.problems.length > 0;
    text line = has_command ? benchdnn_command(now, result) : (text){0};
    record_set_text(out, "benchdnn", line.data);
    record_set_number(out, "benchdnn_omits",
                      has_command ? (double)result->benchdnn.omitted_steps : NAN);
    text_free(&line);
}
