/* predict --what-if: each case again on each changed machine, ranked by its gain. */
#include "tools/cli/predicting.h"
#include "tools/predict/what_if.h"
#include "tools/report/views.h"

#include <math.h>
#include <stdlib.h>

static record *what_if_record(predicting *p, const what_if *change, const predicted_case *found,
                              const predicted_case *base) {
    record *out = predicted_record(p, found);
    text repro = {0};
    text_add(&repro, "%s --what-if %s", record_text(out, "repro"), change->name);
    record_set_text(out, "type", "what_if");
    record_set_text(out, "repro", text_of(&repro));
    record_set_text(out, "what_if", change->name);
    record_set_text(out, "assumes", change->assumes);
    record_set_number(out, "base_seconds", base->result.seconds.median);
    record_set_number(out, "base_mfu", outcome_score(&base->result).mfu);
    record_set_number(out, "gain", base->result.seconds.median / found->result.seconds.median - 1);
    text_free(&repro);
    return out;
}

static void rank_changes(predicting *p, const job *work, stage at, const rival *who) {
    const numbers *chosen = &p->now->asked.list[FLAG_WHAT_IF];
    const predicted_case base = forecast(&p->cases, &p->options, work, at, who);
    output_put(p->now->out, predicted_record(p, &base));
    record **rows = must_allocate(chosen->count, sizeof(record *));
    for (size_t i = 0; i < chosen->count; i++) {
        const what_if *change = what_if_at((size_t)chosen->values[i]);
        timing_machine changed = p->machine;
        change->apply(&changed);
        const predict_options options = {&changed, p->options.whole, p->options.timeout};
        const predicted_case found = forecast(&p->cases, &options, work, at, who);
        rows[i] = what_if_record(p, change, &found, &base);
    }
    for (size_t i = 0; i < chosen->count; i++) {
        const double gain = record_number(rows[i], "gain");
        size_t rank = 1;
        for (size_t other = 0; other < chosen->count; other++) {
            rank += record_number(rows[other], "gain") > gain;
        }
        record_set_size(rows[i], "rank", isfinite(gain) ? rank : 0);
    }
    for (size_t i = 0; i < chosen->count; i++) {
        output_put(p->now->out, rows[i]);
    }
    free(rows);
}

bool predict_what_ifs(predicting *p, const grid *all, fault *why) {
    if (!predicting_begin(p, &view_what_if, why)) {
        return false;
    }
    for (size_t i = 0; i < all->count; i++) {
        const job *work = &all->jobs[i];
        if (!predicting_proceed(p, i ? work - 1 : NULL, work, (double)i / (double)all->count)) {
            break;
        }
        for (size_t at = 0; at < work->stage_count * work->rival_count; at++) {
            rank_changes(p, work, work->stages[at / work->rival_count],
                         &work->rivals[at % work->rival_count]);
        }
    }
    return true;
}
