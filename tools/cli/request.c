#include "tools/cli/request.h"

#include "tools/cli/providers.h"
#include "tools/plugin/plugins.h"

#include <limits.h>
#include <stdlib.h>

void request_add_choices(text *out, flag which) {
    const flag_info *info = flag_info_of(which);
    for (size_t i = 0; info->name_at(i); i++) {
        text_add(out, "%s%s", i ? ", " : "", info->name_at(i));
    }
}

static bool spells(const char *at, size_t length, const char *name) {
    return strlen(name) == length && strncmp(at, name, length) == 0;
}

/* Refuses a name, and frees the choices. */
static bool refuse_name(fault *why, const char *what, const char *at, size_t length,
                        text *choices) {
    fault_set(why, "%s '%.*s'; choose from %s", what, length < 60 ? (int)length : 60, at,
              text_of(choices));
    text_free(choices);
    return false;
}

static bool add_name(flag which, const char *at, size_t length, numbers *list, fault *why) {
    const flag_info *info = flag_info_of(which);
    const bool all = spells(at, length, "all") && info->kind == TAKES_NAMES && which != FLAG_KERNEL;
    bool found = false;
    for (size_t i = 0; info->name_at(i); i++) {
        if (all || spells(at, length, info->name_at(i))) {
            found = true;
            /* A provider can be its own rival. */
            if ((which == FLAG_PROVIDER && !all) || !numbers_has(list, (long long)i)) {
                numbers_add(list, (long long)i);
            }
        }
    }
    if (found) {
        return true;
    }
    if (info->learn) {
        text word = {0};
        text_add(&word, "%.*s", (int)length, at);
        size_t index;
        const learning outcome = info->learn(text_of(&word), &index, why);
        text_free(&word);
        if (outcome == LEARNED) {
            numbers_add(list, (long long)index);
        }
        if (outcome != NOT_A_CHOICE) {
            return outcome == LEARNED;
        }
    }
    text choices = {0};
    request_add_choices(&choices, which);
    return refuse_name(why, label_of("%s: unknown name", info->name).text, at, length, &choices);
}

static bool add_names(flag which, const char *words, numbers *list, fault *why) {
    for (const char *at = words;; at++) {
        const size_t length = strcspn(at, ",");
        if (!add_name(which, at, length, list, why)) {
            return false;
        }
        at += length;
        if (!*at) {
            return true;
        }
    }
}

/* Finds a parameter of the providers named. Where several have it, its range is what all allow. */
static bool find_param(const request *asked, const char *name, size_t length, amx_param_info *found,
                       text *choices) {
    const numbers *named = &asked->list[FLAG_PROVIDER];
    const bool only_named = plugins_named(asked);
    *found = (amx_param_info){.lowest = LONG_MIN, .highest = LONG_MAX};
    for (size_t i = 0; i < (only_named ? named->count : 1); i++) {
        const llm_provider *provider = provider_at(only_named ? (size_t)named->values[i] : 0);
        amx_param_info param;
        for (size_t at = 0; provider_param_at(provider, at, &param); at++) {
            text_items_once(choices, ", ", param.name);
            if (spells(name, length, param.name)) {
                found->name = found->name ? found->name : param.name;
                found->lowest = param.lowest > found->lowest ? param.lowest : found->lowest;
                found->highest = param.highest < found->highest ? param.highest : found->highest;
            }
        }
    }
    return found->name != NULL;
}

static bool add_setting(request *asked, const char *words, fault *why) {
    const size_t length = strcspn(words, "=");
    amx_param_info found;
    const amx_param_info *param = &found;
    text choices = {0};
    if (!find_param(asked, words, length, &found, &choices)) {
        return choices.length
                   ? refuse_name(why, "--set: unknown parameter", words, length, &choices)
                   : refuse(why, "--set: none of these providers has a parameter");
    }
    text_free(&choices);
    if (!words[length]) {
        return refuse(why, "--set: %s needs values from %ld to %ld, as in %s=%ld", param->name,
                      param->lowest, param->highest, param->name, param->lowest);
    }
    size_t at = 0;
    while (at < asked->setting_count && asked->settings[at].name != param->name) {
        at++;
    }
    if (at == MOST_PARAMS) {
        return refuse(why, "--set: more than %d parameters", MOST_PARAMS);
    }
    asked->setting_count += at == asked->setting_count;
    asked->settings[at].name = param->name;
    return numbers_parse(label_of("--set %s", param->name).text, words + length + 1, param->lowest,
                         param->highest, &asked->settings[at].values, why);
}

static bool read_seconds(const char *name, const char *words, double *seconds, fault *why) {
    enum { MOST_SECONDS = 86400 };
    char *end;
    *seconds = strtod(words, &end);
    if (end == words || *end || !(*seconds > 0 && *seconds <= MOST_SECONDS)) {
        return refuse(why, "%s: cannot use '%.60s'; give seconds above 0 and up to %d, as in 0.5",
                      name, words, MOST_SECONDS);
    }
    return true;
}

static bool read_value(request *asked, flag which, const char *words, fault *why) {
    const flag_info *info = flag_info_of(which);
    numbers *list = &asked->list[which];
    switch (info->kind) {
    case TAKES_NAME:
        list->count = 0;
        return add_name(which, words, strlen(words), list, why);
    case TAKES_NAMES:
        return add_names(which, words, list, why);
    case TAKES_NUMBER:
        list->count = 0;
        return numbers_parse(info->name, words, info->lowest, info->highest, list, why) &&
               (list->count == 1 || refuse(why, "%s takes one number", info->name));
    case TAKES_NUMBERS:
        return numbers_parse(info->name, words, info->lowest, info->highest, list, why);
    case TAKES_SETTING:
        asked->unread_settings =
            must_grow(asked->unread_settings, asked->unread_count, sizeof *asked->unread_settings);
        asked->unread_settings[asked->unread_count++] = words;
        return true;
    case TAKES_EVENTS:
        return counter_list_parse(words, &asked->events, why);
    default:
        return (which != FLAG_TIME || read_seconds(info->name, words, &asked->seconds, why)) &&
               (which != FLAG_TIMEOUT || read_seconds(info->name, words, &asked->timeout, why));
    }
}

