/* predict --against: the cases of a result file, predicted beside what was measured. */
#include "tools/cli/predicting.h"
#include "tools/report/result_file.h"
#include "tools/report/views.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    record *measured;
    grid one; /* its job */
} replay;

/* A record's fields are read as the flags that they came from, with the same checks. */
static bool read_field(request *asked, flag which, const char *value, fault *why) {
    char *const words[] = {(char *)flag_info_of(which)->name, (char *)value, NULL};
    return (*value && request_parse(asked, "predict", FLAG_BIT(which), words, why)) ||
           (!*value && refuse(why, "it has no %s", words[0] + 2));
}

static bool read_request(record *row, request *asked, fault *why) {
    const bool shape = record_is(row, "task", "gemm");
    const flag_set fields = (shape ? FLAGS_OF_SHAPES & ~FLAG_BIT(FLAG_SHAPES) : FLAGS_OF_TASKS) |
                            FLAG_RANGE(FLAG_FORMAT, FLAG_PROVIDER) | FLAG_BIT(FLAG_CACHE) |
                            FLAG_BIT(FLAG_THREADS);
    bool ok = true;
    for (flag which = 0; ok && which < FLAG_COUNT; which++) {
        if (fields & FLAG_BIT(which)) {
            ok = read_field(asked, which, record_text(row, flag_info_of(which)->name + 2), why);
        }
    }
    if (ok && *record_text(row, "sparsity")) {
        ok = read_field(asked, FLAG_SPARSITY, record_text(row, "sparsity"), why);
    }
    /* The label has a variant only if one was asked for. Another unit's has no counterpart. */
    const amx_kernel_info *variant = amx_kernel_find(record_text(row, "kernel"));
    const bool named =
        variant && variant->isa == AMX_ISA_AMX && strstr(record_text(row, "label"), variant->name);
    request_default(asked, FLAG_KERNEL, named ? variant->name : "default");
    for (const char *at = record_text(row, "params"); ok && *at; at += strspn(at, " ")) {
        const size_t length = strcspn(at, " ");
        ok = read_field(asked, FLAG_SET, label_of("%.*s", (int)length, at).text, why);
        at += length;
    }
    return ok;
}

static bool read_job(const predicting *p, replay *item, fault *why) {
    const bool shape = record_is(item->measured, "task", "gemm");
    request asked = {0};
    job pattern = {0};
    grid *one = &item->one;
    const bool ok = read_request(item->measured, &asked, why) &&
                    grid_rivals(one, &asked, &pattern, why) &&
                    grid_stages(one, &asked, !shape, &pattern, why) &&
                    (shape ? grid_add_shapes(one, &asked, pattern, why)
                           : grid_add_tasks(one, &asked, usual_sizes, pattern, why)) &&
                    (one->cases == 1 || refuse(why, "it names more than one case")) &&
                    predicting_accepts(p, one->jobs, why);
    request_free(&asked);
    return ok;
}

/* A rehearsal's rows have no figures, and serve to rehearse this too. */
static bool is_measured(record *row, bool rehearsed) {
    return record_is(row, "type", "result") && record_is(row, "status", "ok") &&
           (rehearsed ||
            (record_is(row, "source", "measured") && record_number(row, "seconds") > 0));
}

static void compare(predicting *p, const replay *item, const predicted_case *found) {
    record *out = predicted_record(p, found), *measured = item->measured;
    const double mfu = record_number(measured, "mfu");
    record_set_text(out, "measured_isa", record_text(measured, "isa"));
    record_set_number(out, "measured_seconds", record_number(measured, "seconds"));
    record_set_number(out, "measured_mfu", mfu);
    record_set_number(out, "measured_clock_ghz", record_number(measured, "clock_ghz"));
    record_set_number(out, "prediction_error",
                      record_is(measured, "isa", "amx") ? record_number(out, "mfu") / mfu - 1
                                                        : NAN);
    output_put(p->now->out, out);
}

static bool replay_all(predicting *p, const replay *items, size_t count, fault *why) {
    if (!predicting_begin(p, &view_against, why)) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        const job *work = items[i].one.jobs;
        if (!predicting_proceed(p, i ? items[i - 1].one.jobs : NULL, work,
                                (double)i / (double)count)) {
            break;
        }
        const predicted_case found =
            forecast(&p->cases, &p->options, work, *work->stages, work->rivals);
        compare(p, &items[i], &found);
    }
    return true;
}

bool predict_against(predicting *p, fault *why) {
    const char *path = p->now->asked.word[FLAG_AGAINST];
    record_list rows = {0};
    bool ok = result_file_read(path, &rows, why);
    replay *items = must_allocate(rows.count + 1, sizeof *items);
    size_t count = 0;
    bool rehearsed = false;
    for (size_t i = 0; ok && i < rows.count; i++) {
        fault cause;
        if (record_opens_run(rows.items[i])) {
            rehearsed = record_flag(rows.items[i], "rehearsal");
        }
        if (is_measured(rows.items[i], rehearsed)) {
            items[count].measured = rows.items[i];
            ok = read_job(p, &items[count++], &cause) ||
                 refuse(why, "%s, record %zu: %s", path, i + 1, cause.message);
        }
    }
    ok =
        ok &&
        (count > 0 || refuse(why, "%s has no measured results; `chain --out` writes them", path)) &&
        replay_all(p, items, count, why);
    while (count) {
        grid_free(&items[--count].one);
    }
    free(items);
    record_list_free(&rows);
    return ok;
}
