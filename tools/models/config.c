/* Finds the text model in a file, and its family. */
#include "tools/models/config.h"

#include "llm_tasks/problem.h"
#include "tools/models/family.h"
#include "tools/report/text_file.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const struct {
    const char *name, *json;
} defaults_file[] = {
#include "model_defaults.inc"
};

/* Read whatever the type is. */
static const char COMMON_KEYS[] =
    "'head_dim':null,'layer_types':null,'tie_word_embeddings':null,'partial_rotary_factor':null,"
    "'rope_type':null,'type':null,'factor':null,'low_freq_factor':null,'high_freq_factor':null,"
    "'original_max_position_embeddings':null,";

static size_t count_of(const char *json, size_t length, const char *marks) {
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        count += strchr(marks, json[i]) != NULL;
    }
    return count;
}

static json_object *parse_object(const char *json, fault *why) {
    const size_t length = strlen(json);
    if (json_values_in(json, length) > CONFIG_MOST_VALUES) {
        fault_set(why, "more than %d values, so not a config.json", CONFIG_MOST_VALUES);
        return NULL;
    }
    json_tokener *tokens = must(json_tokener_new());
    json_object *object = json_tokener_parse_ex(tokens, json, (int)length + 1);
    const enum json_tokener_error error = json_tokener_get_error(tokens);
    const size_t parsed = json_tokener_get_parse_end(tokens),
                 end = parsed < length ? parsed : length;
    json_tokener_free(tokens);
    const size_t line = 1 + count_of(json, end, "\n");
    if (strncmp(json, "version https://git-lfs", strlen("version https://git-lfs")) == 0) {
        fault_set(why, "only a Git LFS pointer: fetch the file itself");
    } else if (error == json_tokener_error_parse_eof || error == json_tokener_continue) {
        fault_set(why, "the JSON is empty or cut short");
    } else if (error != json_tokener_success) {
        fault_set(why, "line %zu: not JSON: %s", line, json_tokener_error_desc(error));
    } else if (end < length) {
        fault_set(why, "line %zu: more follows the JSON object", line);
    } else if (!json_object_is_type(object, json_type_object)) {
        fault_set(why, "a config.json is one JSON object, in braces");
    } else {
        return object;
    }
    json_object_put(object);
    return NULL;
}

static void add_keys(json_object *to, json_object *from) {
    json_object_object_foreach(must(from), key, value) {
        json_object_object_add(to, key, json_object_get(value));
    }
    json_object_put(from);
}

/* json-c takes single quotes, and a comma after the last value. */
static json_object *parse_keys(const char *keys) {
    text json = {0};
    text_add(&json, "{%s}", keys ? keys : "");
    json_object *object = json_tokener_parse(text_of(&json));
    text_free(&json);
    return object;
}

static json_object *defaults_of(const family *kind) {
    /* Each type has a line of its own. */
    const label start = label_of("\n\"%s\": ", kind->like ? kind->like : kind->type);
    const char *line = must(strstr(defaults_file->json, start.text));
    json_object *defaults = must(parse_keys(COMMON_KEYS));
    add_keys(defaults, json_tokener_parse(line + strlen(start.text)));
    add_keys(defaults, parse_keys(kind->keys));
    return defaults;
}

static const char *text_at(json_object *object, const char *key) {
    json_object *value = json_object_object_get(object, key);
    if (json_object_is_type(value, json_type_array)) {
        value = json_object_array_get_idx(value, 0);
    }
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
}

/* The outer type of a multimodal model also stands for that of its text model. */
static const family *find_type(const char *type) {
    static const char *const endings[] = {"", "_text", "_text_model"};
    for (size_t e = 0; e < COUNT_OF(endings); e++) {
        for (size_t i = 0; family_at(i); i++) {
            if (strcmp(family_at(i)->type, label_of("%s%s", type, endings[e]).text) == 0) {
                return family_at(i);
            }
        }
    }
    return NULL;
}

/* Whether a class, such as Qwen3MoeForCausalLM, is one of the type's. */
static bool is_class_of(const char *name, const char *type) {
    for (; *type && strcmp(type, "_text") != 0; type++) {
        name += *name == '_';
        if (isalnum((unsigned char)*type) && tolower((unsigned char)*name++) != tolower(*type)) {
            return false;
        }
    }
    return strncmp(name, "For", 3) == 0 || strcmp(name, "Model") == 0 ||
           strcmp(name, "LMHeadModel") == 0;
}

static const family *find_class(const char *name) {
    for (size_t i = 0; family_at(i); i++) {
        if (is_class_of(name, family_at(i)->type)) {
            return family_at(i);
        }
    }
    return NULL;
}

static json_object *text_model_in(json_object *config) {
    static const char *const keys[] = {"text_config", "llm_config", "language_config",
                                       "thinker_config"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_object *inner = json_object_object_get(config, keys[i]);
        if (json_object_is_type(inner, json_type_object)) {
            return text_model_in(inner);
        }
    }
    return config;
}

static const family *find_family(json_object *whole, reader *r, text *notice) {
    const char *type = text_at(r->file, "model_type"), *name = text_at(r->file, "architectures");
    type = *type || *name ? type : text_at(whole, "model_type");
    const family *own = find_type(type);
    const family *kind = *r->sizes->type ? find_type(r->sizes->type) : own ? own : find_class(name);
    r->borrowed = kind && (kind != own || kind->like);
    if (kind && !own && *type && !*r->sizes->type) {
        text_item(notice, "; ", "model_type '%.48s' is unknown, so it is read as its class, %.64s",
                  type, name);
    }
    if (!kind && *r->sizes->type) {
        key_fail(r, "--sizes: unknown type '%s'; docs/models.md lists them", r->sizes->type);
    } else if (!kind) {
        const bool two_parts =
            json_object_get_boolean(json_object_object_get(r->file, "is_encoder_decoder"));
        key_fail(r, "%s%s%.64s%s; %s",
                 *type ? label_of("unknown model_type '%.48s'", type).text
                       : "\"model_type\" is missing",
                 *name ? " (" : "", name, *name ? ")" : "",
                 two_parts ? "encoder-decoder models are not covered"
                           : "if its layers are like a known type's, give --sizes type=llama or "
                             "the like, with any sizes that it names otherwise");
    }
    return kind;
}

