/* The built-in models against their published config.json files. */
#include "tests/llm_tasks/provider_checks.h"

#include <json-c/json.h>
#include <stdio.h>
#include <unistd.h>

enum { SKIPPED = 77 };

static double number(json_object *config, const char *key) {
    return json_object_get_double(json_object_object_get(config, key));
}

static void assert_matches(const char *name, const char *file) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.json", CONFIG_FOLDER, file);
    json_object *config = json_object_from_file(path);
    const llm_model *model = llm_model_find(name);
    assert_non_null(config);
    assert_non_null(model);

    const struct {
        const char *key;
        double value;
    } fields[] = {
        {"num_hidden_layers", model->layers},       {"hidden_size", model->hidden},
        {"num_attention_heads", model->heads},      {"num_key_value_heads", model->kv_heads},
        {"intermediate_size", model->intermediate}, {"vocab_size", model->vocab},
        {"rope_theta", model->rope_theta},          {"rms_norm_eps", model->norm_epsilon}};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        if (number(config, fields[i].key) != fields[i].value) {
            fail_msg("%s: %s is %g", name, fields[i].key, fields[i].value);
        }
    }
    size_t stated = (size_t)number(config, "head_dim");
    assert_int_equal(model->head_dim, stated ? stated : model->hidden / model->heads);
    /* Qwen2 always has the bias, so its files do not mention it. */
    const char *type = json_object_get_string(json_object_object_get(config, "model_type"));
    assert_int_equal(model->qkv_bias, strcmp(type, "qwen2") == 0);
    json_object_put(config);
}

static void sizes_match_the_configs(void **state) {
    (void)state;
    assert_matches("llama-3.2-1b", "Llama-3.2-1B");
    assert_matches("llama-3.2-3b", "Llama-3.2-3B");
    assert_matches("qwen2.5-7b", "Qwen2.5-7B");
    assert_matches("qwen2.5-14b", "Qwen2.5-14B");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sizes_match_the_configs)};
    return access(CONFIG_FOLDER, R_OK) == 0 ? cmocka_run_group_tests(tests, NULL, NULL) : SKIPPED;
}