/* Finds the flag that a word begins with, and any value that is joined to it. */
static bool find_flag(const char *command, flag_set allowed, const char *word, flag *which,
                      const char **joined, fault *why) {
    const bool is_short = word[0] == '-' && word[1] && word[1] != '-';
    const size_t length = is_short ? 2 : strcspn(word, "=");
    *joined = word[length] ? word + length + (word[length] == '=') : NULL;
    text choices = {0};
    for (*which = 0; *which < FLAG_COUNT; ++*which) {
        if (flags_with_companions(allowed) & FLAG_BIT(*which)) {
            if (spells(word, length, flag_info_of(*which)->name)) {
                text_free(&choices);
                return true;
            }
            text_item(&choices, ", ", "%s", flag_info_of(*which)->name);
        }
    }
    return refuse_name(why, label_of("%s has no flag", command).text, word, strlen(word), &choices);
}

/* A model's name carries its sizes, as `:NAME=VALUE`, so that each row's command repeats them. */
static bool add_models(request *asked, const char *models, const char *sizes, fault *why) {
    text names = {0};
    for (const char *at = models; at == models || at[-1]; at += strcspn(at, ",") + 1) {
        text_add(&names, "%s%.*s", at == models ? "" : ",", (int)strcspn(at, ","), at);
        for (const char *size = sizes; *size; size++) {
            text_add(&names, "%s%c", size == sizes ? ":" : "", *size == ',' ? ':' : *size);
        }
    }
    const bool added = read_value(asked, FLAG_MODEL, text_of(&names), why);
    text_free(&names);
    return added;
}

/* Models are read last, since their sizes may follow them. */
static bool read_words(request *asked, const char *command, flag_set allowed, char *const *words,
                       text *models, text *sizes, fault *why) {
    while (*words) {
        if (asked->takes_files && (**words != '-' || !(*words)[1])) {
            asked->files = must_grow(asked->files, asked->file_count, sizeof *asked->files);
            asked->files[asked->file_count++] = *words++;
            continue;
        }
        flag which;
        const char *value;
        if (!find_flag(command, allowed, *words++, &which, &value, why)) {
            return false;
        }
        const flag_info *info = flag_info_of(which);
        if (info->kind == TAKES_NOTHING) {
            if (value) {
                return refuse(why, "%s takes no value", info->name);
            }
            value = "";
        } else if (!value && info->bare && (!*words || **words == '-')) {
            value = info->bare;
        } else if (!value) {
            if (!*words || strncmp(*words, "--", 2) == 0) {
                return refuse(why, "%s needs a value: %s %s", info->name, info->name, info->value);
            }
            value = *words++;
        }
        asked->word[which] = value;
        if (*value && (which == FLAG_MODEL || which == FLAG_SIZES)) {
            text_item(which == FLAG_MODEL ? models : sizes, ",", "%s", value);
        } else if (!read_value(asked, which, value, why)) {
            return false;
        }
    }
    return plugins_named(asked) || request_read_settings(asked, why);
}

bool request_read_settings(request *asked, fault *why) {
    bool ok = true;
    for (size_t i = 0; ok && i < asked->unread_count; i++) {
        ok = add_setting(asked, asked->unread_settings[i], why);
    }
    free(asked->unread_settings);
    asked->unread_settings = NULL;
    asked->unread_count = 0;
    return ok;
}

bool request_parse(request *asked, const char *command, flag_set allowed, char *const *words,
                   fault *why) {
    text models = {0}, sizes = {0};
    bool read = read_words(asked, command, allowed, words, &models, &sizes, why);
    if (sizes.length && !models.length) {
        asked->word[FLAG_MODEL] = llm_model_at(0)->name;
        text_add(&models, "%s", asked->word[FLAG_MODEL]);
    }
    read = read && (!models.length || add_models(asked, text_of(&models), text_of(&sizes), why));
    text_free(&models);
    text_free(&sizes);
    return read;
}

void request_free(request *asked) {
    free(asked->unread_settings);
    free(asked->files);
    for (flag which = 0; which < FLAG_COUNT; which++) {
        numbers_free(&asked->list[which]);
    }
    for (size_t i = 0; i < asked->setting_count; i++) {
        numbers_free(&asked->settings[i].values);
    }
}

void request_default(request *asked, flag which, const char *words) {
    fault why;
    if (!asked->list[which].count && !read_value(asked, which, words, &why)) {
        say("a built-in default is wrong: %s", why.message);
        abort();
    }
}

long long request_value(const request *asked, flag which, long long otherwise) {
    return asked->list[which].count ? asked->list[which].values[0] : otherwise;
}

bool request_gave_any(const request *asked, flag_set flags) {
    for (flag which = 0; which < FLAG_COUNT; which++) {
        if ((flags & FLAG_BIT(which)) && asked->word[which]) {
            return true;
        }
    }
    return false;
}

bool request_excludes(const request *asked, flag mode, flag_set flags, fault *why) {
    for (flag which = 0; asked->word[mode] && which < FLAG_COUNT; which++) {
        if (which != mode && (flags & FLAG_BIT(which)) && asked->word[which]) {
            return refuse(why, "%s does not go with %s", flag_info_of(mode)->name,
                          flag_info_of(which)->name);
        }
    }
    return true;
}