static bool check_model(const llm_model *model, fault *why) {
    const llm_experts *experts = &model->experts;
    if (model->heads && (!model->kv_heads || model->heads % model->kv_heads != 0)) {
        return refuse(why,
                      "its %zu heads (\"num_attention_heads\") are no multiple of its %zu KV "
                      "heads (\"num_key_value_heads\")",
                      model->heads, model->kv_heads);
    }
    if (experts->layers && (!experts->active || experts->active > experts->count)) {
        return refuse(why,
                      "it must have from 1 to %zu active experts (\"num_experts_per_tok\", or "
                      "--sizes active_experts=N), not %zu",
                      experts->count, experts->active);
    }
    if (model->mixer.layers && (!model->mixer.in || !model->mixer.out)) {
        return refuse(why, "a size of %s is 0", model->mixer.name);
    }
    const llm_problem least = {
        .model = model, .task = LLM_BLOCK, .format = llm_format_at(0), .tokens = 1, .batch = 1};
    const char *unsound = llm_problem_fault(&least);
    return !unsound || refuse(why, "%s", unsound);
}

/* transformers leaves the defaults out of a nested model. A whole file has all the main sizes, and
 * one that lacks some while it changes others is not the type's default model. */
static void judge_defaults(reader *r, const family *kind, bool nested, text *notice) {
    if (r->defaulted.length && !nested && r->resized) {
        key_fail(r,
                 "missing: %s; add what is missing, or give it with --sizes (layers, hidden, "
                 "heads, intermediate, vocab)",
                 text_of(&r->defaulted));
    } else if (r->defaulted.length && !nested) {
        text_item(notice, "; ", "missing: %s; %s's defaults apply", text_of(&r->defaulted),
                  kind->type);
    }
}

static bool read_object(json_object *whole, const given_sizes *sizes, llm_model *model,
                        text *notice, fault *why) {
    reader r = {.file = text_model_in(whole), .sizes = sizes, .why = why};
    const family *kind = find_family(whole, &r, notice);
    if (!kind) {
        return false;
    }
    r.defaults = defaults_of(kind);
    snprintf(model->type, sizeof model->type, "%s", kind->type);
    read_model(&r, kind, model);
    judge_defaults(&r, kind, r.file != whole, notice);
    json_object_put(r.defaults);
    text_free(&r.defaulted);
    return !r.failed && check_model(model, why);
}

/* A file's words reach the terminal through these. */
static void defuse(text *notice, fault *why) {
    text message = {why->message, strlen(why->message)};
    text_defuse(&message);
    text_defuse(notice);
}

bool config_parse(const char *bytes, size_t length, const char *sizes, llm_model *model,
                  text *notice, fault *why) {
    *model = (llm_model){0};
    *why->message = '\0';
    given_sizes given;
    if (length > CONFIG_MOST_BYTES) {
        return refuse(why, "larger than %d MiB, so not a config.json", CONFIG_MOST_BYTES >> 20);
    }
    char *json = text_decode(bytes, length);
    if (!json) {
        return refuse(why, "not text, so not a config.json");
    }
    json_object *whole = sizes_parse(sizes, &given, why) ? parse_object(json, why) : NULL;
    const bool read = whole && read_object(whole, &given, model, notice, why);
    json_object_put(whole);
    free(json);
    defuse(notice, why);
    return read;
}

static bool read_path(const char *path, const char *sizes, llm_model *model, text *notice,
                      fault *why) {
    struct stat about;
    const bool folder = stat(path, &about) == 0 && S_ISDIR(about.st_mode);
    text file = {0}, bytes;
    text_add(&file, "%s%s%s", path, folder && path[strlen(path) - 1] != '/' ? "/" : "",
             folder ? "config.json" : "");
    fault cause;
    const bool read = text_file_read(text_of(&file), CONFIG_MOST_BYTES, &bytes, why) &&
                      (config_parse(bytes.data, bytes.length, sizes, model, notice, &cause) ||
                       refuse(why, "%s: %s", text_of(&file), cause.message));
    text_free(&bytes);
    text_free(&file);
    return read;
}

bool config_read(const char *path, llm_model *model, fault *why) {
    text notice = {0};
    const bool read = read_path(path, "", model, &notice, why);
    model->name = path;
    text_free(&notice);
    return read;
}

static bool resize(const llm_model *known, const char *sizes, llm_model *model, fault *why) {
    given_sizes given;
    if (!sizes_parse(sizes, &given, why)) {
        return false;
    }
    *model = *known;
    sizes_apply(&given, model);
    return *given.type ? refuse(why, "--sizes: a built-in model has its own type")
                       : check_model(model, why);
}

bool config_read_named(const char *name, llm_model *model, text *notice, fault *why) {
    const char *sizes = sizes_within(name);
    text base = {0};
    text_add(&base, "%.*s", (int)(sizes - name), name);
    const llm_model *known = llm_model_find(text_of(&base));
    const bool read = known && llm_model_is_built_in(known)
                          ? resize(known, sizes, model, why)
                          : read_path(text_of(&base), sizes, model, notice, why);
    model->name = name;
    text_free(&base);
    return read;
}
