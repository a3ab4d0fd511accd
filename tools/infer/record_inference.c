/* An `inference` record has a result's fields, for the whole model, and then its own. */
#include "tools/cli/records.h"
#include "tools/infer/order.h"

#include <math.h>

static void add_flag(text *line, flag which, const char *value) {
    if (value) {
        text_add_word(line, flag_info_of(which)->name);
    }
    if (value && flag_info_of(which)->kind != TAKES_NOTHING) {
        text_add_word(line, value);
    }
}

static void set_repro(record *out, const order *asked, const trial *t, double alpha) {
    static const flag kept[] = {FLAG_PROMPT, FLAG_CALIBRATION, FLAG_SPEED_ONLY, FLAG_CPUS,
                                FLAG_SMT,    FLAG_MEM,         FLAG_PAGES,      FLAG_ISA,
                                FLAG_TIME,   FLAG_SEED,        FLAG_TUNING};
    const session *now = asked->now;
    text line = {0};
    text_add_word(&line, now->machine.guest ? "tools/emulate" : now->argv[0]);
    text_add_word(&line, now->doing->name);
    add_flag(&line, FLAG_MODEL, t->model->name);
    add_flag(&line, FLAG_FORMAT, t->format->name);
    add_flag(&line, FLAG_SPARSITY, t->format->sparsity ? llm_sparsity_name(t->format) : NULL);
    if (asked->scores && t->format->weights == AMX_FORMAT_S8) {
        add_flag(&line, FLAG_ALPHA, isnan(alpha) ? "off" : label_of("%.15g", alpha).text);
    }
    add_flag(&line, FLAG_TOKENS, label_of("%zu", t->prompt.count).text);
    add_flag(&line, FLAG_GENERATE, label_of("%zu", t->steps).text);
    add_flag(&line, FLAG_KERNEL, t->who->kernel);
    for (const llm_param *param = t->who->params; param < t->who->params + t->who->param_count;
         param++) {
        add_flag(&line, FLAG_SET, label_of("%s=%ld", param->name, param->value).text);
    }
    add_flag(&line, FLAG_THREADS, label_of("%d", t->threads).text);
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        add_flag(&line, kept[i], now->asked.word[kept[i]]);
    }
    record_set_text(out, "repro", text_of(&line));
    text_free(&line);
}

/* With no positions, all are null. */
static void set_accuracy(record *out, accuracy sums) {
    const double positions = sums.positions ? (double)sums.positions : NAN;
    const double followed = sums.followed ? (double)sums.followed : NAN;
    record_set_size(out, "positions", sums.positions);
    record_set_number(out, "kl_divergence", sums.divergence / positions);
    record_set_number(out, "top1_agreement", (double)sums.agreed / positions);
    record_set_number(out, "perplexity", exp(sums.surprise / followed));
    record_set_number(out, "bf16_perplexity", exp(sums.reference_surprise / followed));
}

static const char *origin(const order *asked, flag which) {
    return asked->now->asked.word[which] ? asked->now->asked.word[which] : "random";
}

record *inference_record(const order *asked, const checkpoint *source, const trial *t,
                         llm_phase phase, double alpha) {
    const bool ok = t->results[phase].status == CASE_OK, is_decode = phase == LLM_DECODE;
    record *out = result_record(asked->now, &t->results[phase]);
    record_set_text(out, "type", "inference");
    record_set_text(out, "task", "model");
    record_set_text(out, "cache", NULL);
    set_repro(out, asked, t, alpha);

    record_set_text(out, "weights", source->embedding ? source->embedding->dtype : "random");
    record_set_text(out, "prompt", origin(asked, FLAG_PROMPT));
    record_set_number(out, "alpha", alpha);
    record_set_text(out, "calibration", isnan(alpha) ? NULL : origin(asked, FLAG_CALIBRATION));
    record_set_size(out, "steps", is_decode ? t->steps : 0);
    const double seconds = record_number(out, "seconds");
    record_set_number(out, "time_to_first_token", is_decode ? NAN : seconds);
    record_set_number(out, "tokens_per_second", record_number(out, "tokens") / seconds);
    for (llm_part part = 0; part < LLM_PARTS; part++) {
        record_set_number(out, label_of("%s_seconds", llm_part_name(part)).text,
                          t->shares[phase][part] * seconds);
    }
    set_accuracy(out, ok && !is_decode ? t->sums : (accuracy){0});
    text ids = {0};
    for (size_t i = 0; ok && i <= (is_decode ? t->steps : 0); i++) {
        text_item(&ids, " ", "%u", t->generated[i]);
    }
    record_set_text(out, "generated", ids.data);
    text_free(&ids);
    return out;
}
