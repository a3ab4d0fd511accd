#include "tools/infer/order.h"

#include "tools/measure/contest.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

enum { USUAL_STEPS = 32 };

static bool takes_smoothing(const order *asked, const llm_format *format) {
    return asked->scores && format->weights == AMX_FORMAT_S8;
}

size_t order_alphas(const order *asked, const llm_format *format) {
    return takes_smoothing(asked, format) ? asked->alpha_count : 1;
}

double order_alpha(const order *asked, const llm_format *format, size_t index) {
    return takes_smoothing(asked, format) ? asked->alphas[index] : NAN;
}

bool order_read_alphas(order *asked, const char *words, fault *why) {
    for (const char *at = words;; at++) {
        const size_t length = strcspn(at, ",");
        const bool off = length == 3 && strncmp(at, "off", length) == 0;
        char *end;
        const double alpha = strtod(at, &end);
        if (!off && !(length && end == at + length && alpha >= 0 && alpha <= 1)) {
            return refuse(
                why,
                "--alpha: cannot use '%.60s'; give numbers from 0 to 1 or `off`, as in off,0.5",
                words);
        }
        if (asked->alpha_count == MOST_ALPHAS) {
            return refuse(why, "--alpha: more than %d values", MOST_ALPHAS);
        }
        asked->alphas[asked->alpha_count++] = off ? NAN : alpha;
        at += length;
        if (!*at) {
            return true;
        }
    }
}

static bool read_tokens(const request *flags, flag which, token_list *found, fault *why) {
    const char *path = flags->word[which];
    if (!path) {
        return true;
    }
    FILE *stream = fopen(path, "r");
    fault cause;
    const bool ok =
        stream ? tokens_parse(stream, found, &cause) : refuse(&cause, "%s", strerror(errno));
    if (stream) {
        fclose(stream);
    }
    return ok || refuse(why, "%s %s: %s", flag_info_of(which)->name, path, cause.message);
}

static bool fits_vocabulary(const request *flags, flag which, token_list tokens,
                            const llm_model *model, fault *why) {
    for (size_t i = 0; i < tokens.count; i++) {
        if (tokens.ids[i] >= model->vocab) {
            return refuse(why, "%s %s: item %zu is %u, but the ids of %s end at %zu",
                          flag_info_of(which)->name, flags->word[which], i + 1, tokens.ids[i],
                          model->name, model->vocab - 1);
        }
    }
    return true;
}

static bool read_prompts(order *asked, request *flags, fault *why) {
    if (!read_tokens(flags, FLAG_PROMPT, &asked->prompt, why) ||
        !read_tokens(flags, FLAG_CALIBRATION, &asked->calibration, why)) {
        return false;
    }
    const size_t given = asked->prompt.count;
    request_default(flags, FLAG_TOKENS,
                    label_of("%zu", given ? given : usual_sizes[LLM_PREFILL].tokens).text);
    for (size_t i = 0; i < flags->list[FLAG_TOKENS].count; i++) {
        const size_t tokens = (size_t)flags->list[FLAG_TOKENS].values[i];
        asked->longest = tokens > asked->longest ? tokens : asked->longest;
    }
    asked->steps = (size_t)request_value(flags, FLAG_GENERATE, USUAL_STEPS);
    return !given || asked->longest <= given ||
           refuse(why, "--tokens %zu: %s has only %zu", asked->longest, flags->word[FLAG_PROMPT],
                  given);
}

static bool fits_memory(const order *asked, const checkpoint *source, const llm_format *format,
                        fault *why) {
    const session *now = asked->now;
    const llm_problem last = {.model = source->model,
                              .task = LLM_BLOCK,
                              .format = format,
                              .phase = LLM_PREFILL,
                              .tokens = asked->longest,
                              .context = asked->steps,
                              .batch = 1};
    const char *unsound = llm_problem_fault(&last);
    if (unsound) {
        return refuse(why, "%s: %s", source->model->name, unsound);
    }
    const llm_network_desc desc = {.format = format,
                                   .capacity = asked->longest + asked->steps,
                                   .setup = contest_setup(&now->run, 1)};
    const double logits = (double)asked->longest * (double)source->model->vocab * sizeof(float);
    const double bytes = checkpoint_bytes(source, &desc, asked->longest) +
                         (double)llm_data_bytes(&last) + (asked->compares ? logits : 0);
    const memory_allowance memory = now->machine.memory;
    return bytes <= memory.bytes ||
           refuse(why, "%s in %s needs %s of memory, and %s leaves %s%s", source->model->name,
                  format->name, label_bytes(bytes).text, memory.limit,
                  label_bytes(memory.bytes).text,
                  asked->compares ? "; --speed-only needs no BF16 baseline" : "");
}

static bool open_model(order *asked, const llm_model *model, checkpoint *source, fault *why) {
    const request *flags = &asked->now->asked;
    const size_t positions = asked->longest + asked->steps;
    bool ok = checkpoint_open(source, model, positions, asked->now->run.seed, why) &&
              fits_vocabulary(flags, FLAG_PROMPT, asked->prompt, model, why) &&
              fits_vocabulary(flags, FLAG_CALIBRATION, asked->calibration, model, why) &&
              (!asked->compares || fits_memory(asked, source, llm_format_find("bf16"), why));
    for (size_t i = 0; ok && i < asked->format_count; i++) {
        ok = fits_memory(asked, source, asked->formats[i], why);
    }
    return ok;
}

static void survey_formats(order *asked, const request *flags) {
    for (size_t i = 0; i < asked->format_count; i++) {
        const llm_format *format = asked->formats[i];
        asked->compares |=
            asked->scores && (format != llm_format_find("bf16") ||
                              request_gave_any(flags, FLAG_BIT(FLAG_KERNEL) | FLAG_BIT(FLAG_SET)));
        for (size_t j = 0; j < order_alphas(asked, format); j++) {
            asked->smooths |= !isnan(order_alpha(asked, format, j));
            asked->loads++;
        }
    }
    asked->loads *= flags->list[FLAG_MODEL].count * flags->list[FLAG_THREADS].count *
                    asked->pattern.rival_count;
}

bool order_read(order *asked, session *now, fault *why) {
    request *flags = &now->asked;
    *asked = (order){.now = now, .scores = !flags->word[FLAG_SPEED_ONLY]};
    request_default(flags, FLAG_MODEL, llm_model_at(0)->name);
    request_default(flags, FLAG_FORMAT, "bf16");
    request_default(flags, FLAG_PROVIDER, llm_native_provider.name);
    if (!request_excludes(flags, FLAG_SPEED_ONLY, FLAG_BIT(FLAG_ALPHA) | FLAG_BIT(FLAG_CALIBRATION),
                          why) ||
        !order_read_alphas(asked, flags->word[FLAG_ALPHA] ? flags->word[FLAG_ALPHA] : "0.5", why) ||
        !read_prompts(asked, flags, why) ||
        !session_compare(now, "default", &asked->owner, &asked->pattern, why)) {
        return false;
    }
    asked->formats = grid_formats(&asked->owner, flags, &asked->format_count, why);
    if (!asked->formats) {
        return false;
    }
    survey_formats(asked, flags);
    const size_t cases = asked->loads * flags->list[FLAG_TOKENS].count;
    if (flags->word[FLAG_LOGITS] && cases > 1) {
        return refuse(why, "--logits takes one case, and these flags make %zu", cases);
    }
    const numbers *models = &flags->list[FLAG_MODEL];
    asked->sources = must_allocate(models->count, sizeof *asked->sources);
    asked->source_count = models->count;
    for (size_t i = 0; i < models->count; i++) {
        if (!open_model(asked, llm_model_at((size_t)models->values[i]), &asked->sources[i], why)) {
            return false;
        }
    }
    return true;
}

void order_free(order *asked) {
    for (size_t i = 0; i < asked->source_count; i++) {
        checkpoint_close(&asked->sources[i]);
    }
    free(asked->sources);
    tokens_free(&asked->prompt);
    tokens_free(&asked->calibration);
    grid_free(&asked->owner);
}
